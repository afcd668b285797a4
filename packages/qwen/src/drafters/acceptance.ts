/** The prior counts as this many trials. */
const PRIOR_TRIALS = 2;
/** Each trial multiplies the weight of the earlier ones by this. */
const DECAY = 0.97;

/** The chance that a draft is right, from how the recent ones fared. */
export class Acceptance {
  readonly #prior: number;
  #right = 0;
  #trials = 0;

  constructor(prior: number) {
    this.#prior = prior;
  }

  get chance(): number {
    return (this.#right + PRIOR_TRIALS * this.#prior) / (this.#trials + PRIOR_TRIALS);
  }

  record(right: number, trials: number): void {
    this.forget(DECAY ** trials);
    this.#right += right;
    this.#trials += trials;
  }

  forget(kept: number): void {
    this.#right *= kept;
    this.#trials *= kept;
  }
}
