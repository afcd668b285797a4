/** The prior counts as this many trials. */
const PRIOR_TRIALS = 2;
/** Each trial multiplies the weight of the earlier ones by this. */
const DECAY = 0.97;
/** Each step does so by this, so a drafter that was given up returns to its prior, and is tried again. */
const DECAY_PER_STEP = 0.998;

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
    this.#forget(DECAY ** trials);
    this.#right += right;
    this.#trials += trials;
  }

  /** Drafts after the first wrong one were never tested. */
  recordDrafts(drafted: number, accepted: number): void {
    this.record(accepted, Math.min(accepted + 1, drafted));
  }

  age(): void {
    this.#forget(DECAY_PER_STEP);
  }

  #forget(kept: number): void {
    this.#right *= kept;
    this.#trials *= kept;
  }
}
