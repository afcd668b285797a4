// What drafts cost on the user's devices, in units of a step of one decode row. A few steps are timed at load.
import { onHost } from "../runtime/memory.ts";
import type { Runner } from "../runtime/runner.ts";
import { GREEDY, type Segment } from "../runtime/segment.ts";
import { MAX_DRAFTS } from "../runtime/sizing.ts";
import type { Drafter, DraftRequest } from "./drafter.ts";

export interface CheckCosts {
  /** Each further row of a step. */
  readonly row: number;
  /** The same past the rows of one sequence's check, where many cards are bound by arithmetic. Default: `row`. */
  readonly laterRow?: number;
  /** Waiting for a step's tokens before the next is planned. */
  readonly wait: number;
}

/** Each kind of work is run until either limit is reached, and its quickest run counts. */
const MAX_RUNS = 5;
const MAX_MILLISECONDS = 100;
/** A lone run may have met a hiccup, so it is repeated unless it took this long. */
const SLOW_MILLISECONDS = 1000;
/** Noise could make a cost zero or less. No row is that cheap, and the host always has a step to plan. */
const MIN_COST = 0.01;
const CROWD = 4;

export function stepCost({ row, laterRow = row }: CheckCosts, rows: number): number {
  return 1 + row * Math.min(rows - 1, MAX_DRAFTS) + laterRow * Math.max(0, rows - 1 - MAX_DRAFTS);
}

async function quickest(work: () => unknown): Promise<number> {
  const times: number[] = [];
  const limit = (): number => (times.length < 2 ? SLOW_MILLISECONDS : MAX_MILLISECONDS);
  for (let spent = 0; times.length < MAX_RUNS && spent < limit(); spent += times.at(-1)!) {
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
  }
  return Math.min(...times);
}

/** Times made-up work on a runner that serves nobody yet. It touches only the first page and the last slots. */
export class CostTimer {
  readonly #runner: Runner;
  /** The milliseconds of a step of one decode row. */
  #unit = 1;

  constructor(runner: Runner) {
    this.#runner = runner;
  }

  #slot(id: number): number {
    return this.#runner.stages[0]!.tensors.pools.size.slots - 1 - id;
  }

  /** How many sequences fit the runner, and the journals with this many drafts each. */
  #sequences(wanted: number, drafts: number): number {
    const { maxSequences, journalRows } = this.#runner.sizes;
    return Math.max(1, Math.min(wanted, maxSequences, this.#slot(0), Math.floor(journalRows / 2 / drafts)));
  }

  /** The tokens all differ, so that in a mixture each row brings experts of its own. */
  #step(sequences: number, drafts: number): Promise<unknown> {
    const { vocabulary } = this.#runner.config;
    const length = 1 + drafts;
    const segments = Array.from({ length: sequences }, (_, id): Segment => {
      const tokens = Array.from({ length }, (_, row) => (1009 * (1 + id * length + row)) % vocabulary);
      const [draws, draftRow] = [tokens.map(() => GREEDY), drafts ? id * drafts : undefined];
      return { id, length, position: 0, pages: [0], writeSlot: this.#slot(id), tokens, draws, draftRow };
    });
    return this.#runner.step(segments);
  }

  /** Call it first, since it finds the unit. */
  async checkCosts(): Promise<CheckCosts> {
    const { stages, sizes } = this.#runner;
    const alone = await quickest(() => this.#step(1, 0));
    // Only one GPU is left idle by a wait: a step that is queued behind another shows the time without it.
    const overlaps = stages.length === 1 && !onHost(stages[0]!.device);
    const queued = overlaps ? (await quickest(() => Promise.all([this.#step(1, 0), this.#step(1, 0)]))) - alone : alone;
    this.#unit = Math.min(Math.max(queued, alone / 2), alone);
    const costOf = (milliseconds: number): number => Math.max(MIN_COST, milliseconds / this.#unit);

    const drafts = Math.min(MAX_DRAFTS, sizes.journalRows / 2);
    const check = await quickest(() => this.#step(1, drafts));
    const costs = { row: costOf((check - alone) / drafts), wait: costOf(alone - this.#unit) };
    const crowd = this.#sequences(CROWD, drafts);
    if (crowd === 1 || check > MAX_MILLISECONDS) return costs;
    const crowded = await quickest(() => this.#step(crowd, drafts));
    return { ...costs, laterRow: costOf((crowded - check) / ((crowd - 1) * (1 + drafts))) };
  }

  /** The cost of one draft each for up to `wanted` sequences, and how many that were. */
  async proposalCost(drafter: Drafter, wanted: number): Promise<{ cost: number; sequences: number }> {
    const tokens = [0, 0];
    const subject = { prompt: { tokens }, promptLength: 1, tokens, forcedTokens: [], ropePositions: () => undefined };
    const requests = Array.from({ length: this.#sequences(wanted, 1) }, (_, id): DraftRequest => {
      const places = { pages: [0], slot: this.#slot(id), journalRow: id, accepted: undefined };
      return { sequence: { ...subject, id }, draws: [GREEDY], ...places };
    });
    return { cost: (await quickest(() => drafter.propose(requests))) / this.#unit, sequences: requests.length };
  }
}
