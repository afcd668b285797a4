// Reads a starting sequence's prefix back from the archive, into pages and a slot that are already its own.
import type { KvLedger } from "@luce/kv";
import type { Archive, Locate } from "./archive/archive.ts";
import type { Sequence } from "./sequence.ts";

export class Restorer {
  readonly #archive: Archive;
  readonly #ledger: KvLedger;
  readonly #onEnd: () => void;
  /** Each sequence gets one try, so that a failing disk can't keep it from ever running. */
  readonly #tried = new WeakSet<Sequence>();

  /** `onEnd` is called whenever a sequence's `restoring` has got its outcome. */
  constructor(archive: Archive, ledger: KvLedger, onEnd: () => void) {
    this.#archive = archive;
    this.#ledger = ledger;
    this.#onEnd = onEnd;
  }

  /** How many of a waiting sequence's tokens the archive has, if that is more than the `cached` ones. */
  offer(sequence: Sequence, cached: number): number | undefined {
    if (sequence.scoring || this.#tried.has(sequence)) return undefined;
    return this.#archive.match(sequence.prompt.cacheKeys.subarray(0, -1), cached);
  }

  /**
   * Call it for a sequence that the planner has just admitted, and so has set its prompt's pages aside. `cached` tokens
   * come from the device's cache. If the archive has more, they count as computed, and the sequence is `restoring`.
   */
  tryStart(sequence: Sequence, cached: number): void {
    const { id, prompt } = sequence;
    const length = this.offer(sequence, cached);
    if (length === undefined) return;
    this.#tried.add(sequence);
    if (!this.#ledger.reserve([{ id, tokens: length }])) return;
    const restoring: Sequence["restoring"] = {};
    const locate: Locate = () =>
      sequence.restoring === restoring && !sequence.ended
        ? { pages: this.#ledger.pagesOf(id), slot: this.#ledger.slotOf(id) }
        : undefined;
    sequence.computed = length;
    sequence.restoring = restoring;
    void this.#archive
      .restore(prompt.cacheKeys.subarray(0, length), cached, locate)
      .catch(() => false)
      .then((whole) => {
        restoring.whole = whole;
        this.#onEnd();
      });
  }
}
