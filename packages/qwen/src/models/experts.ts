// Gives experts one form, however a file stores them: a stack for each of gate, up and down.
import type { Weight } from "./description.ts";

/** In each expert of a fused stack, the gate's rows come first. */
function half(fused: Weight, which: 0 | 1): Weight {
  const [width = 0, rows = 0, count = 1] = fused.shape;
  return {
    type: fused.type,
    shape: [width, rows / 2, count],
    async read() {
      const bytes = await fused.read();
      const size = bytes.length / count / 2;
      const start = (expert: number): number => (2 * expert + which) * size;
      return Buffer.concat(
        Array.from({ length: count }, (_, expert) => bytes.subarray(start(expert), start(expert) + size)),
      );
    },
  };
}

function stacked(experts: readonly Weight[]): Weight {
  const { type, shape } = experts[0]!;
  return {
    type,
    shape: [...shape, experts.length],
    async read() {
      const parts: Uint8Array[] = [];
      for (const expert of experts) parts.push(await expert.read());
      return Buffer.concat(parts);
    },
  };
}

/**
 * An expert that is stored alone is named like its stack, with `.N` after it. One that differs from the first in type
 * or shape stays out of the stack, and is then refused as an unknown tensor.
 */
export function withStackedExperts(found: ReadonlyMap<string, Weight>): Map<string, Weight> {
  const weights = new Map(found);
  for (const [name, weight] of found) {
    if (name.endsWith("ffn_gate_up_exps.weight")) {
      weights.delete(name);
      weights.set(name.replace("gate_up", "gate"), half(weight, 0)).set(name.replace("gate_up", "up"), half(weight, 1));
    } else if (name.endsWith("_exps.weight.0")) {
      const stack = name.slice(0, -2);
      const experts: Weight[] = [];
      const alike = (other: Weight | undefined): other is Weight =>
        other?.type === weight.type && `${other.shape}` === `${weight.shape}`;
      for (let next = found.get(name); alike(next); next = found.get(`${stack}.${experts.length}`)) {
        weights.delete(`${stack}.${experts.push(next) - 1}`);
      }
      weights.set(stack, stacked(experts));
    }
  }
  return weights;
}
