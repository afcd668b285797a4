import { Command, Option } from "commander";
import type { MemorySample } from "../soak/memory.ts";
import { MIN_CONTEXT } from "../soak/requests.ts";
import { DISK_CONTEXT, type SoakOptions, type SoakResult, type SoloCheck, soak } from "../soak/soak.ts";
import { addModelFlags, decimal, type ModelFlags, openModel, wholeNumber } from "./flags.ts";
import { interruptible } from "./interrupt.ts";

/** The soak's default sizes. So many sequences outgrow this KV pool, so some are preempted. */
const SMALL_POOL = { context: MIN_CONTEXT, kvTokens: 3072, maxSequences: 48 };
/** With `--cache-dir`. The pool holds one long conversation, and the others come back from a folder that overflows. */
const WITH_DISK = { context: DISK_CONTEXT, kvTokens: 6144, hostCacheMemory: 0, cacheDirSize: 2 ** 31 };
const FAILURES_SHOWN = 20;

export function soakCommand(): Command {
  return addModelFlags(new Command("soak").description("overload a server with a small pool, and check its answers"))
    .option("--requests <count>", "how many to send", wholeNumber(1), 10_000)
    .option("--clients <count>", "how many are in flight", wholeNumber(1), 256)
    .option("--checks <count>", "how many answers to compare with solo runs", wholeNumber(1), 500)
    .addOption(
      new Option("--tolerance <nats>", "the most that an answer's log-probabilities may differ on average")
        .argParser(decimal)
        .default(0.25)
        .conflicts("exact"),
    )
    .option("--seed <number>", "picks the requests", wholeNumber(0), 0)
    .action((flags: ModelFlags & SoakOptions) =>
      interruptible(async (signal) => {
        const settings = { ...SMALL_POOL, ...(flags.cacheDir !== undefined && WITH_DISK), ...flags };
        const result = await soak(
          (options) => openModel({ ...settings, ...options }, signal),
          settings,
          signal,
          (sample) => console.log(memoryLine(sample)),
        );
        console.log(report(result).join("\n"));
        if (result.failures.length > 0) process.exitCode = 1;
      }),
    );
}

function memoryLine({ requests, host, heap, device }: MemorySample): string {
  const size = (bytes: number): string => `${Math.round(bytes / 2 ** 20)} MiB`;
  return `After ${requests} requests: host ${size(host)}, of which heap ${size(heap)}; device ${size(device)}`;
}

function kindLines(comparisons: readonly SoloCheck[]): string[] {
  const kinds = Array.from(
    Map.groupBy(comparisons, ({ kind }) => kind),
    ([kind, own]) => {
      const largest = Math.max(...own.map(({ difference }) => difference));
      const decoys =
        own[0]!.failsDecoy === undefined
          ? ""
          : `; ${own.filter(({ failsDecoy }) => failsDecoy).length} would have failed if crossed`;
      return `  ${kind}: ${own.length} answers, ${largest.toPrecision(2)} at most${decoys}`;
    },
  );
  return kinds.sort();
}

function report({ seconds, outcomes, activity, drafters, resumed, comparisons, failures }: SoakResult): string[] {
  const { answered, stalled, cancelled, refused, rateLimited } = outcomes;
  const { queue, prefill, decode } = activity.cancelled;
  const { preemptions, cacheHits, draftedTokens, acceptedTokens, failedSteps } = activity.totals;
  const tokens = comparisons.reduce((sum, one) => sum + one.tokens, 0);
  const differences = comparisons.map(({ difference }) => difference).sort((a, b) => a - b);
  const equal = comparisons.filter((one) => one.equal);
  const sameBits = equal.filter(({ difference }) => difference === 0);
  const [median, largest] = [differences[differences.length >> 1] ?? 0, differences.at(-1) ?? 0];
  return [
    `In ${seconds.toFixed(0)} s: ${answered} answered (${stalled} to readers that stalled), ${cancelled} cancelled, ${refused} rightly refused`,
    `Cancels that reached the engine: ${queue} in the queue, ${prefill} in prefill, ${decode} in decode`,
    `${rateLimited} replies of 429, ${preemptions} preemptions, ${cacheHits} cache hits, ${failedSteps} failed steps`,
    `Drafts from ${drafters.join(" and ") || "no drafter"}: ${draftedTokens}, of which ${acceptedTokens} were accepted`,
    ...(resumed.length > 0
      ? [
          `After a restart, ${resumed.filter(Boolean).length} of ${resumed.length} conversations were read back from disk`,
        ]
      : []),
    `Solo runs: ${comparisons.length} answers, ${equal.length} of them equal to the end, ${sameBits.length} bit for bit; ${tokens} tokens compared`,
    `An answer's log-probabilities differ by ${median.toPrecision(2)} in the median, and ${largest.toPrecision(2)} at most`,
    ...kindLines(comparisons),
    ...failures.slice(0, FAILURES_SHOWN),
    failures.length > 0 ? `FAILED: ${failures.length} faults` : "Passed: the pools audit clean, and memory is flat",
  ];
}
