// A lazily read weight, and views of one that do their work when they are read.
import { dequantize, type TensorType } from "@luce/ggml";

export interface Weight {
  readonly type: TensorType;
  /** In ggml's order: the input dimension first. */
  readonly shape: readonly number[];
  /** Each call reads the bytes again; they are not cached. */
  read(): Promise<Uint8Array>;
}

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
 * Cuts the weight into `repeats` equal groups, each of `order.length` equal pieces.
 * In each group, piece i of the result is piece `order[i]` of the source.
 */
export function reordered(weight: Weight, order: readonly number[], repeats = 1): Weight {
  if (order.every((from, to) => from === to)) return weight;
  return {
    type: weight.type,
    shape: weight.shape,
    async read() {
      const source = await weight.read();
      const target = Buffer.allocUnsafeSlow(source.length);
      const group = source.length / repeats;
      const piece = group / order.length;
      for (let base = 0; base < source.length; base += group) {
        order.forEach((from, to) => {
          target.set(source.subarray(base + from * piece, base + (from + 1) * piece), base + to * piece);
        });
      }
      return target;
    },
  };
}
