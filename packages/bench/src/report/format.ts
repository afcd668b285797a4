import type { Run } from "../evidence/schema.ts";
import type { Workload } from "../load/workloads.ts";
import type { PairedRatio } from "../statistics.ts";
import { type SideResult, tokensPerSecond } from "./results.ts";

/** At least three significant digits. */
export function figure(value: number | null): string {
  if (value === null) return "–";
  const digits = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

export function figureUnit(workload: Workload): string {
  return workload.byFirstToken ? "ms to the first token" : `${workload.figure} tokens/s`;
}

/** The figure by which the workload is judged, in `figureUnit`. */
export function headline(workload: Workload, side: SideResult): string {
  return figure(workload.byFirstToken ? side.firstTokenMs : side.tokensPerSecond);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function describeChange(change: PairedRatio | null): string {
  if (!change) return "–";
  const { ratio, interval, established } = change;
  // Near 1, two decimals could show an interval that seems to hold 1 and doesn't.
  const digits = interval?.some((end) => Math.abs(end - 1) < 0.01) ? 3 : 2;
  const range = interval ? interval.map((end) => end.toFixed(digits)).join("–") : "one pair";
  return `${ratio.toFixed(digits)}× (${range})${established ? "" : ", not established"}`;
}

export function describeRun(run: Run, workload: Workload): string {
  return [
    `${figure(tokensPerSecond(run, workload))} ${workload.figure} tokens/s in ${figure(run.seconds)} s`,
    run.firstTokenMs && `TTFT ${figure(run.firstTokenMs.p50)} ms`,
    run.gapMs && `gap99 ${figure(run.gapMs.p99)} ms`,
    run.cachedTokens > 0 && `${run.cachedTokens} of ${run.promptTokens} prompt tokens cached`,
    run.failed > 0 && `${run.failed} of ${run.requests} requests FAILED`,
  ]
    .filter(Boolean)
    .join(", ");
}
