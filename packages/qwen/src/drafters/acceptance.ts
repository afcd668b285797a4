/** What is expected counts as this many trials. */
const PRIOR_TRIALS = 2;
/** Each trial fades those before it. */
const FADE = 0.97;

/** The chance that a draft is right, from how the recent ones fared. */
export class Acceptance {
  readonly #expected: number;
  #right = 0;
  #trials = 0;

  constructor(expected: number) {
    this.#expected = expected;
  }

  get chance(): number {
    return (this.#right + PRIOR_TRIALS * this.#expected) / (this.#trials + PRIOR_TRIALS);
  }

  note(right: number, trials: number): void {
    this.forget(FADE ** trials);
    this.#right += right;
    this.#trials += trials;
  }

  forget(kept: number): void {
    this.#right *= kept;
    this.#trials *= kept;
  }
}
