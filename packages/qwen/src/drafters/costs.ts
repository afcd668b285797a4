// What drafting costs, in units of a step of one decode row.
import { isCpu } from "../runtime/sites.ts";
import type { Stage } from "../runtime/stage.ts";
import { isExperts, layerOf } from "../runtime/weights.ts";

export interface DraftCosts {
  /** Each further row of a step. */
  readonly row: number;
  /** A pass of the draft head. */
  readonly pass: number;
  /** Waiting for a step's tokens before the next is planned. */
  readonly wait: number;
}

/** From `scripts/probe.ts steps`, on an H100 and on a Xeon. Each row brings experts of its own. */
function rowCost({ device, config, expertCache }: Stage): number {
  if (expertCache) return 0.6;
  if (isCpu(device)) return config.experts ? 0.6 : 0.35;
  return config.experts ? 0.12 : 0.03;
}

export function draftCosts(stages: readonly Stage[]): DraftCosts {
  const { config, device, weights } = stages.at(-1)!;
  const output = weights["output.weight"] ?? weights["token_embd.weight"]!;
  const used = config.experts ? config.experts.picks / config.experts.count : 1;
  const read = (inHead: boolean): number =>
    stages
      .flatMap((stage) => Object.entries(stage.weights))
      .filter(([name]) => layerOf(name) !== undefined && (layerOf(name) === config.layers.length) === inHead)
      .reduce((sum, [name, { bytes }]) => sum + bytes * (isExperts(name) ? used : 1), output.bytes);
  return {
    row: Math.max(...stages.map(rowCost)),
    pass: read(true) / read(false),
    wait: stages.length > 1 || isCpu(device) ? 0.01 : 0.08,
  };
}
