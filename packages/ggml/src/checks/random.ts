import { hash } from "node:crypto";

/** A repeatable stream of numbers named by a label: a 32-bit counter, mixed by multiplications. */
export class Random {
  #state: number;

  constructor(label: string) {
    this.#state = hash("sha256", label, "buffer").readInt32LE();
  }

  /** In [0, 1). */
  next(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  below(limit: number): number {
    return Math.floor(this.next() * limit);
  }

  floats(count: number, least = -1, most = 1): Float32Array {
    const values = new Float32Array(count);
    for (let index = 0; index < count; index++) values[index] = least + (most - least) * this.next();
    return values;
  }

  /** 0 to count − 1, in any order. */
  order(count: number): number[] {
    const keys = this.floats(count);
    return [...keys.keys()].sort((a, b) => keys[a]! - keys[b]!);
  }
}
