// Which waiting sequences are offered to the planner. A look-up in the prefix cache reads a whole prompt, so a step
// makes only a few, and a sequence must not be admitted without one.
import type { State } from "@luce/planner";
import type { Sequence } from "./sequence.ts";

type Pool = Pick<State, "pageSize" | "freePages" | "freeSlots" | "pagesPerSlot">;

/** The shortlist of one step. Show it the waiting sequences in the planner's order. */
export class Shortlist {
  readonly #pool: Pool;
  readonly #runningGroups: ReadonlySet<Sequence["group"]>;
  /** Some group holds several slots, and can be made to give one up. */
  readonly #maySpareSlot: boolean;
  /** Waiting sequences that fit the free pages, or that wait only for a leader. */
  readonly #starting = new Set<Sequence>();
  /** The places left for sequences that fit, and for those that don't, which so can't crowd the others out. */
  readonly #places: { fitting: number; tooLarge: number };

  /** `size` is the most sequences that a step admits. */
  constructor(live: readonly Sequence[], pool: Pool, size: number) {
    const running = live.filter(({ computed }) => computed > 0);
    this.#pool = pool;
    this.#runningGroups = new Set(running.map(({ group }) => group));
    this.#maySpareSlot = running.length > this.#runningGroups.size;
    this.#places = { fitting: size, tooLarge: size };
  }

  #fits({ length }: Sequence, sharedPages: number): boolean {
    const { pageSize, freePages, pagesPerSlot = 0 } = this.#pool;
    return Math.ceil(length / pageSize) - sharedPages + pagesPerSlot <= freePages;
  }

  hasPlaceFor(sequence: Sequence): boolean {
    const mayGetSlot = this.#pool.freeSlots > 0 || (this.#maySpareSlot && !this.#runningGroups.has(sequence.group));
    return mayGetSlot && this.#places.fitting > 0 && (this.#places.tooLarge > 0 || this.#fits(sequence, 0));
  }

  add(sequence: Sequence, sharedPages = 0): void {
    const fits = this.#fits(sequence, sharedPages);
    this.#places[fits ? "fitting" : "tooLarge"]--;
    if (fits) this.#starting.add(sequence);
  }

  /** A follower takes no place. */
  addFollower(sequence: Sequence): void {
    this.#starting.add(sequence);
  }

  /** To wait for a leader that lacks pages, or whose turn comes later, would be to lose one's own turn. */
  mayLead(sequence: Sequence): boolean {
    return sequence.computed > 0 || this.#starting.has(sequence);
  }
}
