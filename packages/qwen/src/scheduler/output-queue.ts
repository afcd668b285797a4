import type { SampledToken } from "./request.ts";

/** A queue pauses its sequence at this many unread tokens, and lets it go on once the reader is down to the second. */
const PAUSE_AT = 256;
const RESUME_AT = 64;

/** The tokens of one request that its reader has yet to take, and how the request ended. */
export class OutputQueue {
  readonly #unread: SampledToken[] = [];
  #closed = false;
  #paused = false;
  #failure?: { reason: unknown };
  #wake?: () => void;

  get closed(): boolean {
    return this.#closed;
  }

  /** The reader is so far behind that no more should be computed for now. */
  get paused(): boolean {
    return this.#paused;
  }

  /** A token with a `finish` closes the queue. */
  push(token: SampledToken): void {
    this.#paused ||= this.#unread.length + 1 >= PAUSE_AT;
    this.#unread.push(token);
    this.#closed = token.finish !== undefined;
    this.#wake?.();
  }

  /** The reader gets `reason` thrown after the tokens so far. A closed queue stays as it is. */
  fail(reason: unknown): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#failure = { reason };
    this.#wake?.();
  }

  async *read(signal: AbortSignal | undefined, onResume: () => void): AsyncGenerator<SampledToken, void> {
    while (!this.#closed || this.#unread.length > 0) {
      const token = this.#unread.shift();
      if (!token) {
        await new Promise<void>((resolve) => (this.#wake = resolve));
        continue;
      }
      if (this.#paused && this.#unread.length <= RESUME_AT) {
        this.#paused = false;
        onResume();
      }
      signal?.throwIfAborted();
      yield token;
    }
    if (this.#failure) throw this.#failure.reason;
  }
}
