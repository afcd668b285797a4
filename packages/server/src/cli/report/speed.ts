// A short benchmark of a loaded model, over HTTP.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BenchError, markdownReport, runBenchmark, standardWorkload, type Workload } from "@luce/bench";
import type { Model } from "@luce/qwen";
import { startServer } from "../../http/server.ts";

/** The cheapest come first, so that a slow machine finishes some. Each has one turn, and shares no tokens. */
const WORKLOADS = ["prefill256", "decode", "prefill1k", "decode8", "prefill8k"];

function fits({ source }: Workload, contextLength: number): boolean {
  return "promptTokens" in source && source.promptTokens[1] + source.outputTokens <= contextLength;
}

/** Gives Markdown, with the runs that ended within `seconds`. */
export async function timeWorkloads(model: Model, seconds: number, signal: AbortSignal): Promise<string> {
  const { contextLength, vocabulary } = model.info;
  const workloads = WORKLOADS.map((name) => standardWorkload(name)).filter((one) => fits(one, contextLength));
  if (workloads.length === 0) throw new BenchError(`a context of ${contextLength} tokens is too short to benchmark`);

  await using server = await startServer(model, { port: 0 });
  await using held = new AsyncDisposableStack();
  const directory = held.adopt(await mkdtemp(join(tmpdir(), "luce-report-")), (path) => rm(path, { recursive: true }));
  const deadline = new AbortController();
  const timeIsUp = new BenchError(`stopped after ${seconds} s; --seconds allows more`);
  held.adopt(
    setTimeout(() => deadline.abort(timeIsUp), 1000 * seconds),
    clearTimeout,
  );
  const result = await runBenchmark({
    sides: [{ name: "Luce", server: server.url }],
    workloads,
    pairs: 3,
    // Loading has run every program once, and the median leaves out a slow first run.
    warmUp: "none",
    // The usual range, unless the vocabulary is too small. Special tokens lie at its end.
    tokenRange: vocabulary > 41_000 ? undefined : [Math.floor(vocabulary / 4), Math.floor(vocabulary / 2)],
    hash: false,
    directory,
    signal: AbortSignal.any([signal, deadline.signal]),
    onLine: (line) => console.error(line),
  });
  signal.throwIfAborted();
  const failed = result.evidence.runs.some((run) => run.failed > 0) || (result.failure ?? timeIsUp) !== timeIsUp;
  if (failed) process.exitCode = 1;
  return markdownReport([result]);
}
