import type { Task } from "./runner.ts";
import type { Span } from "./trace.ts";
import type { Activity, StepRecord } from "./types.ts";

const KEPT_STEPS = 128;

/** Counts what the engine has done, and remembers its latest steps. */
export class Meter {
  readonly totals = {
    requests: 0,
    cacheHits: 0,
    cachedTokens: 0,
    computedTokens: 0,
    outputTokens: 0,
    draftedTokens: 0,
    acceptedTokens: 0,
  };
  readonly #steps: StepRecord[] = [];

  admit(cachedTokens: number): void {
    this.totals.requests++;
    this.totals.cacheHits += Number(cachedTokens > 0);
    this.totals.cachedTokens += cachedTokens;
  }

  step({ start, end }: Span, tasks: readonly Task[]): void {
    const prompts = tasks.filter(({ inPrompt }) => inPrompt).map(({ id, tokens }) => ({ id, tokens: tokens.length }));
    this.totals.computedTokens += prompts.reduce((sum, { tokens }) => sum + tokens, 0);
    this.totals.outputTokens += tasks.filter(({ sample }) => sample).length;
    this.#steps.push({ milliseconds: end - start, prompts, decodes: tasks.length - prompts.length });
    if (this.#steps.length > KEPT_STEPS) this.#steps.shift();
  }

  drafts(drafted: number, accepted: number): void {
    this.totals.draftedTokens += drafted;
    this.totals.acceptedTokens += accepted;
    this.totals.outputTokens += accepted;
  }

  read(): Pick<Activity, "totals" | "steps"> {
    return { totals: { ...this.totals }, steps: [...this.#steps] };
  }
}
