import { setMaxListeners } from "node:events";
import { type GenerationEvent, mergeStreams } from "@luce/qwen";

/** Makes one request of a model. */
export type Job = (signal: AbortSignal) => AsyncGenerator<GenerationEvent, void>;

export interface JobEvent {
  /** The job's place in the list. */
  readonly index: number;
  readonly event: GenerationEvent;
}

export interface Started<Event> {
  /** The prompt length of the first job. */
  readonly promptTokens: number;
  readonly events: AsyncIterable<Event>;
}

export async function startJob(job: Job, signal: AbortSignal): Promise<Started<GenerationEvent>> {
  const { promptTokens, events } = await startJobs([job], signal);
  async function* untagged(): AsyncGenerator<GenerationEvent, void> {
    for await (const { event } of events) yield event;
  }
  return { promptTokens, events: untagged() };
}

/**
 * Starts the jobs together, and resolves once the model has accepted them all. `events` has what follows their `start`
 * events, in order of arrival. If one fails, `signal` aborts or the caller leaves the loop, all are cancelled.
 */
export async function startJobs(jobs: readonly Job[], signal: AbortSignal): Promise<Started<JobEvent>> {
  signal.throwIfAborted();
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const streams = jobs.map((job) => job(controller.signal));
  const cancel = (): void => controller.abort(signal.reason);
  signal.addEventListener("abort", cancel);
  controller.signal.addEventListener("abort", () => {
    signal.removeEventListener("abort", cancel);
    // The abort ends a stream that waits for a token. `return` ends one that waits for its reader, who may be gone.
    void Promise.allSettled(streams.map((stream) => stream.return()));
  });
  try {
    const [first] = await Promise.all(streams.map((stream) => stream.next()));
    const promptTokens = first?.value?.type === "start" ? first.value.promptTokens : 0;
    return { promptTokens, events: mergeStreams(streams, controller) };
  } catch (error) {
    cancel();
    throw error;
  }
}
