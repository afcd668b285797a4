import { blockBytes, byteSize, dequantize, quantize, type TensorType } from "../types.ts";
import type { Random } from "./random.ts";

export interface MatrixShape {
  readonly type: TensorType;
  /** Its rows, and so the width of a product by it. */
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

/**
 * ggml's quantisers for these types take seconds to start. Any bits make a valid block of them, but for its F16 scale, and
 * random bits reach more of the codebook too.
 */
const codebookTypes = /^IQ[123]_/;

/** The scale leads a block, except in IQ1_M, which has it in the top nibbles of its last four words. */
function setScale(type: TensorType, block: Uint8Array, bits: number): void {
  if (type !== "IQ1_M") block.set([bits & 255, bits >> 8]);
  else for (let i = 0; i < 4; i++) block[49 + 2 * i] = (block[49 + 2 * i]! & 15) | (((bits >> (4 * i)) & 15) << 4);
}

async function randomBlocks(type: TensorType, count: number, random: Random): Promise<Uint8Array> {
  const bytes = Uint8Array.from({ length: byteSize(type, [count]) }, () => random.below(256));
  const blocks = bytes.length / blockBytes(type);
  const setScales = async (scales: Float32Array): Promise<void> => {
    const halves = await quantize("F16", scales, blocks);
    for (let index = 0; index < blocks; index++)
      setScale(type, bytes.subarray(index * blockBytes(type)), halves[2 * index]! | (halves[2 * index + 1]! << 8));
  };
  await setScales(new Float32Array(blocks).fill(1));
  const size = Math.sqrt(dequantize(type, bytes).reduce((sum, value) => sum + value * value, 0) / count);
  await setScales(random.floats(blocks, 0.02 / size, 0.04 / size));
  return bytes;
}

function quantizedRows(type: TensorType, width: number, random: Random): Promise<Uint8Array> {
  const values = random.floats(width * distinctRows);
  // Each run of 16 has a size and an offset of its own, so that a scale read from the wrong place shows.
  for (let start = 0; start < values.length; start += 16) {
    const [size, offset] = [0.02 + 0.06 * random.next(), 0.02 * (random.next() - 0.5)];
    for (let at = start; at < Math.min(start + 16, values.length); at++) values[at] = values[at]! * size + offset;
  }
  return quantize(type, values, width);
}

export async function randomMatrix({ type, height }: MatrixShape, width: number, random: Random): Promise<Matrix> {
  const quantized = await (codebookTypes.test(type)
    ? randomBlocks(type, width * distinctRows, random)
    : quantizedRows(type, width, random));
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
