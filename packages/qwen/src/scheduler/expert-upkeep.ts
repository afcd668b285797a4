import type { ExpertCache } from "@luce/ggml";
import type { Activity } from "../api.ts";
import type { Runner } from "../runtime/runner.ts";
import { rowsOf, type Segment } from "../runtime/segment.ts";

/** Adapting a cache waits for the device, so it is done only after this many rows and this many steps. */
const MIN_ROWS = 32;
const MIN_STEPS = 8;

export function expertCachesOf({ stages }: Runner): ExpertCache[] {
  return stages.flatMap(({ tensors }) => tensors.expertCache ?? []);
}

/** Now and then lets the expert caches swap in the experts that recent steps picked. */
export class ExpertUpkeep {
  readonly #caches: readonly ExpertCache[];
  #rows = 0;
  #steps = 0;
  #busy = false;

  constructor(caches: readonly ExpertCache[]) {
    this.#caches = caches;
  }

  get totals(): NonNullable<Activity["experts"]> {
    const sum = (of: "picks" | "hits"): number => this.#caches.reduce((total, { totals }) => total + totals[of], 0);
    return { picks: sum("picks"), hits: sum("hits") };
  }

  afterStep(segments: readonly Segment[]): void {
    this.#rows += rowsOf(segments);
    if (++this.#steps < MIN_STEPS || this.#rows < MIN_ROWS || this.#busy) return;
    [this.#rows, this.#steps, this.#busy] = [0, 0, true];
    // Adapting fails only if the device does, and the next step reports that.
    void Promise.allSettled(this.#caches.map((cache) => cache.adapt())).then(() => {
      this.#busy = false;
    });
  }
}
