import type { Random } from "../random.ts";

/** The deviation of the values in every weight matrix. */
export const WEIGHT_DEVIATION = 0.02;

/** A ggml weight type, seen as integer codes (any bits are valid ones) times one scale per block. */
export interface BlockType {
  /** The number of the type in ggml. */
  id: number;
  values: number;
  bytes: number;
  /** The root mean square of codes made of random bits. */
  codeRms: number;
  /** The code of every value in a block that has all bits set, for the types in which outliers are planted. */
  allOnes?: number;
  /** Set if the codes don't average zero. Blocks then alternate the sign of their scale, so that the weights do. */
  biased?: boolean;
  /** Turns the raw bits at `offset` into a block with this scale. */
  setScale(data: Buffer, offset: number, scale: number): void;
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

export function setHalf(data: Buffer, offset: number, value: number): void {
  data.writeUInt16LE(halfBits(value), offset);
}

const single = new Float32Array(1);
const singleBits = new Uint32Array(single.buffer);

export const F32: BlockType = {
  id: 0,
  values: 32,
  bytes: 128,
  codeRms: 2 ** 31 / Math.sqrt(3),
  setScale(data, offset, scale) {
    for (let at = offset; at < offset + 128; at += 4) data.writeFloatLE(data.readInt32LE(at) * scale, at);
  },
};

export const F16: BlockType = {
  id: 1,
  values: 16,
  bytes: 32,
  codeRms: 18_919,
  setScale(data, offset, scale) {
    for (let at = offset; at < offset + 32; at += 2) setHalf(data, at, data.readInt16LE(at) * scale);
  },
};

export const BF16: BlockType = {
  id: 30,
  values: 32,
  bytes: 64,
  codeRms: 18_919,
  allOnes: -1,
  setScale(data, offset, scale) {
    for (let at = offset; at < offset + 64; at += 2) {
      single[0] = data.readInt16LE(at) * scale;
      data.writeUInt16LE((singleBits[0]! + 0x8000) >>> 16, at);
    }
  },
};

export const Q8_0: BlockType = {
  id: 8,
  values: 32,
  bytes: 34,
  codeRms: 73.5,
  allOnes: -1,
  setScale(data, offset, scale) {
    // A quantiser never writes -128, and kernels that negate codes rely on that.
    for (let at = offset + 2; at < offset + 34; at++) if (data[at] === 0x80) data[at] = 0;
    setHalf(data, offset, scale);
  },
};

const Q5_0: BlockType = { id: 6, values: 32, bytes: 22, codeRms: 9.25, allOnes: 15, biased: true, setScale: setHalf };

export const Q4_0: BlockType = { id: 2, values: 32, bytes: 18, codeRms: 4.64, biased: true, setScale: setHalf };

export const MXFP4: BlockType = {
  id: 39,
  values: 32,
  bytes: 17,
  codeRms: 5.85,
  // The scale is a power of two without a sign, so the deviation is only the nearest that it can give.
  setScale: (data, offset, scale) => data.writeUInt8(128 + Math.round(Math.log2(Math.abs(scale))), offset),
};

/** A type whose codes are indices into a table of magnitudes, with signs beside them. */
const lattice = (id: number, bytes: number, codeRms: number): BlockType => ({
  id,
  values: 256,
  bytes,
  codeRms,
  setScale: setHalf,
});

export const IQ2_XXS = lattice(16, 66, 53.4);
export const IQ2_XS = lattice(17, 74, 55.9);
export const IQ2_S = lattice(22, 82, 56.5);
export const IQ3_XXS = lattice(18, 98, 142);
export const IQ3_S = lattice(21, 110, 140);

export const IQ4_NL: BlockType = {
  id: 20,
  values: 32,
  bytes: 18,
  codeRms: 67.4,
  allOnes: 113,
  biased: true,
  setScale: setHalf,
};

export const IQ4_XS: BlockType = {
  id: 23,
  values: 256,
  bytes: 136,
  codeRms: 1250,
  allOnes: 31 * 113,
  setScale: setHalf,
  fallback: IQ4_NL,
};

/** Sets a scale, and after it the scale of the minima, which centres codes from 0 to `largestCode` on zero. */
function scaleWithMinima(position: number, largestCode: number): BlockType["setScale"] {
  return (data, offset, scale) => {
    setHalf(data, offset + position, scale);
    setHalf(data, offset + position + 2, (largestCode / 2) * scale);
  };
}

export const Q2_K: BlockType = { id: 10, values: 256, bytes: 84, codeRms: 13.9, setScale: scaleWithMinima(80, 3) };

export const Q3_K: BlockType = {
  id: 11,
  values: 256,
  bytes: 110,
  codeRms: 43.3,
  biased: true,
  setScale: (data, offset, scale) => setHalf(data, offset + 108, scale),
};

export const Q4_K: BlockType = {
  id: 12,
  values: 256,
  bytes: 144,
  codeRms: 260,
  allOnes: 63 * 7.5,
  setScale: scaleWithMinima(0, 15),
  fallback: Q5_0,
};

export const Q5_K: BlockType = { id: 13, values: 256, bytes: 176, codeRms: 527, setScale: scaleWithMinima(0, 31) };

export const Q6_K: BlockType = {
  id: 14,
  values: 256,
  bytes: 210,
  codeRms: 1333,
  allOnes: -31,
  setScale: (data, offset, scale) => setHalf(data, offset + 208, scale),
  fallback: Q8_0,
};

/** Blocks made from raw bits, whose values have this deviation. A negative one mirrors the values. */
export function scaledBlocks(type: BlockType, bits: Buffer, deviation: number): Buffer {
  const data = Buffer.from(bits);
  for (let block = 0; block * type.bytes < data.length; block++) {
    const sign = type.biased && block % 2 ? -1 : 1;
    type.setScale(data, block * type.bytes, (sign * deviation) / type.codeRms);
  }
  return data;
}

/** One block in which every value is the same. */
export function flatBlock(type: BlockType, value: number): Buffer {
  const data = Buffer.alloc(type.bytes, 0xff);
  type.setScale(data, 0, value / type.allOnes!);
  return data;
}

/** A prime above the row count of any tensor, so no two rows of a tensor start at the same block. */
const POOL_BLOCKS = 400_009;

/** Random blocks that are reused cyclically, so that making a large model costs little more than writing it. */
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
