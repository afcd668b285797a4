import type { Activity, StepRecord } from "../api.ts";
import { promptRowsOf, type Segment } from "../runtime/segment.ts";
import type { Span } from "./trace.ts";

const KEPT_STEPS = 128;

/** Counts what the engine has done, and remembers its latest steps. */
export class Meter {
  readonly totals = {
    requests: 0,
    promptTokens: 0,
    cacheHits: 0,
    cachedTokens: 0,
    computedTokens: 0,
    outputTokens: 0,
    draftedTokens: 0,
    acceptedTokens: 0,
    preemptions: 0,
    failedSteps: 0,
  };
  readonly cancelled = { queue: 0, prefill: 0, decode: 0 };
  /** A running mean over the steps that had prompts. */
  promptTokensPerMs: number | undefined;
  readonly #steps: StepRecord[] = [];
  #lastEnd = 0;

  admit(promptTokens: number, cachedTokens: number): void {
    this.totals.promptTokens += promptTokens;
    this.totals.requests++;
    this.totals.cacheHits += Number(cachedTokens > 0);
    this.totals.cachedTokens += cachedTokens;
  }

  /** Records a step that has just ended, and gives the span in which the device worked on it. */
  step(queued: number, segments: readonly Segment[]): Span {
    const [start, end] = [Math.max(queued, this.#lastEnd), performance.now()];
    this.#lastEnd = end;
    const speed = promptRowsOf(segments) / Math.max(end - start, 0.01);
    if (speed > 0) this.promptTokensPerMs = (3 * (this.promptTokensPerMs ?? speed) + speed) / 4;
    const prompts = segments
      .filter(({ inPrompt }) => inPrompt)
      .map(({ id, tokens }) => ({ id, tokens: tokens.length }));
    this.totals.computedTokens += prompts.reduce((sum, { tokens }) => sum + tokens, 0);
    this.totals.outputTokens += segments.filter(({ draws }) => draws.length > 0).length;
    this.#steps.push({ milliseconds: end - start, prompts, decodes: segments.length - prompts.length });
    if (this.#steps.length > KEPT_STEPS) this.#steps.shift();
    return { start, end };
  }

  drafts(drafted: number, accepted: number): void {
    this.totals.draftedTokens += drafted;
    this.totals.acceptedTokens += accepted;
    this.totals.outputTokens += accepted;
  }

  read(): Pick<Activity, "totals" | "cancelled" | "steps"> {
    return { totals: { ...this.totals }, cancelled: { ...this.cancelled }, steps: [...this.#steps] };
  }
}
