// Many clients against a server with a small pool. Then its pools are audited, and its answers compared with solo runs.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { Activity, EngineOptions, Model } from "@luce/qwen";
import { startServer } from "../../http/server.ts";
import { type Answer, Client } from "./client.ts";
import { MIN_CONTEXT, type Repeatable, requestOf } from "./requests.ts";
import { type Comparison, compareWithSolo } from "./solo.ts";

export interface SoakOptions {
  readonly requests: number;
  readonly clients: number;
  /** How many answers are compared with solo runs. */
  readonly checks: number;
  /** The largest mean difference of an answer's log-probabilities that passes. */
  readonly tolerance: number;
  readonly seed: number;
}

/** Memory in bytes after `requests` have ended. `host` is the RSS of the whole process, clients included. */
export interface MemorySample {
  readonly requests: number;
  readonly host: number;
  readonly heap: number;
  readonly device: number;
}

export interface SoakResult {
  readonly seconds: number;
  readonly outcomes: Readonly<Record<"answered" | "cancelled" | "refused" | "stalled" | "rateLimited", number>>;
  readonly activity: Activity;
  readonly memory: readonly MemorySample[];
  readonly comparisons: readonly Comparison[];
  readonly failures: readonly string[];
}

interface Recorded {
  readonly number: number;
  readonly request: Repeatable;
  readonly answer: Answer;
}

const MEMORY_SAMPLES = 10;
/** The bytes by which memory may grow in the second half of a run, when allocators and caches have settled. */
const MAX_GROWTH = { host: 96 * 2 ** 20, heap: 16 * 2 ** 20, device: 64 * 2 ** 20 };
const SOLO = { prefixCache: false, speculation: false, maxSequences: 1 };

type Load = (options?: EngineOptions) => Promise<Model>;
type Listener = (sample: MemorySample) => void;

/** `load` is called twice: for the server, and when that has closed, for the solo runs. */
export async function soak(
  load: Load,
  options: SoakOptions,
  signal: AbortSignal,
  onSample: Listener,
): Promise<SoakResult> {
  const { recorded, ...result } = await runLoad(load, options, signal, onSample);
  await using solo = await load(SOLO);
  const comparisons: Comparison[] = [];
  const failures = [...result.failures, ...memoryLeaks(result.memory)];
  const stride = Math.max(1, recorded.length / options.checks);
  for (let at = 0; Math.floor(at * stride) < recorded.length && at < options.checks; at++) {
    signal.throwIfAborted();
    const { number, request, answer } = recorded[Math.floor(at * stride)]!;
    const comparison = await compareWithSolo(solo, request, answer);
    comparisons.push(comparison);
    if (!(comparison.difference <= options.tolerance)) {
      failures.push(`request ${number} differs from its solo run by ${comparison.difference.toPrecision(2)}`);
    }
  }
  return { ...result, comparisons, failures };
}

async function runLoad(
  load: Load,
  options: SoakOptions,
  signal: AbortSignal,
  onSample: Listener,
): Promise<Omit<SoakResult, "comparisons"> & { recorded: Recorded[] }> {
  const { requests, clients, seed } = options;
  await using model = await load();
  const { contextLength, maxSequences } = model.info;
  if (contextLength < MIN_CONTEXT) throw new RangeError(`the context is ${contextLength}; a soak needs ${MIN_CONTEXT}`);
  // The queue is a little too short for all the clients, so that some get a 429.
  const maxQueue = Math.max(0, Math.floor(0.9 * clients) - maxSequences);
  await using server = await startServer(model, { port: 0, maxQueue });
  setMaxListeners(0, signal);
  const client = new Client(server.url, signal);
  const outcomes = { answered: 0, cancelled: 0, refused: 0, stalled: 0 };
  const [recorded, memory, failures]: [Recorded[], MemorySample[], string[]] = [[], [], []];
  // About half of all requests can be repeated.
  const recordEvery = Math.max(1, Math.floor(requests / options.checks / 2));

  async function send(number: number): Promise<void> {
    const request = requestOf(seed, number, model.info);
    const outcome = await client.run(request);
    outcomes[typeof outcome === "string" ? outcome : "answered"]++;
    if (request.behaviour === "stall") outcomes.stalled++;
    if (typeof outcome === "object" && number % recordEvery === 0)
      recorded.push({ number, request: request.repeatable!, answer: outcome });
  }

  const start = performance.now();
  let [begun, ended] = [0, 0];
  async function work(): Promise<void> {
    while (begun < requests && !signal.aborted) {
      const number = begun++;
      await send(number).catch((error: Error) => failures.push(`request ${number}: ${error.message}`));
      if (++ended % Math.ceil(requests / MEMORY_SAMPLES) !== 0) continue;
      await sampleMemory(model, ended).then(
        (sample) => onSample(memory[memory.push(sample) - 1]!),
        (error: Error) => failures.push(`the audit failed: ${error.message}`),
      );
    }
  }
  await Promise.all(Array.from({ length: clients }, work));
  signal.throwIfAborted();
  const seconds = (performance.now() - start) / 1000;
  await requireIdle(model).catch((error: Error) => failures.push(`the last audit failed: ${error.message}`));
  const counts = { ...outcomes, rateLimited: client.rateLimited };
  return { seconds, outcomes: counts, activity: model.activity(), memory, failures, recorded };
}

async function sampleMemory(model: Model, requests: number): Promise<MemorySample> {
  const { deviceBytes: device } = await model.audit();
  setFlagsFromString("--expose-gc");
  runInNewContext("gc()");
  const { rss: host, heapUsed: heap } = process.memoryUsage();
  return { requests, host, heap, device };
}

/** The last cancels take a moment to reach the engine. */
async function requireIdle(model: Model): Promise<void> {
  for (let tries = 0; ; tries++) {
    const { running, waiting, heldTokens } = model.activity();
    if (running + waiting + heldTokens === 0) break;
    if (tries === 100) throw new Error(`${running + waiting} requests and ${heldTokens} tokens are left`);
    await sleep(100);
  }
  await model.audit();
}

function memoryLeaks(memory: readonly MemorySample[]): string[] {
  const [middle, last] = [memory[Math.floor((memory.length - 1) / 2)], memory.at(-1)];
  return (["host", "heap", "device"] as const).flatMap((place) => {
    const growth = last && middle ? last[place] - middle[place] : 0;
    return growth > MAX_GROWTH[place] ? `${place} memory grew by ${Math.round(growth / 2 ** 20)} MiB` : [];
  });
}
