import type { Activity } from "../api.ts";
import type { Runner, Task } from "../runtime/runner.ts";

/** A cache is adapted after this many rows. That waits for the device, so it also takes some steps. */
const LEAST_ROWS = 32;
const LEAST_STEPS = 8;

/** Lets the expert caches follow what the steps use. */
export class ExpertUpkeep {
  readonly #runner: Runner;
  #rows = 0;
  #steps = 0;
  #busy = false;

  private constructor(runner: Runner) {
    this.#runner = runner;
  }

  static of(runner: Runner): ExpertUpkeep | undefined {
    return runner.stages.some(({ expertCache }) => expertCache) ? new ExpertUpkeep(runner) : undefined;
  }

  get totals(): NonNullable<Activity["experts"]> {
    const sum = (of: "picks" | "hits"): number =>
      this.#runner.stages.reduce((total, { expertCache }) => total + (expertCache?.totals[of] ?? 0), 0);
    return { picks: sum("picks"), hits: sum("hits") };
  }

  afterStep(tasks: readonly Task[]): void {
    this.#rows += tasks.reduce((rows, { tokens }) => rows + tokens.length, 0);
    if (++this.#steps < LEAST_STEPS || this.#rows < LEAST_ROWS || this.#busy) return;
    [this.#rows, this.#steps, this.#busy] = [0, 0, true];
    // This fails only with a device, which the next step then reports.
    const done = (): void => {
      this.#busy = false;
    };
    this.#runner.adaptExperts().then(done, done);
  }
}
