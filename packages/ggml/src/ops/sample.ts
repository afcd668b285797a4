import { ensure, ensureInteger } from "../errors.ts";
import type { Extent, Feed, Input } from "../graph.ts";
import { Tensor } from "../tensor.ts";
import { atLeast, concatAll } from "./support.ts";

/**
 * Keeps the `topK` likeliest tokens; of those, the fewest whose probability, after temperature, reaches `topP`; and
 * only tokens at least `minP` times as likely as the best. Ties at a cut are kept.
 */
export interface SampleSettings {
  /** Zero is greedy. */
  readonly temperature: number;
  /** Zero is off. */
  readonly topK: number;
  readonly topP: number;
  readonly minP: number;
  /** A random number in [0, 1). The token is the one at which the cumulative probability, in id order, passes it. */
  readonly uniform: number;
  /** How many of the likeliest tokens to report, up to 20. */
  readonly alternatives: number;
  /** Makes this token the choice, in place of a draw, so that its log-probability is reported. */
  readonly token?: number | undefined;
}

export interface Choice {
  readonly token: number;
  /** Before temperature and truncation. NaN if the row's logits were not finite. */
  readonly logprob: number;
}

const maxAlternatives = 20;
const resultWidth = 2 * (1 + maxAlternatives);
const settingsWidth = 7;
const alternativesWord = 5;
/** Below this, 1 / temperature overflows what it multiplies, and the draw is greedy anyway. */
const minTemperature = 1e-6;

function encode(settings: SampleSettings, vocabulary: number): number[] {
  const { temperature, topK, topP, minP, uniform, alternatives, token } = settings;
  if (token !== undefined) ensureInteger("a given token", token, 0, vocabulary - 1);
  ensure(temperature >= 0, () => `temperature is ${temperature}; it can't be negative`);
  for (const [name, value] of Object.entries({ topP, minP, uniform }))
    ensure(value >= 0 && value <= 1, () => `${name} is ${value}; it must be from 0 to 1`);
  ensureInteger("topK", topK, 0, Number.MAX_SAFE_INTEGER);
  ensureInteger("alternatives", alternatives, 0, maxAlternatives);
  const tempered = temperature < minTemperature ? 0 : Math.min(temperature, 1e6);
  return [tempered, topK, topP, minP, Math.min(uniform, 1 - 2 ** -24), alternatives, token ?? -1];
}

function unfusedDraw(
  logits: Tensor,
  sorted: Tensor,
  { temperature, topK, topP, minP, uniform }: SampleSettings,
): Tensor {
  const vocabulary = logits.shape[0];
  const last = (x: Tensor): Tensor => x.slice(0, vocabulary - 1, 1).dense();
  const sumBeforeLast = (x: Tensor): Tensor => x.slice(0, 0, vocabulary - 1).sum();
  const probabilities = logits.softmax(1 / temperature);
  const tempered = sorted.softmax(1 / temperature);
  const topKCut = sorted.slice(0, Math.min(topK || vocabulary, vocabulary) - 1, 1);
  const running = tempered.mul(atLeast(sorted, topKCut)).cumulativeSum();
  const short = topP < 1 ? running.sub(last(running).scale(topP)).scale(-1).step() : running.fill(1);
  // The first token at which the running mass is not short of topP is the last one kept.
  const lastKept = sumBeforeLast(short).cast("I32");
  const kept = atLeast(logits, sorted.reshape(1, vocabulary).getRows(lastKept))
    .mul(atLeast(logits, topKCut))
    .mul(atLeast(probabilities, tempered.slice(0, 0, 1).scale(minP)));
  const mass = probabilities.mul(kept).cumulativeSum();
  const pastDraw = mass.sub(last(mass).scale(uniform)).step();
  return sumBeforeLast(pastDraw.scale(-1, 1));
}

function unfusedRow(logits: Tensor, given: SampleSettings): Tensor {
  const vocabulary = logits.shape[0];
  const [temperature, , , , uniform] = encode(given, vocabulary) as [number, number, number, number, number];
  const order = new Tensor(logits.graph, "I32", [vocabulary], { op: "rank", sources: [logits.dense()] });
  const sorted = logits.reshape(1, vocabulary).getRows(order).reshape(vocabulary);
  const likeliest = order.slice(0, 0, Math.min(maxAlternatives, vocabulary)).cast("F32");
  const drawn = temperature
    ? unfusedDraw(logits, sorted, { ...given, temperature, uniform })
    : likeliest.slice(0, 0, 1);
  const choice = given.token === undefined ? drawn : logits.graph.constant(Float32Array.of(given.token));
  const tokens = choice.concat(likeliest, 0);
  // log softmax, taken where it can't underflow: at the peak.
  const logTotal = sorted.slice(0, 0, 1).sub(sorted.softmax().slice(0, 0, 1).log());
  const logprobs = logits.reshape(1, vocabulary).getRows(tokens.cast("I32")).sub(logTotal);
  const pairs = tokens
    .reshape(1, tokens.shape[0])
    .concat(logprobs, 0)
    .reshape(2 * tokens.shape[0]);
  return pairs.derive("pad", [resultWidth], [], [resultWidth - pairs.shape[0]]);
}

/** The options of an operation that takes settings of its own for each row. */
export interface RowOptions<Row> {
  extent?: Extent;
  /** Builds the operation from stock ggml operations, for these rows' settings alone. */
  unfusedFor?: readonly Row[] | undefined;
  /** @deprecated Use `unfusedFor`. */
  spelledFor?: readonly Row[] | undefined;
}

/** Picks a token from each row of logits, on the device. */
export class Sampler {
  /** F32 [n, rows], to be an output of the program and given to `read`. */
  readonly result: Tensor;
  /** F32 [1, rows] */
  readonly tokens: Tensor;
  readonly #settings: Input;
  readonly #vocabulary: number;
  /** The alternatives that the graph itself reads, in every row. */
  #leastAlternatives = 0;

  constructor(logits: Tensor, options: RowOptions<SampleSettings> = {}) {
    const { extent, unfusedFor = options.spelledFor } = options;
    const { graph } = logits;
    const [vocabulary, rows] = logits.shape;
    logits.expect("logits", "F32", [vocabulary, rows]);
    ensureInteger("the vocabulary", vocabulary, 2, 2 ** 24);
    this.#vocabulary = vocabulary;
    this.#settings = graph.input("F32", [settingsWidth, rows]);
    const unfused = unfusedFor?.map((settings, row) => unfusedRow(logits.slice(1, row, 1), settings));
    this.result = unfused
      ? concatAll(unfused, 1)
      : new Tensor(graph, "F32", [resultWidth, rows], {
          op: "sample",
          sources: [logits, this.#settings],
          params: [graph.extentIndex(extent, rows)],
        });
    this.tokens = this.result.slice(0, 0, 1);
  }

  /** Each row's `count` likeliest tokens and their log-probabilities, as F32 [count, rows]. Every token is a valid one. */
  likeliest(count: number): { tokens: Tensor; logprobs: Tensor } {
    ensureInteger("the number of likeliest tokens", count, 1, Math.min(maxAlternatives, this.#vocabulary));
    this.#leastAlternatives = Math.max(this.#leastAlternatives, count);
    const rows = this.result.shape[1];
    const pairs = this.result.heads(2).slice(1, 1, count);
    return { tokens: pairs.slice(0, 0, 1).reshape(count, rows), logprobs: pairs.slice(0, 1, 1).reshape(count, rows) };
  }

  /** Rows beyond the given settings are sampled greedily. */
  feed(settings: readonly SampleSettings[]): Feed {
    const rows = this.#settings.shape[1];
    ensure(settings.length <= rows, () => `${settings.length} settings are too many for ${rows} rows`);
    const words = new Float32Array(settingsWidth * rows);
    for (let row = settings.length; row < rows; row++) words[settingsWidth * (row + 1) - 1] = -1;
    words.set(settings.flatMap((row) => encode(row, this.#vocabulary)));
    for (let at = alternativesWord; at < words.length; at += settingsWidth)
      words[at] = Math.max(words[at]!, this.#leastAlternatives);
    return this.#settings.feed(words);
  }

  /** A row's choice, then its `alternatives` likeliest tokens. */
  static read(result: ArrayBuffer, row: number, alternatives: number): [Choice, ...Choice[]] {
    const words = new Float32Array(result, 4 * resultWidth * row, resultWidth);
    const at = (index: number): Choice => ({ token: words[2 * index]!, logprob: words[2 * index + 1]! });
    return [at(0), ...Array.from({ length: alternatives }, (_, index) => at(index + 1))];
  }
}
