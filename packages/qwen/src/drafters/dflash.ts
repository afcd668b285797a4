// Drafts from a DFlash or DFlash2 draft, which guesses a whole block in one pass. It always takes its best guess.
import type { Sampler, Tensor } from "@luce/ggml";
import type { DFlash } from "../models/description.ts";
import { addTap, dflashEndWeights, runBlocks, selectTokens, storeContext } from "../models/dflash.ts";
import { finalNorm, logitsOf } from "../models/layers.ts";
import { type DraftModel, MAX_BLOCKS } from "../runtime/draft-model.ts";
import { type Draw, GREEDY, placeOfDraft, type Segment } from "../runtime/segment.ts";
import type { Stage } from "../runtime/stage.ts";
import type { StepResult } from "../runtime/step-program.ts";
import { Acceptance } from "./acceptance.ts";
import type { Drafter, DraftRequest, DraftSubject, Proposals } from "./drafter.ts";

const PRIOR_ACCEPTANCE = 0.8;

/**
 * Every step fills the draft's KV pages for its rows. A pass writes its blocks' keys and values past the computed
 * tokens, where the next steps overwrite them, and gives each row's token as F32.
 */
export function dflashModel(draft: DFlash): DraftModel {
  const { layerConfig: config, weights, blockRows, selector } = draft;
  const layers = draft.visibility.map((_, index) => config.layers.length + index);
  return {
    part: "DFlash draft",
    config,
    weights,
    layers,
    blockRows,
    buffers: () => ({}),
    taps: {
      layers: draft.taps,
      add: addTap,
      store: ({ tensors, inputs }, sum) => storeContext(draft, tensors, inputs.batchFor(layers[0]!), sum),
    },

    pass({ tensors, inputs, lmHead, tokenBuffer }) {
      const batch = inputs.batchFor(layers[0]!);
      const ends = dflashEndWeights(tensors);
      const tokens = inputs.indices((segments) => segments.flatMap((segment) => segment.tokens));
      const stream = runBlocks(draft, tensors, batch, tokens);
      const logits = logitsOf(config, ends, stream);
      const choose = (sampler: Sampler): Tensor => {
        if (!selector) return sampler.tokens;
        const { rows } = batch.size;
        const isMask = batch.graph.constant(
          Float32Array.from({ length: rows }, (_, row) => Number(row % blockRows > 0)),
          [1, rows],
        );
        const given = tokens.cast("F32").reshape(1, rows);
        const likeliest = sampler.likeliest(selector.candidates);
        const candidates = { ...likeliest, tokens: likeliest.tokens.sub(given).mul(isMask).add(given) };
        return selectTokens(draft, tensors, batch, finalNorm(config, ends, stream.x), candidates);
      };
      return { logits, choices: lmHead.sample(logits, tokenBuffer, choose) };
    },
  };
}

/** The time of a pass with one block, and of one with the most, in units of a step of one decode row. */
export interface BlockCosts {
  readonly one: number;
  readonly most: number;
}

/** Drafts on a runner that was opened with `dflashModel`. */
export class DFlashDrafter implements Drafter {
  readonly passCost = 0;
  readonly reach: number;
  readonly #stage: Stage;
  readonly #maskToken: number;
  readonly #costs: BlockCosts;
  readonly #acceptance: Acceptance;

  constructor(stages: readonly Stage[], { blockRows, maskToken }: DFlash, costs: BlockCosts, onNearZero?: () => void) {
    this.reach = blockRows - 1;
    this.#stage = stages.at(-1)!;
    this.#maskToken = maskToken;
    this.#costs = costs;
    this.#acceptance = new Acceptance(PRIOR_ACCEPTANCE, onNearZero);
  }

  blockCost(sequences: number): number {
    const { one, most } = this.#costs;
    const passes = Math.ceil(sequences / MAX_BLOCKS);
    return passes * one + ((sequences - passes) * (most - one)) / (MAX_BLOCKS - 1);
  }

  chances(_sequence: DraftSubject, max: number): number[] {
    return new Array(Math.min(max, this.reach)).fill(this.#acceptance.chance);
  }

  /** The block is whole however few drafts are wanted, since its rows were trained to see each other. */
  #segment({ sequence, draws, pages, slot, journalRow }: DraftRequest, index: number): Segment {
    const length = this.reach + 1;
    const position = sequence.tokens.length - 1;
    const rows = Array.from({ length }, (_, row) => draws[row - 1]);
    const { slots } = this.#stage.tensors.pools.size;
    return {
      id: sequence.id,
      length,
      position,
      ropePositions: sequence.ropePositions(position, length),
      pages,
      writeSlot: slot,
      draftRow: index * length,
      tokens: rows.map((_, row) => (row ? this.#maskToken : sequence.tokens.at(-1)!)),
      draws: rows.map((draw): Draw => ({ ...GREEDY, edits: draw?.edits, allowed: draw?.allowed })),
      pass: { to: rows.map((draw, row) => (draw ? placeOfDraft(slots, journalRow + row - 1) : undefined)) },
    };
  }

  /** Queues a pass for every `MAX_BLOCKS` requests. */
  runPasses(requests: readonly DraftRequest[], logits = false): Promise<StepResult[]> {
    const passes = Map.groupBy(requests, (_, index) => Math.floor(index / MAX_BLOCKS));
    return Promise.all(
      [...passes.values()].map((some) =>
        this.#stage.run(
          some.map((request, index) => this.#segment(request, index)),
          { drafting: true, logits },
        ),
      ),
    );
  }

  async propose(requests: readonly DraftRequest[]): Promise<Proposals> {
    const results = await this.runPasses(requests);
    return requests.map(({ draws }, index) => {
      const { choices, rows } = results[Math.floor(index / MAX_BLOCKS)]!;
      return [...new Float32Array(choices, 4 * (rows[index % MAX_BLOCKS]! + 1), draws.length)];
    });
  }

  onChecked(drafted: number, accepted: number): void {
    this.#acceptance.recordDrafts(drafted, accepted);
  }

  onStep(): void {
    this.#acceptance.age();
  }
}
