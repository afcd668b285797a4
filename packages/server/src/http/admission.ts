// Admission control: requests are refused while the server loads, drains or is full, and after a lost device.
import type { EventEmitter } from "node:events";
import type { ServerResponse } from "node:http";
import type { Model } from "@luce/qwen";
import { HttpError } from "../protocols/errors.ts";

const RETRY_SECONDS = 1;

export type Health = "loading" | "ok" | "draining" | "lost";

export class Admission {
  readonly #maxQueue: number;
  readonly #stallMs: number;
  #model: Model | undefined;
  #deviceError: Error | undefined;
  #inFlight = 0;
  #drained: PromiseWithResolvers<void> | undefined;

  constructor(maxQueue: number, stallSeconds: number) {
    this.#maxQueue = maxQueue;
    this.#stallMs = 1000 * stallSeconds;
  }

  open(model: Model): void {
    this.#model = model;
    void model.lost.then((loss) => {
      this.#deviceError = loss;
    });
  }

  get health(): Health {
    if (this.#deviceError) return "lost";
    if (this.#drained) return "draining";
    return this.#model ? "ok" : "loading";
  }

  get model(): Model {
    if (this.#model) return this.#model;
    throw new HttpError(503, "loading", "the model is still loading; try again shortly", RETRY_SECONDS);
  }

  /** Counts the request as in flight until its response closes, or throws. Call it before reading the body. */
  admit(response: ServerResponse): void {
    if (this.#deviceError) throw new HttpError(503, "device_lost", this.#deviceError.message);
    if (this.#drained) throw new HttpError(503, "draining", "the server is shutting down", RETRY_SECONDS);
    // Neither count suffices: a request may not have reached the engine yet, or be there as several sequences.
    const { running, waiting } = this.model.activity();
    if (Math.max(this.#inFlight, running + waiting) >= this.model.info.maxSequences + this.#maxQueue) {
      const message = `the queue of ${this.#maxQueue} requests is full; try again shortly, or raise --max-queue`;
      throw new HttpError(429, "queue_full", message, RETRY_SECONDS);
    }
    this.#inFlight++;
    // A pipelined response that waits behind another gets no `close` when the connection drops, but its socket does.
    const emitters: EventEmitter[] = [response, response.req.socket];
    const release = (): void => {
      if (emitters.length === 0) return;
      for (const emitter of emitters.splice(0)) emitter.off("close", release);
      if (--this.#inFlight === 0) this.#drained?.resolve();
    };
    for (const emitter of emitters) emitter.on("close", release);
    // An idle socket may just be waiting for tokens. Only a client that leaves output unread is cut off.
    response.setTimeout(this.#stallMs, () => {
      if (response.writableLength > 0) response.destroy();
    });
  }

  /** Takes no more requests, and resolves when those that it has taken have ended. */
  drain(): Promise<void> {
    this.#drained ??= Promise.withResolvers();
    if (this.#inFlight === 0) this.#drained.resolve();
    return this.#drained.promise;
  }
}
