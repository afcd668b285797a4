import type { SampledToken } from "./request.ts";

/** The tokens of one request that its reader has yet to take, and how the request ended. */
export class OutputQueue {
  #unread: SampledToken[] = [];
  #closed = false;
  #failure?: { reason: unknown };
  #wake?: () => void;

  get closed(): boolean {
    return this.#closed;
  }

  /** A token with a `finish` closes the queue. */
  push(token: SampledToken): void {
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

  async *read(signal: AbortSignal | undefined): AsyncGenerator<SampledToken, void> {
    while (!this.#closed || this.#unread.length > 0) {
      if (this.#unread.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
      for (const token of this.#unread.splice(0)) {
        signal?.throwIfAborted();
        yield token;
      }
    }
    if (this.#failure) throw this.#failure.reason;
  }
}
