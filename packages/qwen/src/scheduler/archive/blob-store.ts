// Named pieces of conversations, kept within a size limit.

export interface BlobStore {
  names(): Iterable<string>;
  has(name: string): boolean;
  /** Gives nothing if the blob is gone or damaged. */
  get(name: string): Promise<Uint8Array | undefined>;
  /** Gives false if it could not be kept. */
  put(name: string, bytes: Uint8Array): Promise<boolean>;
  /** Makes a blob the last to be evicted. */
  touch(name: string): void;
}

/** Values with sizes in bytes, of which the least recently used leave when the limit is passed. */
export class Lru<Value extends { readonly byteLength: number }> {
  readonly #limit: number;
  readonly #values = new Map<string, Value>();
  #bytes = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  names(): Iterable<string> {
    return this.#values.keys();
  }

  get(name: string): Value | undefined {
    return this.#values.get(name);
  }

  delete(name: string): void {
    this.#bytes -= this.#values.get(name)?.byteLength ?? 0;
    this.#values.delete(name);
  }

  /** Gives the names that had to leave, which include this one if it is larger than the limit. */
  set(name: string, value: Value): string[] {
    this.delete(name);
    this.#values.set(name, value);
    this.#bytes += value.byteLength;
    const evicted: string[] = [];
    for (const oldest of this.#values.keys()) {
      if (this.#bytes <= this.#limit) break;
      this.delete(oldest);
      evicted.push(oldest);
    }
    return evicted;
  }
}

export function memoryStore(limit: number): BlobStore {
  const blobs = new Lru<Uint8Array>(limit);
  return {
    names: () => blobs.names(),
    has: (name) => blobs.get(name) !== undefined,
    get: async (name) => blobs.get(name),
    put: async (name, bytes) => !blobs.set(name, bytes).includes(name),
    touch(name): void {
      const bytes = blobs.get(name);
      if (bytes) blobs.set(name, bytes);
    },
  };
}
