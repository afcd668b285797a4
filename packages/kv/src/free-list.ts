/**
 * The unused ones of `size` numbers from `first`. The most recently freed come out first, and then the lowest never
 * used, so a pool is touched only as far as its busiest moment needs, and a CPU commits no memory for the rest.
 */
export class FreeList {
  readonly size: number;
  readonly #noun: string;
  readonly #first: number;
  readonly #stack: number[];

  constructor(noun: string, size: number, first = 0) {
    this.size = size;
    this.#noun = noun;
    this.#first = first;
    this.#stack = Array.from({ length: size }, (_, i) => first + size - 1 - i);
  }

  get length(): number {
    return this.#stack.length;
  }

  covers(number: number): boolean {
    return number >= this.#first && number < this.#first + this.size;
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
    const seen = new Uint8Array(this.size);
    for (const number of [...this.#stack, ...held]) {
      if (!this.covers(number)) throw new Error(`${this.#noun} ${number} is outside the pool of ${this.size}`);
      if (seen[number - this.#first]) throw new Error(`${this.#noun} ${number} is owned twice`);
      seen[number - this.#first] = 1;
    }
    const lost = seen.indexOf(0);
    if (lost >= 0) throw new Error(`${this.#noun} ${this.#first + lost} has leaked: it is neither free nor held`);
  }
}
