// What checking drafts costs, in units of a step of one decode row.
import { isCpu } from "../runtime/memory.ts";
import type { Stage } from "../runtime/stage.ts";

export interface CheckCosts {
  /** Each further row of a step. */
  readonly row: number;
  /** Waiting for a step's tokens before the next is planned. */
  readonly wait: number;
}

/** From `scripts/probe.ts steps`, on an H100 and on a Xeon. In a mixture, each row brings experts of its own. */
function rowCost({ device, tensors: { config, expertCache, streamedWeights } }: Stage): number {
  if (expertCache) return 0.6;
  // The bus takes as long for many rows as for one, and only the CPU's share of the layers gets dearer.
  if (streamedWeights) return 0.1;
  if (isCpu(device)) return config.experts ? 0.6 : 0.35;
  return config.experts ? 0.12 : 0.03;
}

export function checkCosts(stages: readonly Stage[]): CheckCosts {
  return { row: Math.max(...stages.map(rowCost)), wait: stages.length > 1 || isCpu(stages[0]!.device) ? 0.01 : 0.08 };
}
