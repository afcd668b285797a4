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
    const bytes = this.bytes(4 * count);
    return Array.from({ length: count }, (_, i) => (bytes.readUInt32LE(4 * i) + 0.5) / 2 ** 32);
  }

  normal(count: number, mean: number, deviation: number): Float32Array {
    const angles = this.uniform(count);
    return Float32Array.from(
      this.uniform(count),
      (u, i) => mean + deviation * Math.sqrt(-2 * Math.log(u)) * Math.cos(2 * Math.PI * angles[i]!),
    );
  }
}
