import type { Sequence, State } from "./types.ts";

/** Admission leaves each older sequence room for this many more tokens, or the new one would soon be preempted. */
const HEADROOM_TOKENS = 16;

/** What sequences take from the free pages, and give back to them. */
export class PageCosts {
  readonly #state: State;

  constructor(state: State) {
    this.#state = state;
  }

  pagesFor(tokens: number): number {
    return Math.ceil(tokens / this.#state.pageSize);
  }

  headroom({ known }: Sequence): number {
    return this.pagesFor(known + HEADROOM_TOKENS) - this.pagesFor(known);
  }

  /** What a waiting sequence takes if it shares no page. */
  toAdmit({ known }: Sequence): number {
    return this.pagesFor(known) + (this.#state.pagesPerSlot ?? 0);
  }

  /** What preempting a running sequence frees at least. */
  freedBy({ computed, sharedPages = 0 }: Sequence): number {
    return this.pagesFor(computed) - sharedPages + (this.#state.pagesPerSlot ?? 0);
  }
}
