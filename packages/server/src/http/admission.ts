// Admission control: requests are refused while the server loads, drains or is full, and after a lost device.
import type { ServerResponse } from "node:http";
import type { Model } from "@luce/qwen";
import { HttpError } from "../protocols/errors.ts";
import { MAX_BODY_BYTES } from "./body.ts";
import { onClosed } from "./closing.ts";
import type { Settings } from "./options.ts";

const RETRY = { retrySeconds: 1 };
/** A body up to this size always has room, so that a few huge ones shut nobody out. The queue bounds their number. */
const SMALL_BODY_BYTES = 64 * 1024;

export type Health = "loading" | "ok" | "draining" | "lost";

export class Admission {
  readonly #maxQueue: number;
  readonly #stallMs: number;
  readonly #bodyMemory: number;
  #bodyBytes = 0;
  #model: Model | undefined;
  #deviceError: Error | undefined;
  #inFlight = 0;
  #drained: PromiseWithResolvers<void> | undefined;

  constructor({ maxQueue, stallSeconds, bodyMemory }: Settings) {
    this.#bodyMemory = bodyMemory;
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
    throw new HttpError(503, "loading", "the model is still loading; try again shortly", RETRY);
  }

  /**
   * Counts the request as in flight until its response closes, or throws. Call it before reading the body, and then call
   * its result with the body's size as that grows. Only bytes that have arrived count, so a stalled upload holds few.
   */
  admit(response: ServerResponse): (bodyBytes: number) => void {
    if (this.#deviceError) throw new HttpError(503, "device_lost", this.#deviceError.message);
    if (this.#drained) throw new HttpError(503, "draining", "the server is shutting down", RETRY);
    // Neither count suffices: a request may not have reached the engine yet, or be there as several sequences.
    const { running, waiting } = this.model.activity();
    if (Math.max(this.#inFlight, running + waiting) >= this.model.info.maxSequences + this.#maxQueue) {
      const message = `the queue of ${this.#maxQueue} requests is full; try again shortly, or raise --max-queue`;
      throw new HttpError(429, "queue_full", message, RETRY);
    }
    this.#requireRoom(Math.min(Number(response.req.headers["content-length"] ?? 0), MAX_BODY_BYTES));
    this.#inFlight++;
    let held = 0;
    let closed = false;
    const release = (): void => {
      this.#bodyBytes -= held;
      held = 0;
    };
    onClosed(response, () => {
      closed = true;
      release();
      if (--this.#inFlight === 0) this.#drained?.resolve();
    });
    // An idle socket may just be waiting for tokens. Only a client that leaves output unread is cut off.
    response.setTimeout(this.#stallMs, () => {
      if (response.writableLength > 0) response.destroy();
    });
    return (bytes) => {
      // A body that is refused gives its room back at once, so that those which arrive beside it can end.
      release();
      this.#requireRoom(bytes);
      held = closed ? 0 : bytes;
      this.#bodyBytes += held;
    };
  }

  #requireRoom(bytes: number): void {
    if (bytes <= SMALL_BODY_BYTES || this.#bodyBytes + bytes <= this.#bodyMemory) return;
    const message = "the requests in flight leave no room for this body; try again shortly, or raise --body-memory";
    throw new HttpError(429, "body_memory_full", message, RETRY);
  }

  /** Takes no more requests, and resolves when those that it has taken have ended. */
  drain(): Promise<void> {
    this.#drained ??= Promise.withResolvers();
    if (this.#inFlight === 0) this.#drained.resolve();
    return this.#drained.promise;
  }
}
