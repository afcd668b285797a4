// How many steps are in flight, and which decode rows each takes.
import type { Run } from "@luce/planner";
import { isCpu } from "../runtime/sites.ts";
import type { Stage } from "../runtime/stage.ts";
import type { Generation } from "./sequence.ts";

/** Below this, a CPU takes as long for a group as for all, and so holds up a GPU twice. */
const LEAST_GROUP_BESIDE_CPU = 8;

/**
 * A lone request in the first slice of its prompt may be the first of a burst. A second slice queued now could pass the
 * point where the others' prompts part from it, with no snapshot there.
 */
function mayLeadBurst(live: readonly Generation[]): boolean {
  return live.length === 1 && live.every(({ steps, computed, promptLength }) => steps === 1 && computed < promptLength);
}

/**
 * On one device, a step runs while the next waits there. No more than two: a request then has at most one token pending
 * when a step is planned, and that one is the last sampled for its slot.
 *
 * On several, each can have a step. The slices of a prompt follow each other through them. A decode row needs the token
 * from the last, so decoding requests form groups that take turns.
 */
export class Pipeline {
  readonly #stages: number;
  readonly #on: boolean;
  readonly #leastGroup: number;

  constructor(stages: readonly Stage[], on: boolean) {
    this.#stages = stages.length;
    this.#on = on;
    this.#leastGroup = new Set(stages.map(({ device }) => isCpu(device))).size > 1 ? LEAST_GROUP_BESIDE_CPU : 1;
  }

  #groups(decoding: number): number {
    return this.#on ? Math.max(1, Math.min(this.#stages, Math.floor(decoding / this.#leastGroup))) : 1;
  }

  takesAnother(inFlight: number, live: readonly Generation[]): boolean {
    if (inFlight === 0 || !this.#on) return inFlight === 0;
    // Planning ahead would leave a request that waits for the host out of every second step.
    if (this.#stages === 1) return inFlight < 2 && !live.some(({ needsHost }) => needsHost) && !mayLeadBurst(live);
    const decoding = live.filter(({ decoding }) => decoding).length;
    return inFlight < (decoding < live.length ? this.#stages : this.#groups(decoding));
  }

  /** Leaves the decode rows past one group's for the next step. */
  oneGroup(runs: readonly Run[], live: ReadonlyMap<number, Generation>): readonly Run[] {
    if (this.#stages === 1) return runs;
    const decoding = [...live.values()].filter(({ decoding }) => decoding).length;
    let room = Math.ceil(decoding / this.#groups(decoding));
    return runs.filter(({ id }) => !live.get(id)!.decoding || room-- > 0);
  }
}
