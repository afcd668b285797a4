import { dequantize, quantize, type TensorType } from "../types.ts";
import type { Random } from "./random.ts";

export interface MatrixShape {
  readonly type: TensorType;
  /** The width of its product. */
  readonly height: number;
  /** Default: `true`. An embedding that doubles as the LM head is not. */
  readonly productOnly?: boolean | undefined;
}

/** Each row is one of a few distinct ones, so that every output of a large product has an exact, cheap reference. */
export interface Matrix extends MatrixShape {
  readonly bytes: Uint8Array;
  /** The distinct rows, dequantised. */
  readonly distinct: Float32Array;
  /** Which of them each row is. */
  readonly choices: Uint8Array;
}

export const distinctRows = 32;

export async function randomMatrix({ type, height }: MatrixShape, width: number, random: Random): Promise<Matrix> {
  const values = random.floats(width * distinctRows);
  // Each run of 16 has a size and an offset of its own, so that a scale read from the wrong place shows.
  for (let start = 0; start < values.length; start += 16) {
    const [size, offset] = [0.02 + 0.06 * random.next(), 0.02 * (random.next() - 0.5)];
    for (let at = start; at < Math.min(start + 16, values.length); at++) values[at] = values[at]! * size + offset;
  }
  const quantized = await quantize(type, values, width);
  const rowBytes = quantized.length / distinctRows;
  const first = random.order(distinctRows);
  const choices = Uint8Array.from({ length: height }, (_, row) => first[row] ?? random.below(distinctRows));
  const bytes = new Uint8Array(rowBytes * height);
  for (const [row, choice] of choices.entries())
    bytes.set(quantized.subarray(choice * rowBytes, (choice + 1) * rowBytes), row * rowBytes);
  return { type, height, bytes, distinct: dequantize(type, quantized), choices };
}

/** The whole product, from that of the distinct rows. */
export function expandProduct({ height, choices }: Matrix, few: Float32Array, residual?: Float32Array): Float32Array {
  const rows = few.length / distinctRows;
  const all = residual?.slice() ?? new Float32Array(height * rows);
  for (let row = 0; row < rows; row++)
    for (let index = 0; index < height; index++)
      all[row * height + index]! += few[row * distinctRows + choices[index]!]!;
  return all;
}
