/**
 * The unused numbers below `size`. The most recently freed come out first, and then the lowest never used, so a
 * pool is touched only as far as its busiest moment needs, and a CPU commits no memory for the rest.
 */
export class FreeList {
  readonly #noun: string;
  readonly #size: number;
  readonly #stack: number[];

  constructor(noun: string, size: number) {
    this.#noun = noun;
    this.#size = size;
    this.#stack = Array.from({ length: size }, (_, i) => size - 1 - i);
  }

  get length(): number {
    return this.#stack.length;
  }

  /** The caller has checked `length`. */
  take(): number {
    return this.#stack.pop()!;
  }

  /** They come out again in the order given, so that neighbours stay neighbours. */
  give(numbers: readonly number[]): void {
    for (let i = numbers.length - 1; i >= 0; i--) this.#stack.push(numbers[i]!);
  }

  /** Throws unless every number is in exactly one place: here, or in `held`. */
  audit(held: readonly number[]): void {
    const seen = new Uint8Array(this.#size);
    for (const number of [...this.#stack, ...held]) {
      if (seen[number] === undefined) throw new Error(`${this.#noun} ${number} is outside the pool of ${this.#size}`);
      if (seen[number]) throw new Error(`${this.#noun} ${number} is owned twice`);
      seen[number] = 1;
    }
    const lost = seen.indexOf(0);
    if (lost >= 0) throw new Error(`${this.#noun} ${lost} has leaked: it is neither free nor held`);
  }
}
