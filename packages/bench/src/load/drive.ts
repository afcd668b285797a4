import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../random.ts";
import { type Completion, complete, type Endpoint } from "./client.ts";
import { planConversations, primingRequest, type TokenRange, type Workload } from "./workloads.ts";

export interface Outcome {
  seconds: number;
  /** In the order of the plan, so that the two sides of a pair line up. */
  results: (Completion | Error)[];
}

/** Milliseconds from the start at which each conversation of an open loop begins. */
export function arrivalTimes(count: number, rate: number, random: Random): number[] {
  let time = 0;
  return random.uniform(count).map((u, index) => {
    if (index > 0) time -= (1000 * Math.log(u)) / rate;
    return time;
  });
}

/** Runs a workload once. A failed request is recorded as a result; it throws only if the endpoint's signal aborts. */
export async function drive(
  endpoint: Endpoint,
  workload: Workload,
  tokenRange: TokenRange,
  random: Random,
  onResult: (done: number, total: number) => void,
): Promise<Outcome> {
  const { signal } = endpoint;
  const conversations = planConversations(workload, tokenRange, random);
  const arrivals = workload.rate ? arrivalTimes(conversations.length, workload.rate, random) : undefined;
  const results: Outcome["results"][] = conversations.map(() => []);
  const total = conversations.flat().length;
  let done = 0;

  async function converse(index: number, dueAt: number): Promise<void> {
    let sentAt = dueAt;
    for (const request of conversations[index]!) {
      if (signal?.aborted) return;
      results[index]!.push(await complete(endpoint, request, sentAt).catch((error: Error) => error));
      onResult(++done, total);
      sentAt = performance.now();
    }
  }

  const priming = primingRequest(workload, conversations);
  if (priming) {
    const sentAt = performance.now();
    const primed = await complete(endpoint, priming, sentAt).catch((error: Error) => error);
    signal?.throwIfAborted();
    // Without the prefix in the cache the run would measure something else, so all its requests count as failed.
    if (primed instanceof Error)
      return { seconds: (performance.now() - sentAt) / 1000, results: Array(total).fill(primed) };
  }

  const start = performance.now();
  const running: Promise<void>[] = [];
  if (arrivals) {
    for (const [index, offset] of arrivals.entries()) {
      // Latency counts from when a request was due, so a client that falls behind hides nothing.
      const dueAt = start + offset;
      while (performance.now() < dueAt && !signal?.aborted) await sleep(Math.min(100, dueAt - performance.now()));
      running.push(converse(index, dueAt));
    }
  } else {
    const queue = conversations.keys();
    const client = async (): Promise<void> => {
      for (const index of queue) await converse(index, performance.now());
    };
    running.push(...Array.from({ length: workload.clients }, client));
  }
  await Promise.all(running);
  const seconds = (performance.now() - start) / 1000;
  signal?.throwIfAborted();
  return { seconds, results: results.flat() };
}
