/** The prior counts as this many trials. */
const PRIOR_TRIALS = 2;
/** Each trial multiplies the weight of the earlier ones by this. */
const DECAY = 0.97;
/** Each step does so by this, so a drafter that was given up returns to its prior, and is tried again. */
const DECAY_PER_STEP = 0.998;
/** Acceptance is near zero if a run of this many checks accepts at most one draft. */
const WATCHED_CHECKS = 24;

/** The chance that a draft is right, from how the recent ones fared. */
export class Acceptance {
  readonly #prior: number;
  #right = 0;
  #trials = 0;
  #onNearZero: (() => void) | undefined;
  #watched = { checks: 0, accepted: 0 };

  /** `onNearZero` is called at most once. */
  constructor(prior: number, onNearZero?: () => void) {
    this.#prior = prior;
    this.#onNearZero = onNearZero;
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
    this.#watched.accepted += accepted;
    if (++this.#watched.checks < WATCHED_CHECKS) return;
    if (this.#watched.accepted <= 1) {
      this.#onNearZero?.();
      this.#onNearZero = undefined;
    }
    this.#watched = { checks: 0, accepted: 0 };
  }

  age(): void {
    this.#forget(DECAY_PER_STEP);
  }

  #forget(kept: number): void {
    this.#right *= kept;
    this.#trials *= kept;
  }
}
