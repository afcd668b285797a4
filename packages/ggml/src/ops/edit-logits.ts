// Penalties, bias and masks, applied to logits on the device. `native/ops/edit-logits.h` reads the table.
import { ensure, ensureInteger } from "../errors.ts";
import type { Extent, Feed } from "../graph.ts";
import { Tensor } from "../tensor.ts";
import { atLeast, concatAll } from "./support.ts";

export interface Penalties {
  /** Divides the positive logits of tokens in the prompt or the answer, and multiplies the others. 1 is off. */
  readonly repetition: number;
  /** Taken off the logit of a token in the answer, once. */
  readonly presence: number;
  /** Taken off for each time that it is there. */
  readonly frequency: number;
}

/** Distinct tokens of one sequence that can have an edit. Further ones have none. */
const maxEdits = 32_768;
const headerWords = 7;
const [repeated, answered] = [1 << 24, 1 << 25];
const tokenBits = repeated - 1;
/** What stock operations get in place of −∞, which they would turn into NaN. */
const lowest = -1e30;

/** The edits of one sequence, which grow with its answer. */
export class LogitEdits {
  readonly penalties: Penalties;
  /** @internal */
  largestToken = 0;
  /** Two for each edit: the token with its flags, and the bits of its shift. */
  #words = new Int32Array(64);
  #shifts = new Float32Array(this.#words.buffer);
  #count = 0;
  readonly #places = new Map<number, number>();

  constructor(penalties: Penalties, bias: ReadonlyMap<number, number>, prompt: Iterable<number>) {
    const { repetition, presence, frequency } = penalties;
    ensure(
      repetition > 0 && [repetition, presence, frequency].every(Number.isFinite),
      () => `penalties must be finite, and repetition above 0, not ${JSON.stringify(penalties)}`,
    );
    this.penalties = penalties;
    for (const [token, shift] of bias) {
      ensure(shift < Number.POSITIVE_INFINITY, () => `the bias of token ${token} is ${shift}`);
      this.#edit(token, 0, () => shift);
    }
    if (repetition !== 1) for (const token of prompt) this.#edit(token, repeated, () => 0);
  }

  /** Notes a token of the answer. */
  count(token: number): void {
    const { presence, frequency } = this.penalties;
    this.#edit(token, repeated | answered, (flags) => -frequency - (flags & answered ? 0 : presence));
  }

  /** The edits as they would be after these further tokens of the answer. It is for one draw: count nothing more in it. */
  after(tokens: readonly number[]): LogitEdits {
    const later = new LogitEdits(this.penalties, new Map(), []);
    later.largestToken = this.largestToken;
    later.#words = this.#words.slice();
    later.#shifts = new Float32Array(later.#words.buffer);
    later.#count = this.#count;
    for (const token of tokens) if (this.#places.has(token)) later.#places.set(token, this.#places.get(token)!);
    for (const token of tokens) later.count(token);
    return later;
  }

  /** @internal */
  get words(): Int32Array {
    return this.#words.subarray(0, 2 * this.#count);
  }

  #edit(token: number, flags: number, shift: (earlierFlags: number) => number): void {
    ensureInteger("a token", token, 0, tokenBits);
    const place = this.#places.get(token) ?? 2 * this.#count;
    if (place === 2 * maxEdits) return;
    if (place === this.#words.length) {
      this.#words = new Int32Array(this.#words.buffer.transfer(8 * place));
      this.#shifts = new Float32Array(this.#words.buffer);
    }
    if (place === 2 * this.#count) this.#count++;
    this.#places.set(token, place);
    this.largestToken = Math.max(this.largestToken, token);
    this.#shifts[place + 1]! += shift(this.#words[place]!);
    this.#words[place]! |= token | flags;
  }
}

export interface RowEdits {
  readonly edits?: LogitEdits | undefined;
  /** The row's last token is of the answer, and `edits` has not counted it yet. */
  readonly countsLast?: boolean | undefined;
  /** Token t may be drawn if bit t % 32 of word t / 32 is set. */
  readonly allowed?: Int32Array | undefined;
}

function spellRow(logits: Tensor, last: Tensor, { edits, countsLast, allowed }: RowEdits): Tensor {
  const { graph, shape } = logits;
  const dense = (of: (token: number) => number): Tensor =>
    graph.constant(Float32Array.from({ length: shape[0] }, (_, token) => of(token)));
  let result = logits;
  if (edits) {
    const { repetition, presence, frequency } = edits.penalties;
    const { words } = edits;
    const values = new Float32Array(words.buffer);
    const [flags, shifts] = [new Int32Array(shape[0]), new Float32Array(shape[0])];
    for (let at = 0; at < words.length; at += 2) {
      flags[words[at]! & tokenBits] = words[at]!;
      shifts[words[at]! & tokenBits] = Math.max(values[at + 1]!, lowest);
    }
    const tokens = dense((token) => token);
    const isLast = atLeast(tokens, last)
      .mul(atLeast(tokens.scale(-1), last.scale(-1)))
      .scale(Number(countsLast ?? false));
    const isRepeated = isLast.add(dense((token) => flags[token]! & repeated)).step();
    const factorLessOne = logits.step().scale(1 / repetition - repetition, repetition - 1);
    result = logits
      .mul(factorLessOne.mul(isRepeated).scale(1, 1))
      .add(graph.constant(shifts))
      .sub(isLast.mul(dense((token) => frequency + (flags[token]! & answered ? 0 : presence))));
  }
  return allowed ? result.add(dense((token) => ((allowed[token >> 5]! >>> token) & 1 ? 0 : lowest))) : result;
}

/** Applies each row's penalties and bias, then its mask. */
export class LogitEditor {
  /** The edited logits. Unless the editor is spelled, they are the given tensor, changed in place. */
  readonly logits: Tensor;
  readonly #table: Tensor;

  /**
   * `lastTokens` is F32 [1, rows]: the token that each row last drew. With `spelledFor`, the editor is built from
   * stock operations, for those edits alone.
   */
  constructor(
    logits: Tensor,
    lastTokens: Tensor,
    options: { extent?: Extent; spelledFor?: readonly RowEdits[] | undefined } = {},
  ) {
    const { graph } = logits;
    const [vocabulary, rows] = logits.shape;
    logits.expect("logits", "F32", [vocabulary, rows]);
    lastTokens.expect("the last tokens", "F32", [1, rows]);
    const rowWords = headerWords + 2 * Math.min(maxEdits, vocabulary) + Math.ceil(vocabulary / 32);
    this.#table = graph.input("I32", [rows * rowWords]);
    this.logits = logits;
    if (!options.spelledFor) {
      const sources = [logits, this.#table, lastTokens.dense()];
      const params = [graph.extentIndex(options.extent, rows)];
      new Tensor(graph, "F32", [1, rows], { op: "editLogits", sources, params, effect: true });
    } else if (options.spelledFor.some(({ edits, allowed }) => edits || allowed)) {
      const row = (edits: RowEdits, index: number): Tensor =>
        spellRow(logits.slice(1, index, 1), lastTokens.slice(1, index, 1), edits);
      this.logits = concatAll(options.spelledFor.map(row), 1);
    }
  }

  /** Rows past the edits stay as they are. */
  feed(rows: readonly RowEdits[]): Feed {
    const [vocabulary, limit] = this.logits.shape;
    const maskWords = Math.ceil(vocabulary / 32);
    ensure(rows.length <= limit, () => `${rows.length} rows of edits are too many for ${limit} rows`);
    let end = headerWords * limit;
    const table = new Int32Array(
      rows.reduce((words, { edits, allowed }) => words + (edits?.words.length ?? 0) + (allowed ? maskWords : 0), end),
    );
    const append = (words: Int32Array): number => {
      table.set(words, end);
      end += words.length;
      return end - words.length;
    };
    for (const [row, { edits, countsLast = false, allowed }] of rows.entries()) {
      const at = headerWords * row;
      if (allowed) {
        ensure(allowed.length === maskWords, () => `a mask has ${allowed.length} words, not ${maskWords}`);
        table[at + 2] = append(allowed);
      }
      if (!edits) continue;
      const { repetition, presence, frequency } = edits.penalties;
      ensureInteger("an edited token", edits.largestToken, 0, vocabulary - 1);
      table.set([append(edits.words), edits.words.length / 2, table[at + 2]!, Number(countsLast)], at);
      new Float32Array(table.buffer).set([repetition, presence, frequency], at + 4);
    }
    return { data: [[this.#table, table]], counts: [] };
  }
}
