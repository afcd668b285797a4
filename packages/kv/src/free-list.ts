/** The numbers of pages or of slots that can be handed out. */
export interface Ids {
  /** The most that can be in use at once. */
  readonly size: number;
  /** How many can be taken now. */
  readonly length: number;
  contains(id: number): boolean;
  /** The caller must check that `length` is above zero. It gets `preferred` if that is free. */
  take(preferred?: number): number;
  give(ids: readonly number[]): void;
  /** Throws unless exactly these are in use, each once. */
  audit(held: readonly number[]): void;
}

/**
 * The free ids among `size` ids from `first`. The most recently freed are taken first, then the lowest never used, so a
 * pool is touched only up to its peak use, and the host commits no memory for the rest.
 */
export class FreeList implements Ids {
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

  take(preferred?: number): number {
    // An index of −1 takes the last.
    return this.#stack.splice(preferred === undefined ? -1 : this.#stack.lastIndexOf(preferred), 1)[0]!;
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
