// The names of a conversation's blobs. Each is a hash of all cache keys up to its end, so equal prefixes share blobs.
import { createHash } from "node:crypto";
import { PAGE_SIZE } from "../../runtime/sizing.ts";

/** The number of tokens that a blob of recurrent state comes after, or NaN for a page. */
export function lengthOfState(name: string): number {
  return Number.parseInt(/^state-(\d+)/.exec(name)?.[1] ?? "", 10);
}

export class BlobNames {
  readonly keys: Int32Array;
  /** The hash after each whole page, as far as it has been needed. */
  readonly #chain = [""];

  constructor(keys: Int32Array) {
    this.keys = keys;
  }

  #extend(pages: number, end: number): string {
    const added = this.keys.subarray(pages * PAGE_SIZE, end);
    return createHash("sha256").update(this.#chain[pages]!).update(added).digest("hex").slice(0, 32);
  }

  #hashUpTo(length: number): string {
    const pages = Math.floor(length / PAGE_SIZE);
    for (let known = this.#chain.length; known <= pages; known++)
      this.#chain.push(this.#extend(known - 1, known * PAGE_SIZE));
    return length % PAGE_SIZE ? this.#extend(pages, length) : this.#chain[pages]!;
  }

  /** Of page `index` in a prefix of `length` tokens, whose last page may be partly full. */
  page(index: number, length: number): string {
    return `page-${this.#hashUpTo(Math.min((index + 1) * PAGE_SIZE, length))}`;
  }

  state(layer: number, length: number): string {
    return `state-${length}-${layer}-${this.#hashUpTo(length)}`;
  }
}
