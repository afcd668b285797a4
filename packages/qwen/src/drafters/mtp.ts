// Drafts from the model's MTP head.
import { Sampler } from "@luce/ggml";
import type { ModelConfig, Weight } from "../models/description.ts";
import { endWeights, finalNorm, logitsOf } from "../models/layers.ts";
import { mtpEndWeights, runMtpLayer, storeMtpKeys } from "../models/mtp.ts";
import type { DraftModel } from "../runtime/draft-model.ts";
import { ON_DEVICE, placeOfDraft, type Segment } from "../runtime/segment.ts";
import type { Stage } from "../runtime/stage.ts";
import type { TokenSource } from "../runtime/step-inputs.ts";
import type { StepResult } from "../runtime/step-program.ts";
import { Acceptance } from "./acceptance.ts";
import type { Drafter, DraftRequest, DraftSubject, Proposals } from "./drafter.ts";

/** The MTP head is trained for one token, and each further one is less often right. */
const MAX_PASSES = 3;
const PRIOR_ACCEPTANCE = 0.75;

/** The token after each row of a segment: the next row's, or else the one that this step samples at `firstSampled`. */
function followingTokens({ tokens, draws, draftRow, next = 0 }: Segment, firstSampled: number): TokenSource[] {
  if (draftRow !== undefined) return tokens.map((_, offset) => ({ index: firstSampled + offset }));
  return [...tokens.slice(1), draws.length > 0 ? { index: firstSampled } : next];
}

/**
 * Every step fills the MTP head's KV pages, and stores in `hidden` the final hidden state that each token was sampled
 * from. A pass goes on from one place of `hidden` and of the token buffer, and writes another.
 */
export function mtpModel(config: ModelConfig, weights: ReadonlyMap<string, Weight>): DraftModel {
  return {
    part: "MTP head",
    config,
    weights,
    layers: [config.layers.length],
    blockRows: 1,
    buffers: (places) => ({ hidden: { type: "F32", shape: [config.width, places] } }),

    observe({ tensors, batch, inputs, lmHead, draftBuffers }, output): void {
      const hidden = finalNorm(config, endWeights(tensors), output.x).compute();
      lmHead?.storeRows(draftBuffers.hidden!, hidden);
      const following = inputs.tokens(lmHead?.tokens, (segments) => {
        const firstRows = lmHead?.firstRows(segments) ?? [];
        return segments.flatMap((segment, index) => followingTokens(segment, firstRows[index]!));
      });
      storeMtpKeys(tensors, batch, following, hidden);
    },

    pass({ tensors, batch, inputs, lmHead, tokenBuffer, draftBuffers }) {
      const places = inputs.indices((segments) => segments.map(({ pass }) => pass?.from ?? 0));
      const hidden = batch.graph.use(draftBuffers.hidden!).getRows(places);
      const stream = runMtpLayer(tensors, batch, inputs.segmentTokens(tokenBuffer, tensors.pools.size.slots), hidden);
      lmHead.storeRows(draftBuffers.hidden!, finalNorm(config, mtpEndWeights(tensors), stream.x).compute());
      const logits = logitsOf(config, mtpEndWeights(tensors), stream);
      lmHead.sample(logits, tokenBuffer);
      return { logits, choices: lmHead.choices };
    },
  };
}

/** Drafts on a runner that was opened with `mtpModel`. */
export class MtpDrafter implements Drafter {
  readonly passCost: number;
  readonly #stage: Stage;
  readonly #acceptance: Acceptance;

  constructor(stages: readonly Stage[], passCost = 0, onNearZero?: () => void) {
    this.#acceptance = new Acceptance(PRIOR_ACCEPTANCE, onNearZero);
    this.passCost = passCost;
    this.#stage = stages.at(-1)!;
  }

  chances(_sequence: DraftSubject, max: number): number[] {
    return new Array(Math.min(max, MAX_PASSES)).fill(this.#acceptance.chance);
  }

  #segment({ sequence, draws, pages, slot, journalRow, accepted }: DraftRequest, pass: number): Segment {
    const place = (row: number): number => placeOfDraft(this.#stage.tensors.pools.size.slots, row);
    const lastSampled = accepted ? place(accepted.first + accepted.count - 1) : slot;
    // The MTP head's row at position t takes token t + 1.
    const position = sequence.tokens.length - 2 + pass;
    return {
      id: sequence.id,
      length: 1,
      position,
      ropePositions: sequence.ropePositions(position, 1),
      pages,
      writeSlot: slot,
      tokens: [pass ? ON_DEVICE : sequence.tokens.at(-1)!],
      draws: [draws[pass]!],
      pass: { from: pass ? place(journalRow + pass - 1) : lastSampled, to: [place(journalRow + pass)] },
    };
  }

  /** Queues all passes at once. A request is in as many of them as it has draws. */
  runPasses(requests: readonly DraftRequest[], logits = false): Promise<StepResult[]> {
    const passes = Array.from({ length: Math.max(...requests.map(({ draws }) => draws.length)) }, (_, pass) =>
      requests.filter(({ draws }) => pass < draws.length).map((request) => this.#segment(request, pass)),
    );
    return Promise.all(passes.map((segments) => this.#stage.run(segments, { drafting: true, logits })));
  }

  async propose(requests: readonly DraftRequest[]): Promise<Proposals> {
    const results = await this.runPasses(requests);
    const nextRows = results.map(() => 0);
    return requests.map(({ draws }) =>
      draws.map((_, pass) => Sampler.read(results[pass]!.choices, nextRows[pass]!++, 0)[0].token),
    );
  }

  onChecked(drafted: number, accepted: number): void {
    this.#acceptance.recordDrafts(drafted, accepted);
  }

  onStep(): void {
    this.#acceptance.age();
  }
}
