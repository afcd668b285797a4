import { isCpu } from "../runtime/memory.ts";
import type { Stage } from "../runtime/stage.ts";

/** Below this, a CPU takes as long for a group as for all rows, and so would hold up a GPU twice. */
const MIN_GROUP_BESIDE_CPU = 8;

/**
 * How many steps keep the stages busy.
 *
 * On one device, a step runs while the next is queued there. With no more than two, a sequence has at most one token
 * pending when a step is planned, and that is the one in its place in the token buffer.
 *
 * On several, each stage can work on a step. A prompt's slices follow each other through them. A decode row needs its
 * token from the last stage, so decoding sequences form groups that take turns.
 */
export class Pipeline {
  readonly stages: number;
  readonly #enabled: boolean;
  readonly #minGroup: number;

  constructor(stages: readonly Stage[], enabled: boolean) {
    this.stages = stages.length;
    this.#enabled = enabled;
    this.#minGroup = new Set(stages.map(({ device }) => isCpu(device))).size > 1 ? MIN_GROUP_BESIDE_CPU : 1;
  }

  #groups(decoding: number): number {
    return this.#enabled ? Math.max(1, Math.min(this.stages, Math.floor(decoding / this.#minGroup))) : 1;
  }

  /** The most steps in flight, with `live` sequences of which `decoding` are past their prompts. */
  depth(live: number, decoding: number): number {
    if (!this.#enabled) return 1;
    if (this.stages === 1) return 2;
    return decoding < live ? this.stages : this.#groups(decoding);
  }

  /** The most decode rows in a step. */
  groupSize(decoding: number): number {
    return Math.ceil(decoding / this.#groups(decoding));
  }
}
