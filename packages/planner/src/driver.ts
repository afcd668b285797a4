import type { Engine, Slice } from "./types.ts";

/** A sequence of random tokens, drawn as they are needed. `tokens` is what the engine has computed of it. */
export interface Subject {
  readonly id: number;
  tokens: number[];
}

/** Computes more tokens of a subject: a number of random ones, or the given ones. */
export interface Move {
  readonly subject: Subject;
  readonly tokens: number | readonly number[];
  /** Whether to ask for the logits after them, and keep them for comparison. */
  readonly observe?: boolean;
}

export interface Observation {
  readonly history: readonly number[];
  readonly logits: Float32Array;
}

/** Drives an engine along one route, and records the logits that it gives. */
export class Trial {
  readonly observations: Observation[] = [];
  readonly #engine: Engine;
  readonly #vocabulary: number;
  readonly #live = new Set<Subject>();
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

  subject(): Subject {
    return { id: this.#nextId++, tokens: [] };
  }

  async step(...moves: Move[]): Promise<void> {
    const slices = moves.map(({ subject, tokens, observe = false }): Slice => {
      const added = typeof tokens === "number" ? this.#draw(tokens) : tokens;
      const from = subject.tokens.length;
      subject.tokens = [...subject.tokens, ...added];
      this.#live.add(subject);
      return { id: subject.id, from, tokens: added, wantLogits: observe };
    });
    const results = await this.#engine.run(slices);
    for (const { subject, observe } of moves) {
      if (!observe) continue;
      const logits = results.get(subject.id);
      const where = `for sequence ${subject.id} after ${subject.tokens.length} tokens`;
      if (!logits || logits.length < this.#vocabulary) {
        throw new Error(`the engine gave ${logits?.length ?? "no"} logits ${where}; expected ${this.#vocabulary}`);
      }
      if (!logits.every(Number.isFinite)) throw new Error(`the logits ${where} are not all finite`);
      // Copied, because an engine may use its buffer again in the next step.
      this.observations.push({ history: subject.tokens, logits: logits.slice() });
    }
  }

  release(subject: Subject): void {
    this.#engine.release(subject.id);
    this.#live.delete(subject);
    subject.tokens = [];
  }

  releaseAll(): void {
    for (const subject of this.#live) this.release(subject);
  }

  #draw(count: number): number[] {
    return Array.from({ length: count }, () => this.between(0, this.#vocabulary - 1));
  }
}
