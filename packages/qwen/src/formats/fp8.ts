// Block-scaled FP8, as Qwen publishes it: E4M3 values, and in `NAME_scale_inv` a factor for each block of a matrix.
import { dequantize } from "@luce/ggml";
import { ModelError } from "../errors.ts";
import { unsupported } from "./files.ts";
import type { Weight } from "./weights.ts";

/** ggml has no FP8 type, so FP8 bytes pass as this one until they are scaled. */
export const FP8_BYTES = "I8";

/** A sign, 4 bits of exponent with a bias of 7, and 3 of mantissa. All ones is NaN, and there is no infinity. */
const E4M3 = Float32Array.from({ length: 256 }, (_, byte) => {
  const [exponent, mantissa] = [(byte >> 3) & 15, byte & 7];
  const magnitude = exponent === 0 ? mantissa * 2 ** -9 : (8 + mantissa) * 2 ** (exponent - 10);
  return (byte & 127) === 127 ? Number.NaN : byte & 128 ? -magnitude : magnitude;
});

/** Rows, then columns, as `weight_block_size` in config.json. */
export type BlockSize = readonly [number, number];

function scaled(weight: Weight, scales: Weight, [blockRows, blockColumns]: BlockSize): Weight {
  const [columns = 1, rows = 1] = weight.shape;
  const [gridColumns = 1, gridRows = 1] = scales.shape;
  return {
    type: "F32",
    shape: weight.shape,
    async read() {
      const bytes = await weight.read();
      const factors = dequantize(scales.type, await scales.read());
      const values = new Float32Array(bytes.length);
      // The rows run on through all matrices of a stack, and each matrix has a grid of its own.
      for (let row = 0, at = 0; at < bytes.length; row++) {
        const gridRow = Math.floor(row / rows) * gridRows + Math.floor((row % rows) / blockRows);
        for (let block = 0; block < gridColumns; block++) {
          const factor = factors[gridRow * gridColumns + block]!;
          const end = row * columns + Math.min((block + 1) * blockColumns, columns);
          for (; at < end; at++) values[at] = E4M3[bytes[at]!]! * factor;
        }
      }
      return new Uint8Array(values.buffer);
    },
  };
}

/** Replaces each FP8 matrix and its scales with their product in F32. */
export function withFp8Scaled(
  path: string,
  stored: ReadonlyMap<string, Weight>,
  block: BlockSize | undefined,
): Map<string, Weight> {
  const weights = new Map(stored);
  for (const [name, weight] of stored) {
    if (weight.type !== FP8_BYTES) continue;
    const scales = stored.get(`${name}_scale_inv`);
    if (!block || !scales || scales.type === FP8_BYTES) throw unsupported(path, `FP8 without block scales (${name})`);
    const [columns = 1, rows = 1, ...stack] = weight.shape;
    const grid = [Math.ceil(columns / block[1]), Math.ceil(rows / block[0]), ...stack];
    if (`${scales.shape}` !== `${grid}`) {
      throw new ModelError(`${path}: ${name} has scales of the shape [${scales.shape}], but its blocks need [${grid}]`);
    }
    weights.set(name, scaled(weight, scales, block)).delete(`${name}_scale_inv`);
  }
  return weights;
}
