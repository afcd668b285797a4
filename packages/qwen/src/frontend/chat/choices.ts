import { setMaxListeners } from "node:events";
import type { GenerationEvent } from "../../api.ts";

type Events = AsyncGenerator<GenerationEvent, void>;

/** The events of several answers as they come, each with its `choice`. If one fails or the loop is left, all end. */
export async function* interleaveChoices(
  count: number,
  signal: AbortSignal | undefined,
  answer: (choice: number, signal: AbortSignal) => Events,
): Events {
  const leaving = new AbortController();
  const shared = AbortSignal.any(signal ? [signal, leaving.signal] : [leaving.signal]);
  setMaxListeners(0, shared);
  const sources = Array.from({ length: count }, (_, choice) => answer(choice, shared));
  const ask = async (choice: number) => ({ choice, result: await sources[choice]!.next() });
  const asked = new Map(sources.map((_, choice) => [choice, ask(choice)]));
  try {
    while (asked.size > 0) {
      const { choice, result } = await Promise.race(asked.values());
      asked.delete(choice);
      if (result.done) continue;
      yield { ...result.value, choice };
      asked.set(choice, ask(choice));
    }
  } finally {
    leaving.abort();
    await Promise.allSettled([...asked.values(), ...sources.map((source) => source.return())]);
  }
}
