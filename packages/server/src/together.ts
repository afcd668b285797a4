import { setMaxListeners } from "node:events";
import type { GenerationEvent } from "@luce/qwen";

/** Makes one request of a model. */
export type Job = (signal: AbortSignal) => AsyncGenerator<GenerationEvent, void>;

export interface JobEvent {
  /** The job's place in the list. */
  readonly index: number;
  readonly event: GenerationEvent;
}

export interface Started<Event> {
  /** Of the first job. */
  readonly promptTokens: number;
  readonly events: AsyncIterable<Event>;
}

export async function startOne(job: Job, signal: AbortSignal): Promise<Started<GenerationEvent>> {
  const { promptTokens, events } = await startTogether([job], signal);
  async function* own(): AsyncGenerator<GenerationEvent, void> {
    for await (const { event } of events) yield event;
  }
  return { promptTokens, events: own() };
}

/**
 * Runs jobs at once. It resolves when the model has accepted them all, to their further events in order of arrival.
 * If one fails, or `signal` aborts, or the loop over the events is left, all are cancelled.
 */
export async function startTogether(jobs: readonly Job[], signal: AbortSignal): Promise<Started<JobEvent>> {
  signal.throwIfAborted();
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const sources = jobs.map((job) => job(controller.signal));
  const cancel = (): void => {
    signal.removeEventListener("abort", cancel);
    controller.abort(signal.reason);
    // The abort ends a source that is waiting for a token, and this ends one that is waiting for its reader.
    void Promise.allSettled(sources.map((source) => source.return()));
  };
  signal.addEventListener("abort", cancel);

  async function* merged(): AsyncGenerator<JobEvent, void> {
    const arrived: { index: number; result: Promise<IteratorResult<GenerationEvent, void>> }[] = [];
    let wake = (): void => {};
    const ask = (index: number): void => {
      const result = sources[index]!.next();
      const arrive = (): void => {
        arrived.push({ index, result });
        wake();
      };
      result.then(arrive, arrive);
    };
    try {
      for (const index of sources.keys()) ask(index);
      for (let running = sources.length; running > 0; ) {
        if (arrived.length === 0) {
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
        }
        const { index, result } = arrived.shift()!;
        const { done, value } = await result;
        signal.throwIfAborted();
        if (done) running--;
        else {
          ask(index);
          yield { index, event: value };
        }
      }
    } finally {
      cancel();
    }
  }

  try {
    const [first] = await Promise.all(sources.map((source) => source.next()));
    return { promptTokens: first?.value?.type === "start" ? first.value.promptTokens : 0, events: merged() };
  } catch (error) {
    cancel();
    throw error;
  }
}
