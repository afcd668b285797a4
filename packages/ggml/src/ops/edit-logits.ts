// Penalties, bias and masks, applied to logits on the device. `native/ops/edit-logits.h` reads the table.
import { ensure, ensureInteger } from "../errors.ts";
import type { Feed } from "../graph.ts";
import { Tensor } from "../tensor.ts";
import type { RowOptions } from "./sample.ts";
import { atLeast, concatAll } from "./support.ts";

export interface Penalties {
  /** Divides the positive logits of tokens in the prompt or the answer, and multiplies the others. 1 is off. */
  readonly repetition: number;
  /** Subtracted once from the logit of each token in the answer. */
  readonly presence: number;
  /** Subtracted once for each time that the token occurs in the answer. */
  readonly frequency: number;
}

/** An edit is one token's bias and penalties. Tokens of a sequence beyond this many distinct ones get none. */
const maxEdits = 32_768;
const headerWords = 7;
/** Flags beside a token id: it occurs in the prompt or the answer, and it occurs in the answer. */
const [repeated, answered] = [1 << 24, 1 << 25];
const tokenBits = repeated - 1;
/** What stock operations get in place of −∞, which they would turn into NaN. */
const lowest = -1e30;

/** One sequence's logit bias and penalties, by token. They grow with its answer. */
export class LogitEdits {
  readonly penalties: Penalties;
  /** @internal */
  largestToken = 0;
  /** Two words for each edit: the token with its flags, and the float that is added to its logit. */
  #words = new Int32Array(64);
  #shifts = new Float32Array(this.#words.buffer);
  #count = 0;
  readonly #offsets = new Map<number, number>();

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

  /** Counts a generated token towards the penalties. It rounds as the kernel does when that counts a row's last token. */
  count(token: number): void {
    const [presence, frequency] = [Math.fround(this.penalties.presence), Math.fround(this.penalties.frequency)];
    this.#edit(token, repeated | answered, (flags) => -Math.fround(frequency + (flags & answered ? 0 : presence)));
  }

  /** A copy that has also counted these tokens, such as drafts. It is for one step only: don't call `count` on it. */
  after(tokens: readonly number[]): LogitEdits {
    const later = new LogitEdits(this.penalties, new Map(), []);
    later.largestToken = this.largestToken;
    later.#words = this.#words.slice();
    later.#shifts = new Float32Array(later.#words.buffer);
    later.#count = this.#count;
    for (const token of tokens) if (this.#offsets.has(token)) later.#offsets.set(token, this.#offsets.get(token)!);
    for (const token of tokens) later.count(token);
    return later;
  }

  /** @internal */
  get words(): Int32Array {
    return this.#words.subarray(0, 2 * this.#count);
  }

  #edit(token: number, flags: number, shift: (earlierFlags: number) => number): void {
    ensureInteger("a token", token, 0, tokenBits);
    const offset = this.#offsets.get(token) ?? 2 * this.#count;
    if (offset === 2 * maxEdits) return;
    if (offset === this.#words.length) {
      this.#words = new Int32Array(this.#words.buffer.transfer(8 * offset));
      this.#shifts = new Float32Array(this.#words.buffer);
    }
    if (offset === 2 * this.#count) this.#count++;
    this.#offsets.set(token, offset);
    this.largestToken = Math.max(this.largestToken, token);
    this.#shifts[offset + 1]! += shift(this.#words[offset]!);
    this.#words[offset]! |= token | flags;
  }
}

export interface RowEdits {
  readonly edits?: LogitEdits | undefined;
  /** The row's last sampled token is still only on the device, so the kernel counts it in addition to `edits`. */
  readonly countsLast?: boolean | undefined;
  /** Token t may be drawn if bit t % 32 of word t / 32 is set. */
  readonly allowed?: Int32Array | undefined;
}

function unfusedRow(logits: Tensor, last: Tensor, { edits, countsLast, allowed }: RowEdits): Tensor {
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
  /** The edited logits. Unless the editor is unfused, they are the given tensor, changed in place. */
  readonly logits: Tensor;
  readonly #table: Tensor;

  /** `lastTokens` is F32 [1, rows]: the token that was last sampled for each row. */
  constructor(logits: Tensor, lastTokens: Tensor, options: RowOptions<RowEdits> = {}) {
    const { extent, unfusedFor = options.spelledFor } = options;
    const { graph } = logits;
    const [vocabulary, rows] = logits.shape;
    logits.expect("logits", "F32", [vocabulary, rows]);
    lastTokens.expect("the last tokens", "F32", [1, rows]);
    const rowWords = headerWords + 2 * Math.min(maxEdits, vocabulary) + Math.ceil(vocabulary / 32);
    this.#table = graph.input("I32", [rows * rowWords]);
    this.logits = logits;
    if (!unfusedFor) {
      const sources = [logits, this.#table, lastTokens.dense()];
      const params = [graph.extentIndex(extent, rows), graph.device.exact ? maxEdits : 0];
      new Tensor(graph, "F32", [1, rows], { op: "editLogits", sources, params, effect: true });
    } else if (unfusedFor.some(({ edits, allowed }) => edits || allowed)) {
      const row = (edits: RowEdits, index: number): Tensor =>
        unfusedRow(logits.slice(1, index, 1), lastTokens.slice(1, index, 1), edits);
      this.logits = concatAll(unfusedFor.map(row), 1);
    }
  }

  /** Rows beyond the given edits keep their logits. */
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
