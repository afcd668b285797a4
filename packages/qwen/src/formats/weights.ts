// Views of a weight. Each does its work when it is read.
import { dequantize } from "@luce/ggml";
import type { Weight } from "../models/description.ts";

export function asF32(weight: Weight, map?: (value: number) => number): Weight {
  if (weight.type === "F32" && !map) return weight;
  return {
    type: "F32",
    shape: weight.shape,
    async read() {
      const values = dequantize(weight.type, await weight.read());
      const mapped = map ? values.map(map) : values;
      return new Uint8Array(mapped.buffer, mapped.byteOffset, mapped.byteLength);
    },
  };
}

/**
 * Sees the weight as `repeats` equal stretches, each of `order.length` equal pieces.
 * In each stretch, piece i of the result is piece `order[i]` of the source.
 */
export function reordered(weight: Weight, order: readonly number[], repeats = 1): Weight {
  if (order.every((from, to) => from === to)) return weight;
  return {
    type: weight.type,
    shape: weight.shape,
    async read() {
      const source = await weight.read();
      const target = Buffer.allocUnsafeSlow(source.length);
      const stretch = source.length / repeats;
      const piece = stretch / order.length;
      for (let base = 0; base < source.length; base += stretch) {
        order.forEach((from, to) => {
          target.set(source.subarray(base + from * piece, base + (from + 1) * piece), base + to * piece);
        });
      }
      return target;
    },
  };
}
