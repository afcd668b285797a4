// The Prompt seam: what a prompt is besides its tokens, and how a segment gets its share of that.
import type { Embeddings } from "../runtime/segment.ts";

/** Embeddings that cost something to make. They are asked for only if the prefix cache lacks their rows. */
export interface DeferredEmbeddings {
  readonly start: number;
  readonly count: number;
  /** Gives [width, count]. It is called again after a preemption, and may give up once `isWanted` says no. */
  produce(isWanted: () => boolean): Promise<Float32Array>;
}

export interface Prompt {
  /** One for each row. Under embeddings they are placeholders. */
  readonly tokens: readonly number[];
  readonly embeddings?: readonly Embeddings[];
  readonly deferred?: readonly DeferredEmbeddings[];
  /**
   * Axis-major [3, tokens]: each row's RoPE position in time, height and width. The answer goes on from the largest.
   * Absent: a row's index, on all axes.
   */
  readonly ropePositions?: Int32Array;
  /** What the prefix cache compares, one for each row. Rows with other content need other keys. Absent: the tokens. */
  readonly cacheKeys?: Int32Array;
}

const AXES = 3;

/** Cuts a prompt, and the answer that follows it, into the rows of segments. */
export class PromptRows {
  readonly tokens: readonly number[];
  readonly cacheKeys: Int32Array;
  readonly #prompt: Prompt;
  readonly #width: number;
  /** An answer's RoPE position, less its KV index. */
  readonly #ropeShift: number;
  /** The deferred embeddings that have been produced, until a segment has taken their last row. */
  readonly #produced = new Map<DeferredEmbeddings, Embeddings>();

  /** `width` is the model's. */
  constructor(given: readonly number[] | Prompt, width: number) {
    const prompt = "tokens" in given ? given : { tokens: given };
    const { tokens, cacheKeys, ropePositions } = prompt;
    this.tokens = tokens;
    this.cacheKeys = cacheKeys ?? Int32Array.from(tokens);
    this.#prompt = prompt;
    this.#width = width;
    this.#ropeShift = ropePositions ? ropePositions.reduce((a, b) => Math.max(a, b)) + 1 - tokens.length : 0;
  }

  ropePositions(from: number, count: number): Int32Array | undefined {
    const { tokens, ropePositions } = this.#prompt;
    if (!ropePositions) return undefined;
    return Int32Array.from({ length: AXES * count }, (_, index) => {
      const [axis, row] = [Math.floor(index / count), from + (index % count)];
      return row < tokens.length ? ropePositions[axis * tokens.length + row]! : row + this.#ropeShift;
    });
  }

  get hasDeferred(): boolean {
    return this.#prompt.deferred !== undefined;
  }

  /** The first deferred embeddings that reach past `from` and are not at hand. */
  firstMissing(from: number): DeferredEmbeddings | undefined {
    return this.#prompt.deferred?.find((span) => span.start + span.count > from && !this.#produced.has(span));
  }

  provide(span: DeferredEmbeddings, rows: Float32Array): void {
    this.#produced.set(span, { start: span.start, rows });
  }

  /** The embeddings of a segment. Deferred ones that end in it or before it are let go. */
  takeEmbeddings(from: number, count: number): Embeddings[] | undefined {
    const width = this.#width;
    const all =
      this.#produced.size > 0
        ? [...(this.#prompt.embeddings ?? []), ...this.#produced.values()]
        : this.#prompt.embeddings;
    for (const span of this.#produced.keys()) if (span.start + span.count <= from + count) this.#produced.delete(span);
    return all?.flatMap(({ start, rows }) => {
      const [first, end] = [Math.max(from, start), Math.min(from + count, start + rows.length / width)];
      if (first >= end) return [];
      return { start: first - from, rows: rows.subarray(width * (first - start), width * (end - start)) };
    });
  }
}
