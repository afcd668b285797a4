import { setMaxListeners } from "node:events";
import type { GenerationEvent } from "../../api.ts";
import { mergeStreams } from "./merge.ts";

type Events = AsyncGenerator<GenerationEvent, void>;

/**
 * Merges a request's `n` answers, tagging each event with its `choice`. If one fails or the caller leaves, all end.
 * An answer under way has its own copy of the prompt, so only `atOnce` are, and each of the rest starts as one ends.
 */
export async function* interleaveChoices(
  count: number,
  atOnce: number,
  signal: AbortSignal | undefined,
  answer: (choice: number, signal: AbortSignal) => Events,
): Events {
  const controller = new AbortController();
  const shared = AbortSignal.any(signal ? [signal, controller.signal] : [controller.signal]);
  setMaxListeners(0, shared);
  let started = 0;
  async function* lane(): Events {
    while (started < count) {
      shared.throwIfAborted();
      const choice = started++;
      for await (const event of answer(choice, shared)) yield { ...event, choice };
    }
  }
  const lanes = Array.from({ length: Math.min(count, atOnce) }, lane);
  for await (const { event } of mergeStreams(lanes, controller)) yield event;
}
