// The soak's parts in order: a server under load, a restart from the disk cache if there is one, and solo runs.
import type { EngineOptions, Model, ModelInfo } from "@luce/qwen";
import { startServer } from "../../http/server.ts";
import { entriesIn, TURNS_TOKENS } from "./chats.ts";
import { type Answer, Client } from "./client.ts";
import { folderFaults } from "./disk.ts";
import { type LoadOptions, type LoadResult, runLoad } from "./load.ts";
import { type MemorySample, memoryLeaks } from "./memory.ts";
import { MIN_CONTEXT, type Mix, requestOf, restartRequests, type SoakRequest } from "./requests.ts";
import { type Comparison, compareWithSolo } from "./solo.ts";

export interface SoakOptions extends LoadOptions, Pick<EngineOptions, "cacheDirSize" | "exact"> {
  /** The largest mean difference of an answer's log-probabilities that passes, unless the model is exact. */
  readonly tolerance: number;
  readonly seed: number;
}

export interface SoloCheck extends Comparison {
  readonly kind: SoakRequest["kind"];
  /** Whether the answer fails beside its decoy. If not, the check could not have found the two crossed. */
  readonly failsDecoy?: boolean;
}

export interface SoakResult extends Omit<LoadResult, "recorded"> {
  readonly drafters: ModelInfo["drafts"];
  /** With a disk cache: for each conversation that went on after the restart, whether it was read back. */
  readonly resumed: readonly boolean[];
  readonly comparisons: readonly SoloCheck[];
}

interface Answered {
  readonly name: string;
  readonly request: SoakRequest;
  readonly answer: Answer;
}

/** A hybrid saves a conversation only once its KV is as large as its state, which takes 3,216 tokens on the 35B-A3B. */
export const DISK_CONTEXT = 4096;
const SHORT_HISTORY_TOKENS = 128;
/** Different conversations share fewer tokens than this, so a new process can have got so many only from the disk. */
const RESUMED_TOKENS = 256;
const SOLO = { prefixCache: false, speculation: false, maxSequences: 1 };

type Load = (options?: EngineOptions) => Promise<Model>;

/** `load` is called for the server, again for any restart, and with options for the solo runs. One model is open at a time. */
export async function soak(
  load: Load,
  options: SoakOptions,
  signal: AbortSignal,
  onSample: (sample: MemorySample) => void,
): Promise<SoakResult> {
  const { requests, checks, cacheDir } = options;
  const failures: string[] = [];
  const answered: Answered[] = [];
  const ask = async (client: Client, name: string, request: SoakRequest): Promise<Answer | undefined> => {
    const answer = await client.run(request).catch((error: Error) => void failures.push(`${name}: ${error.message}`));
    signal.throwIfAborted();
    if (typeof answer !== "object") return undefined;
    answered.push({ name, request, answer });
    return answer;
  };

  const { mix, recorded, ...result } = await withServer(load, options, signal, async (model, client) => {
    const mix = await mixFor(model, options);
    const loaded = await runLoad({ model, client, mix }, options, signal, onSample);
    if (cacheDir !== undefined) await ask(client, "the turn before the restart", restartRequests(mix, requests).before);
    return { ...loaded, mix };
  });
  failures.push(...result.failures, ...memoryLeaks(result.memory));

  const resumed: boolean[] = [];
  if (cacheDir !== undefined) {
    failures.push(...(await folderFaults(cacheDir, options.cacheDirSize)));
    await withServer(load, options, signal, async (_, client) => {
      for (const [index, request] of restartRequests(mix, requests).after.entries()) {
        const answer = await ask(client, `turn ${index} after the restart`, request);
        resumed.push((answer?.cachedTokens ?? 0) >= RESUMED_TOKENS);
      }
    });
    // The others were evicted, perhaps, before they could be saved.
    if (!resumed[0])
      failures.push(
        "the last conversation was not read back from disk; is the context or the folder too small for it?",
      );
  }

  for (const [number, answer] of spread([...recorded], checks)) {
    answered.push({ name: `request ${number}`, request: requestOf(mix, number), answer });
  }
  await using solo = await load(SOLO);
  const comparisons: SoloCheck[] = [];
  const passes = ({ equal, difference }: Comparison): boolean =>
    options.exact ? equal && difference === 0 : difference <= options.tolerance;
  for (const { name, request, answer } of answered) {
    signal.throwIfAborted();
    const { kind, repeatable, decoy } = request;
    const comparison = await compareWithSolo(solo, repeatable!, answer);
    const failsDecoy = decoy && !passes(await compareWithSolo(solo, decoy, answer));
    comparisons.push({ ...comparison, kind, failsDecoy });
    if (passes(comparison)) continue;
    const { difference, tokens, equal } = comparison;
    const extent = `up to token ${tokens}, where it ${equal ? "ends" : "parts from it"}`;
    failures.push(`${name} (${kind}) differs from its solo run by ${difference.toPrecision(2)} ${extent}`);
  }
  return { ...result, drafters: mix.info.drafts, resumed, comparisons, failures };
}

/** Serves the model for as long as `use` takes. */
async function withServer<T>(
  load: Load,
  { clients }: SoakOptions,
  signal: AbortSignal,
  use: (model: Model, client: Client) => Promise<T>,
): Promise<T> {
  await using model = await load();
  // The queue is a little too short for all the clients, so that some get a 429.
  const maxQueue = Math.max(0, Math.floor(0.9 * clients) - model.info.maxSequences);
  await using server = await startServer(model, { port: 0, maxQueue });
  return await use(model, new Client(server.url, signal));
}

async function mixFor(model: Model, { seed, cacheDir }: SoakOptions): Promise<Mix> {
  const { contextLength } = model.info;
  if (contextLength < MIN_CONTEXT) throw new RangeError(`the context is ${contextLength}; a soak needs ${MIN_CONTEXT}`);
  const tokens = cacheDir === undefined ? SHORT_HISTORY_TOKENS : Math.min(contextLength, DISK_CONTEXT) - TURNS_TOKENS;
  return { seed, info: model.info, historyEntries: await entriesIn(model, tokens) };
}

/** Up to `count` of the items, evenly spaced. */
function spread<T>(items: readonly T[], count: number): T[] {
  const length = Math.min(count, items.length);
  return Array.from({ length }, (_, index) => items[Math.floor((index * items.length) / length)]!);
}
