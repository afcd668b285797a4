// Whether the server takes another request: not while it loads, drains or is full, and never after a lost device.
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
  #loss: Error | undefined;
  #inFlight = 0;
  #drained: PromiseWithResolvers<void> | undefined;

  constructor(maxQueue: number, stallSeconds: number) {
    this.#maxQueue = maxQueue;
    this.#stallMs = 1000 * stallSeconds;
  }

  open(model: Model): void {
    this.#model = model;
    void model.lost.then((loss) => {
      this.#loss = loss;
    });
  }

  get health(): Health {
    if (this.#loss) return "lost";
    if (this.#drained) return "draining";
    return this.#model ? "ok" : "loading";
  }

  get model(): Model {
    if (this.#model) return this.#model;
    throw new HttpError(503, "loading", "the model is still loading; try again shortly", RETRY_SECONDS);
  }

  /** Gives the request a place until its response has closed. It is asked before the body is read. */
  admit(response: ServerResponse): void {
    if (this.#loss) throw new HttpError(503, "device_lost", this.#loss.message);
    if (this.#drained) throw new HttpError(503, "draining", "the server is shutting down", RETRY_SECONDS);
    // Some requests have yet to reach the engine, and others are there as several answers.
    const { running, waiting } = this.model.activity();
    if (Math.max(this.#inFlight, running + waiting) >= this.model.info.maxSequences + this.#maxQueue) {
      const message = `the queue of ${this.#maxQueue} requests is full; try again shortly, or raise --max-queue`;
      throw new HttpError(429, "queue_full", message, RETRY_SECONDS);
    }
    this.#inFlight++;
    // A response that waits behind another on its connection is never told that the connection has gone.
    const ends: EventEmitter[] = [response, response.req.socket];
    const leave = (): void => {
      if (ends.length === 0) return;
      for (const end of ends.splice(0)) end.off("close", leave);
      if (--this.#inFlight === 0) this.#drained?.resolve();
    };
    for (const end of ends) end.on("close", leave);
    // A client that waits in silence keeps its place. One that leaves our bytes unread gives it up.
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
