// Keeps streams smooth: how many prompt rows a step takes beside live decodes, from the times of recent steps.
import { type Policy, policyFromEnvironment } from "@luce/planner";
import { onHost } from "../runtime/memory.ts";
import type { Stage } from "../runtime/stage.ts";

/** The longest wait between two tokens of an answer that the engine aims for. */
const GAP_MS = { gpu: 200, cpu: 1000 };
const MIN_ROWS = 16;
/** Two steps in a row show the fixed cost if their rows differ by this factor. Steps further apart differ in context. */
const SPREAD = 2;
const KEPT_ESTIMATES = 5;
const KEPT_STEPS = 4;
/** After this many steps of one size, the next has another, to measure the fixed cost again. */
const MAX_ALIKE_STEPS = 32;
/** With any of these, the user has chosen how long decodes wait. */
const USER_BUDGETS = ["mixedPrefillTokens", "longMixedPrefillTokens", "maxDecodeStallMs"] as const;

interface Timing {
  readonly rows: number;
  readonly milliseconds: number;
}

/** The time at zero rows of the line through both. No step can be quicker than its fixed cost. */
function fixedCostOf(a: Timing, b: Timing): number {
  const atZero = a.milliseconds - (a.rows * (b.milliseconds - a.milliseconds)) / (b.rows - a.rows);
  return Math.max(0, Math.min(atZero, a.milliseconds, b.milliseconds));
}

function lowerMedian(values: readonly number[]): number | undefined {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) / 2)];
}

function differ(rows: number, others: number): boolean {
  return Math.max(rows, others) >= SPREAD * Math.min(rows, others);
}

/**
 * A step takes a fixed cost, plus a cost for each prompt row. Prompts get what the fixed cost leaves of the step's time,
 * but never less than the fixed cost itself: streamed weights can take the whole time, and prompts would then starve.
 */
export class Pacer {
  readonly #stepMs: number;
  /** Of the latest steps that had prompt rows, oldest first. */
  #timings: Timing[] = [];
  #fixedCosts: number[] = [];
  #alikeSteps = 0;
  #budget = Number.POSITIVE_INFINITY;

  constructor(stepMs: number) {
    this.#stepMs = stepMs;
  }

  record(rows: number, milliseconds: number): void {
    if (rows === 0) return;
    const timing = { rows, milliseconds };
    const previous = this.#timings.at(-1);
    this.#timings = [...this.#timings, timing].slice(-KEPT_STEPS);
    this.#alikeSteps++;
    if (previous && differ(previous.rows, rows)) {
      this.#fixedCosts = [...this.#fixedCosts, fixedCostOf(previous, timing)].slice(-KEPT_ESTIMATES);
      this.#alikeSteps = 0;
    }
    this.#budget = this.#rowsInTime();
    const mustMeasure = this.#fixedCosts.length === 0 || this.#alikeSteps >= MAX_ALIKE_STEPS;
    if (mustMeasure && !differ(this.#budget, rows)) {
      this.#budget = rows >= SPREAD * MIN_ROWS ? Math.floor(rows / SPREAD) : SPREAD * rows;
    }
  }

  #rowsInTime(): number {
    const fixedMs = lowerMedian(this.#fixedCosts) ?? 0;
    const stepMs = Math.max(this.#stepMs, 2 * fixedMs);
    // A row costs more in a long context, so the newest step counts, unless it was small and so mostly fixed cost.
    const largest = Math.max(...this.#timings.map(({ rows }) => rows));
    const { rows, milliseconds } = this.#timings.findLast((timing) => SPREAD * timing.rows > largest)!;
    const modelled = (rows * (stepMs - fixedMs)) / Math.max(0, milliseconds - fixedMs);
    // A bus can hide the cost of the rows, so steps grow only by a safe factor, or else double.
    const trusted = rows * Math.max(stepMs / milliseconds, SPREAD);
    return Math.max(MIN_ROWS, Math.floor(Math.min(modelled, trusted)));
  }

  /** The policy for the next step. Its budgets only shrink, since the runner's programs are built for them. */
  limit(policy: Policy): Policy {
    return {
      ...policy,
      mixedPrefillTokens: Math.min(policy.mixedPrefillTokens, this.#budget),
      longMixedPrefillTokens: Math.min(policy.longMixedPrefillTokens, this.#budget),
    };
  }
}

/** Gives nothing if the user has set a budget, in `planner` or in the environment. */
export function pacerFor(stages: readonly Stage[], planner: Partial<Policy> = {}): Pacer | undefined {
  const fromEnvironment = policyFromEnvironment(process.env);
  if (USER_BUDGETS.some((name) => (planner[name] ?? fromEnvironment[name]) !== undefined)) return undefined;
  const gapMs = stages.some(({ device }) => onHost(device)) ? GAP_MS.cpu : GAP_MS.gpu;
  // In a pipeline, steps end one stage's time apart, and a token passes through all stages.
  return new Pacer(gapMs / stages.length);
}
