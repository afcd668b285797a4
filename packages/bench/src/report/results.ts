import type { Evidence, Run } from "../evidence/schema.ts";
import type { Workload } from "../load/workloads.ts";
import { type PairedRatio, pairedRatio, quantile } from "../statistics.ts";

/** Medians over one server's runs; null where no run has the value. */
export interface SideResult {
  tokensPerSecond: number | null;
  firstTokenMs: number | null;
  gap99Ms: number | null;
}

export interface WorkloadResult {
  workload: Workload;
  /** Pairs in which every request of each side succeeded. Only those count. */
  pairs: number;
  failedRequests: number;
  sides: SideResult[];
  /** How many times as fast the candidate is, in throughput or in the time to the first token. */
  change: PairedRatio | null;
  outputs: {
    by: "ids" | "text";
    compared: number;
    matched: number;
    /** The earliest token at which the two sides' outputs diverged. All three count from 0. */
    firstParting: { pair: number; request: number; token: number } | null;
  };
}

export function tokensPerSecond(run: Run, { figure }: Workload): number {
  return (figure === "prompt" ? run.promptTokens : run.outputTokens) / run.seconds;
}

/** The workload's figure as a rate, so that more is always better. */
function speedOf(run: Run, workload: Workload): number {
  return workload.byFirstToken ? 1 / (run.firstTokenMs?.p50 ?? Infinity) : tokensPerSecond(run, workload);
}

function median(values: (number | undefined)[]): number | null {
  const present = values.filter((value) => value !== undefined);
  return present.length > 0 ? quantile(present, 0.5) : null;
}

function outputsOf(agreements: Evidence["agreements"]): WorkloadResult["outputs"] {
  const compared = agreements.reduce((sum, agreement) => sum + agreement.compared, 0);
  const divergences = agreements.flatMap(({ pair, parted }) =>
    parted.map(([request, token]) => ({ pair, request, token })),
  );
  return {
    by: agreements.some(({ by }) => by === "text") ? "text" : "ids",
    compared,
    matched: compared - divergences.length,
    firstParting: divergences.toSorted((a, b) => a.token - b.token)[0] ?? null,
  };
}

/** A server's median time from launch until ready; null for a URL, and in evidence of version 1. */
export function startSeconds({ starts = [] }: Evidence, side: number): number | null {
  return median(starts.filter((start) => start.side === side).map(({ seconds }) => seconds));
}

/** The figures of an evidence file. They are worked out from its runs each time, and never stored. */
export function workloadResults(evidence: Evidence): WorkloadResult[] {
  return evidence.workloads.map((workload) => {
    const runs = evidence.runs.filter((run) => run.workload === workload.name && !run.warmUp);
    const speed = (run: Run): number => speedOf(run, workload);
    const successful = runs.filter((run) => run.failed === 0 && speed(run) > 0);
    const pairs = [...Map.groupBy(successful, (run) => run.pair).values()]
      .filter((pair) => pair.length === evidence.sides.length)
      .map((pair) => pair.toSorted((a, b) => a.side - b.side));
    const compared = evidence.sides.length === 2 && pairs.length > 0;
    return {
      workload,
      pairs: pairs.length,
      failedRequests: runs.reduce((sum, run) => sum + run.failed, 0),
      sides: evidence.sides.map((_, side) => ({
        tokensPerSecond: median(pairs.map((pair) => tokensPerSecond(pair[side]!, workload))),
        firstTokenMs: median(pairs.map((pair) => pair[side]!.firstTokenMs?.p50)),
        gap99Ms: median(pairs.map((pair) => pair[side]!.gapMs?.p99)),
      })),
      change: compared ? pairedRatio(pairs.map(([a, b]) => [speed(a!), speed(b!)])) : null,
      outputs: outputsOf(evidence.agreements.filter((agreement) => agreement.workload === workload.name)),
    };
  });
}
