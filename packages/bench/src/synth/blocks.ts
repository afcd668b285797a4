import type { Random } from "../random.ts";

/** The deviation of the values in every weight matrix. */
export const WEIGHT_DEVIATION = 0.02;

/** A ggml weight type, seen as integer codes (any bits are valid ones) times one step per block. */
export interface BlockType {
  /** The number of the type in ggml. */
  id: number;
  values: number;
  bytes: number;
  /** The root mean square of codes made of random bits. */
  spread: number;
  /** The code of every value in a block that has all bits set. */
  allOnes: number;
  /** Codes that don't average zero; steps of both signs make up for it. */
  lopsided?: boolean;
  /** Turns the raw bits at `offset` into a block with this step. */
  setStep(data: Buffer, offset: number, step: number): void;
  /** What llama.cpp's quantiser uses for rows that are not a whole number of blocks. */
  fallback?: BlockType;
}

function halfBits(value: number): number {
  const magnitude = Math.abs(value);
  const exponent = Math.max(-14, Math.floor(Math.log2(magnitude)));
  // The implicit leading bit of a normal number carries into the exponent field, so subnormals need no special case.
  const bits = ((exponent + 14) << 10) + Math.round(magnitude * 2 ** (10 - exponent));
  return value < 0 ? bits | 0x8000 : bits;
}

function setHalf(data: Buffer, offset: number, value: number): void {
  data.writeUInt16LE(halfBits(value), offset);
}

const single = new Float32Array(1);
const singleBits = new Uint32Array(single.buffer);

export const BF16: BlockType = {
  id: 30,
  values: 32,
  bytes: 64,
  spread: 18_919,
  allOnes: -1,
  setStep(data, offset, step) {
    for (let at = offset; at < offset + 64; at += 2) {
      single[0] = data.readInt16LE(at) * step;
      data.writeUInt16LE((singleBits[0]! + 0x8000) >>> 16, at);
    }
  },
};

export const Q8_0: BlockType = {
  id: 8,
  values: 32,
  bytes: 34,
  spread: 73.5,
  allOnes: -1,
  setStep(data, offset, step) {
    // A quantiser never writes -128, and kernels that negate codes rely on that.
    for (let at = offset + 2; at < offset + 34; at++) if (data[at] === 0x80) data[at] = 0;
    setHalf(data, offset, step);
  },
};

const Q5_0: BlockType = { id: 6, values: 32, bytes: 22, spread: 9.25, allOnes: 15, lopsided: true, setStep: setHalf };

const IQ4_NL: BlockType = {
  id: 20,
  values: 32,
  bytes: 18,
  spread: 67.4,
  allOnes: 113,
  lopsided: true,
  setStep: setHalf,
};

export const IQ4_XS: BlockType = {
  id: 23,
  values: 256,
  bytes: 136,
  spread: 1250,
  allOnes: 31 * 113,
  setStep: setHalf,
  fallback: IQ4_NL,
};

export const Q4_K: BlockType = {
  id: 12,
  values: 256,
  bytes: 144,
  spread: 260,
  allOnes: 63 * 7.5,
  setStep(data, offset, step) {
    setHalf(data, offset, step);
    // The step of the minima centres the nibbles, 0 to 15, on zero.
    setHalf(data, offset + 2, 7.5 * step);
  },
  fallback: Q5_0,
};

export const Q6_K: BlockType = {
  id: 14,
  values: 256,
  bytes: 210,
  spread: 1333,
  allOnes: -31,
  setStep: (data, offset, step) => setHalf(data, offset + 208, step),
  fallback: Q8_0,
};

/** Blocks made from raw bits, whose values have this deviation. A negative one mirrors the values. */
export function scaledBlocks(type: BlockType, bits: Buffer, deviation: number): Buffer {
  const data = Buffer.from(bits);
  for (let block = 0; block * type.bytes < data.length; block++) {
    const sign = type.lopsided && block % 2 ? -1 : 1;
    type.setStep(data, block * type.bytes, (sign * deviation) / type.spread);
  }
  return data;
}

/** One block in which every value is the same. */
export function flatBlock(type: BlockType, value: number): Buffer {
  const data = Buffer.alloc(type.bytes, 0xff);
  type.setStep(data, 0, value / type.allOnes);
  return data;
}

/** A prime above the row count of any tensor, so no two rows of a tensor start at the same block. */
const POOL_BLOCKS = 400_009;

/** Random blocks that are handed out round and round, so a large model costs little more than its writing. */
export class BlockPool {
  readonly #data: Buffer;
  #cursor = 0;

  constructor(type: BlockType, bytesNeeded: number, random: Random, deviation = WEIGHT_DEVIATION) {
    this.#data = scaledBlocks(type, random.bytes(Math.min(bytesNeeded, POOL_BLOCKS * type.bytes)), deviation);
  }

  take(bytes: number): Buffer[] {
    const pieces: Buffer[] = [];
    for (let left = bytes; left > 0; ) {
      const piece = this.#data.subarray(this.#cursor, this.#cursor + left);
      this.#cursor = (this.#cursor + piece.length) % this.#data.length;
      left -= piece.length;
      pieces.push(piece);
    }
    return pieces;
  }
}
