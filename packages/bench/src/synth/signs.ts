// Blocks with chosen values: each is a magnitude, its negative, or zero.
import { BF16, type BlockType, Q4_0, Q4_K, Q6_K, Q8_0, setHalf } from "./blocks.ts";

/** Fills `block` from one block's worth of −1, 0 and 1. */
type Encoder = (block: Buffer, signs: Int8Array, magnitude: number) => void;

const ENCODERS = new Map<BlockType, Encoder>([
  [
    BF16,
    (block, signs, magnitude) => {
      for (let at = 0; at < 32; at++) block.writeInt16LE(signs[at]!, 2 * at);
      BF16.setScale(block, 0, magnitude);
    },
  ],
  [
    Q8_0,
    (block, signs, magnitude) => {
      setHalf(block, 0, magnitude);
      block.set(signs, 2);
    },
  ],
  [
    Q4_0,
    (block, signs, magnitude) => {
      setHalf(block, 0, magnitude);
      for (let at = 0; at < 16; at++) block[2 + at] = (8 + signs[at]!) | ((8 + signs[at + 16]!) << 4);
    },
  ],
  [
    Q4_K,
    (block, signs, magnitude) => {
      // Every scale and every minimum is 1, so a value is its code less 1.
      for (const at of [0, 2]) setHalf(block, at, magnitude);
      block.fill(1, 4, 12).fill(0x11, 12, 16);
      for (let at = 0; at < 128; at++) {
        const low = 64 * (at >> 5) + (at & 31);
        block[16 + at] = (1 + signs[low]!) | ((1 + signs[low + 32]!) << 4);
      }
    },
  ],
  [
    Q6_K,
    (block, signs, magnitude) => {
      block.fill(0, 0, 192).fill(1, 192, 208);
      setHalf(block, 208, magnitude);
      for (let at = 0; at < 256; at++) {
        const code = 32 + signs[at]!;
        block[64 * (at >> 7) + (at & 63)]! |= (code & 15) << (4 * ((at >> 6) & 1));
        block[128 + 32 * (at >> 7) + (at & 31)]! |= (code >> 4) << (2 * ((at >> 5) & 3));
      }
    },
  ],
]);

export function holdsSigns(type: BlockType): boolean {
  return ENCODERS.has(type);
}

/** Overwrites the start of a row with `magnitude` times the signs, which must be whole blocks. */
export function writeSigns(type: BlockType, row: Buffer, signs: Int8Array, magnitude: number): void {
  const { values, bytes } = type;
  for (let block = 0; block * values < signs.length; block++) {
    const own = signs.subarray(block * values, (block + 1) * values);
    ENCODERS.get(type)!(row.subarray(block * bytes, (block + 1) * bytes), own, magnitude);
  }
}
