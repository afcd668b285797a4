import { setMaxListeners } from "node:events";
import type { GenerationEvent } from "../../api.ts";
import { mergeStreams } from "./merge.ts";

type Events = AsyncGenerator<GenerationEvent, void>;

/** Merges a request's `n` answers, tagging each event with its `choice`. If one fails or the caller leaves, all end. */
export async function* interleaveChoices(
  count: number,
  signal: AbortSignal | undefined,
  answer: (choice: number, signal: AbortSignal) => Events,
): Events {
  const controller = new AbortController();
  const shared = AbortSignal.any(signal ? [signal, controller.signal] : [controller.signal]);
  setMaxListeners(0, shared);
  const streams = Array.from({ length: count }, (_, choice) => answer(choice, shared));
  for await (const { index, event } of mergeStreams(streams, controller)) yield { ...event, choice: index };
}
