/**
 * The free ids among `size` ids from `first`. The most recently freed are taken first, then the lowest never used, so a
 * pool is touched only up to its peak use, and the host commits no memory for the rest.
 */
export class FreeList {
  readonly size: number;
  readonly #label: string;
  readonly #first: number;
  readonly #stack: number[];

  constructor(label: string, size: number, first = 0) {
    this.size = size;
    this.#label = label;
    this.#first = first;
    this.#stack = Array.from({ length: size }, (_, i) => first + size - 1 - i);
  }

  get length(): number {
    return this.#stack.length;
  }

  contains(number: number): boolean {
    return number >= this.#first && number < this.#first + this.size;
  }

  /** The caller must check that `length` is above zero. */
  take(): number {
    return this.#stack.pop()!;
  }

  /** Frees ids. They are taken again in the order given, so that adjacent pages stay adjacent. */
  give(numbers: readonly number[]): void {
    for (let i = numbers.length - 1; i >= 0; i--) this.#stack.push(numbers[i]!);
  }

  /** Throws unless every number is in exactly one place: here, or in `held`. */
  audit(held: readonly number[]): void {
    const seen = new Uint8Array(this.size);
    for (const number of [...this.#stack, ...held]) {
      if (!this.contains(number)) throw new Error(`${this.#label} ${number} is outside the pool of ${this.size}`);
      if (seen[number - this.#first]) throw new Error(`${this.#label} ${number} is owned twice`);
      seen[number - this.#first] = 1;
    }
    const lost = seen.indexOf(0);
    if (lost >= 0) throw new Error(`${this.#label} ${this.#first + lost} has leaked: it is neither free nor held`);
  }
}
