import type { JournalRows } from "@luce/ggml";

/** Hands out the rows of the journals that are not among `taken`, for one step. */
export class Journal {
  readonly #taken: Uint8Array;

  constructor(rows: number, taken: readonly JournalRows[]) {
    this.#taken = new Uint8Array(rows);
    for (const { first, count } of taken) this.#taken.fill(1, first, first + count);
  }

  /** The first run of `max` rows, or else the longest that there is, which may be empty. */
  take(max: number): JournalRows {
    let best = { first: 0, count: 0 };
    for (let row = 0, count = 0; row < this.#taken.length && best.count < max; row++) {
      count = this.#taken[row] ? 0 : count + 1;
      if (count > best.count) best = { first: row + 1 - count, count };
    }
    this.#taken.fill(1, best.first, best.first + best.count);
    return best;
  }
}
