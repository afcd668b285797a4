import { setMaxListeners } from "node:events";
import { type ChatRequest, type GenerationEvent, type GenerationOptions, mergeStreams } from "@luce/qwen";
import type { Call } from "./call.ts";
import { untilTokens, withoutAnswer } from "./endings.ts";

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

/** The job of an API's request, whose `maxTokens` may be 0 or Infinity. */
export function jobOf<Request extends GenerationOptions>(
  generate: (request: Request) => AsyncGenerator<GenerationEvent, void>,
  request: Request,
  stopTokens: readonly number[] = [],
): Job {
  const { maxTokens: limit, n = 1 } = request;
  const maxTokens = limit === Infinity ? undefined : limit === 0 ? 1 : limit;
  return (signal) => {
    const events = generate({ ...request, maxTokens, signal });
    if (limit === 0) return withoutAnswer(events);
    return stopTokens.length > 0 ? untilTokens(events, new Set(stopTokens), n) : events;
  };
}

/** The prompt that an API's request would run. */
export function promptOf({ model, signal }: Call, request: ChatRequest): Promise<number[]> {
  return model.tokenizeChat({ ...request, maxTokens: undefined, signal });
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
