// Many clients against a server with a small pool, which is audited on the way and at the end.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Activity, Model } from "@luce/qwen";
import type { Answer, Client } from "./client.ts";
import { type MemorySample, sampleMemory } from "./memory.ts";
import { type Mix, requestOf } from "./requests.ts";

export interface LoadOptions {
  readonly requests: number;
  readonly clients: number;
  /** About how many answers are compared with solo runs. */
  readonly checks: number;
  /** Where the server keeps conversations, if anywhere. */
  readonly cacheDir?: string | undefined;
}

export interface LoadResult {
  readonly seconds: number;
  readonly outcomes: Readonly<Record<"answered" | "cancelled" | "refused" | "stalled" | "rateLimited", number>>;
  readonly activity: Activity;
  readonly memory: readonly MemorySample[];
  readonly failures: readonly string[];
  /** Some of the answers that a solo run can repeat, by their request's number. */
  readonly recorded: ReadonlyMap<number, Answer>;
}

const MEMORY_SAMPLES = 10;
/** A crowded step has no room for drafts, so each round of requests begins with a share that few clients send. */
const ROUND = { requests: 1000, quietShare: 0.05, quietClients: 4 };
/** The last conversations are still on their way to the disk for a moment, in buffers that are no leak. */
const SAVING_MS = 2000;

export async function runLoad(
  { model, client, mix }: { model: Model; client: Client; mix: Mix },
  { requests, clients, checks, cacheDir }: LoadOptions,
  signal: AbortSignal,
  onSample: (sample: MemorySample) => void,
): Promise<LoadResult> {
  setMaxListeners(0, signal);
  const outcomes = { answered: 0, cancelled: 0, refused: 0, stalled: 0 };
  const recorded = new Map<number, Answer>();
  const [memory, failures]: [MemorySample[], string[]] = [[], []];
  // Over half of all requests can be repeated.
  const recordEvery = Math.max(1, Math.floor(requests / checks / 2));
  let [begun, ended] = [0, 0];

  async function send(number: number): Promise<void> {
    const request = requestOf(mix, number);
    const outcome = await client.run(request);
    outcomes[typeof outcome === "string" ? outcome : "answered"]++;
    if (request.behaviour === "stall") outcomes.stalled++;
    if (typeof outcome === "object" && number % recordEvery === 0) recorded.set(number, outcome);
  }

  async function audit(): Promise<void> {
    const sample = await sampleMemory(model, ended);
    memory.push(sample);
    onSample(sample);
  }

  async function sendUpTo(end: number): Promise<void> {
    while (begun < end && !signal.aborted) {
      const number = begun++;
      await send(number).catch((error: Error) => failures.push(`request ${number}: ${error.message}`));
      if (++ended % Math.ceil(requests / MEMORY_SAMPLES) !== 0 || ended === requests) continue;
      await audit().catch((error: Error) => failures.push(`the audit failed: ${error.message}`));
    }
  }

  const sendFrom = (count: number, end: number): Promise<unknown> =>
    Promise.all(Array.from({ length: count }, () => sendUpTo(end)));
  const start = performance.now();
  while (begun < requests) {
    const [first, length] = [begun, Math.min(ROUND.requests, requests - begun)];
    await sendFrom(Math.min(ROUND.quietClients, clients), first + ROUND.quietShare * length);
    await sendFrom(clients, first + length);
    signal.throwIfAborted();
  }
  const seconds = (performance.now() - start) / 1000;
  if (cacheDir !== undefined) await sleep(SAVING_MS);
  await requireIdle(model)
    .then(audit)
    .catch((error: Error) => failures.push(`the last audit failed: ${error.message}`));
  const counts = { ...outcomes, rateLimited: client.rateLimited };
  return { seconds, outcomes: counts, activity: model.activity(), memory, failures, recorded };
}

/** The last cancels take a moment to reach the engine. */
async function requireIdle(model: Model): Promise<void> {
  for (let tries = 0; ; tries++) {
    const { running, waiting, heldTokens } = model.activity();
    if (running + waiting + heldTokens === 0) return;
    if (tries === 100) throw new Error(`${running + waiting} requests and ${heldTokens} tokens are left`);
    await sleep(100);
  }
}
