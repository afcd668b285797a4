import type { Engine, Slice } from "./types.ts";

/** A sequence of random tokens, drawn as they are needed. `tokens` is what the engine has computed of it. */
export interface TestSequence {
  readonly id: number;
  tokens: number[];
}

/** A sequence's rows in one step: a number of random tokens, or the given ones. */
export interface Segment {
  readonly sequence: TestSequence;
  readonly tokens: number | readonly number[];
  /** Whether to ask for the logits after them, and keep them for comparison. */
  readonly observe?: boolean;
}

export interface Observation {
  readonly history: readonly number[];
  readonly logits: Float32Array;
}

/** Drives an engine through one scenario, and records the logits that it gives. */
export class Driver {
  readonly observations: Observation[] = [];
  readonly #engine: Engine;
  readonly #vocabulary: number;
  readonly #live = new Set<TestSequence>();
  #random: number;
  #nextId = 1;

  constructor(engine: Engine, vocabulary: number, seed: number) {
    this.#engine = engine;
    this.#vocabulary = vocabulary;
    this.#random = seed;
  }

  /** A whole number from `low` to `high`, from the high bits of a linear congruential generator. */
  between(low: number, high: number): number {
    this.#random = (Math.imul(this.#random, 1664525) + 1013904223) >>> 0;
    return low + Math.floor((this.#random / 2 ** 32) * (high - low + 1));
  }

  newSequence(): TestSequence {
    return { id: this.#nextId++, tokens: [] };
  }

  async step(...segments: Segment[]): Promise<void> {
    const slices = segments.map(({ sequence, tokens, observe = false }): Slice => {
      const added = typeof tokens === "number" ? this.#draw(tokens) : tokens;
      const from = sequence.tokens.length;
      sequence.tokens = [...sequence.tokens, ...added];
      this.#live.add(sequence);
      return { id: sequence.id, from, tokens: added, wantLogits: observe };
    });
    const results = await this.#engine.run(slices);
    for (const { sequence, observe } of segments) {
      if (!observe) continue;
      const logits = results.get(sequence.id);
      const where = `for sequence ${sequence.id} after ${sequence.tokens.length} tokens`;
      if (!logits || logits.length < this.#vocabulary) {
        throw new Error(`the engine gave ${logits?.length ?? "no"} logits ${where}; expected ${this.#vocabulary}`);
      }
      if (!logits.every(Number.isFinite)) throw new Error(`the logits ${where} are not all finite`);
      // Copied, because an engine may use its buffer again in the next step.
      this.observations.push({ history: sequence.tokens, logits: logits.slice() });
    }
  }

  release(sequence: TestSequence): void {
    this.#engine.release(sequence.id);
    this.#live.delete(sequence);
    sequence.tokens = [];
  }

  releaseAll(): void {
    for (const sequence of this.#live) this.release(sequence);
  }

  #draw(count: number): number[] {
    return Array.from({ length: count }, () => this.between(0, this.#vocabulary - 1));
  }
}
