import { createCipheriv, createHash } from "node:crypto";

/** A repeatable stream named by its labels. It is an AES keystream, which fills megabytes in milliseconds. */
export class Random {
  readonly #keystream: ReturnType<typeof createCipheriv>;

  constructor(...labels: (string | number)[]) {
    const key = createHash("sha256").update(JSON.stringify(labels)).digest();
    this.#keystream = createCipheriv("aes-256-ctr", key, Buffer.alloc(16));
  }

  bytes(count: number): Buffer {
    return this.#keystream.update(Buffer.alloc(count));
  }

  /** Uniform in (0, 1), both ends excluded. */
  uniform(count: number): number[] {
    return Array.from(this.#uniform(count));
  }

  normal(count: number, mean: number, deviation: number): Float32Array {
    const [angles, radii] = [this.#uniform(count), this.#uniform(count)];
    const values = new Float32Array(count);
    for (let i = 0; i < count; i++) {
      values[i] = mean + deviation * Math.sqrt(-2 * Math.log(radii[i]!)) * Math.cos(2 * Math.PI * angles[i]!);
    }
    return values;
  }

  /** Plain loops matter here: the routers of a large mixture take tens of millions of values. */
  #uniform(count: number): Float64Array {
    const bytes = this.bytes(4 * count);
    const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const values = new Float64Array(count);
    for (let i = 0; i < count; i++) values[i] = (words.getUint32(4 * i, true) + 0.5) / 2 ** 32;
    return values;
  }
}
