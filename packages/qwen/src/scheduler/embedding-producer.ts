// Has the deferred embeddings of waiting sequences produced, such as an image's rows by the vision tower.
import type { Sequence } from "./sequence.ts";

/** One span is produced at a time, so a sequence behind another with the same span can find it in the prefix cache. */
export class EmbeddingProducer {
  readonly #onSettled: (error?: unknown) => void;
  #busy = false;

  constructor(onSettled: (error?: unknown) => void) {
    this.#onSettled = onSettled;
  }

  /**
   * Whether a sequence has all its rows from `from` on. If not, the first missing span is started when no other is
   * running. A sequence starts only once this is true, so it holds no pages while it waits.
   */
  isReady(sequence: Sequence, from: number): boolean {
    const missing = sequence.prompt.firstMissing(from);
    if (!missing) return true;
    if (this.#busy) return false;
    this.#busy = true;
    const settle = (error?: unknown): void => {
      this.#busy = false;
      this.#onSettled(error);
    };
    missing
      .produce(() => !sequence.ended)
      .then((rows) => sequence.prompt.provide(missing, rows))
      .then(settle, (error: unknown) => {
        sequence.output.fail(error);
        settle(error);
      });
    return false;
  }
}
