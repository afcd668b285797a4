// The Prompt seam: what a prompt is besides its tokens, and how a segment gets its share of that.
import type { Embeddings } from "../runtime/segment.ts";

export interface Prompt {
  /** One for each row. Under embeddings they are placeholders. */
  readonly tokens: readonly number[];
  readonly embeddings?: readonly Embeddings[];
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

  embeddings(from: number, count: number): Embeddings[] | undefined {
    const width = this.#width;
    return this.#prompt.embeddings?.flatMap(({ start, rows }) => {
      const [first, end] = [Math.max(from, start), Math.min(from + count, start + rows.length / width)];
      if (first >= end) return [];
      return { start: first - from, rows: rows.subarray(width * (first - start), width * (end - start)) };
    });
  }
}
