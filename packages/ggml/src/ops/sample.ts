import { ensure, ensureInteger } from "../errors.ts";
import type { Extent, Feed, Graph, Input } from "../graph.ts";
import { Tensor } from "../tensor.ts";
import { atLeast, concatAll } from "./support.ts";

/**
 * Keeps the `topK` likeliest tokens; of those, the fewest whose tempered probability reaches `topP`; and only tokens at
 * least `minP` times as likely as the best. Ties at a cut are kept.
 */
export interface SampleSettings {
  /** Zero is greedy. */
  readonly temperature: number;
  /** Zero is off. */
  readonly topK: number;
  readonly topP: number;
  readonly minP: number;
  /** In [0, 1): the draw, which inverts the distribution in token order. */
  readonly uniform: number;
  /** How many of the likeliest tokens to report, up to 20. */
  readonly alternatives: number;
}

export interface Choice {
  readonly token: number;
  /** Before temperature and truncation. NaN if the row's logits were not finite. */
  readonly logprob: number;
}

const maxAlternatives = 20;
const resultWidth = 2 * (1 + maxAlternatives);
const settingsWidth = 6;
/** Below this, 1 / temperature overflows what it multiplies, and the draw is greedy anyway. */
const leastTemperature = 1e-6;

function encode({ temperature, topK, topP, minP, uniform, alternatives }: SampleSettings): number[] {
  ensure(temperature >= 0, () => `temperature is ${temperature}; it can't be negative`);
  for (const [name, value] of Object.entries({ topP, minP, uniform }))
    ensure(value >= 0 && value <= 1, () => `${name} is ${value}; it must be from 0 to 1`);
  ensureInteger("topK", topK, 0, Number.MAX_SAFE_INTEGER);
  ensureInteger("alternatives", alternatives, 0, maxAlternatives);
  const tempered = temperature < leastTemperature ? 0 : Math.min(temperature, 1e6);
  return [tempered, topK, topP, minP, Math.min(uniform, 1 - 2 ** -24), alternatives];
}

function spellDraw(logits: Tensor, sorted: Tensor, { temperature, topK, topP, minP, uniform }: SampleSettings): Tensor {
  const vocabulary = logits.shape[0];
  const last = (x: Tensor): Tensor => x.slice(0, vocabulary - 1, 1).dense();
  const tempered = sorted.softmax(1 / temperature);
  const inTopK = tempered.mul(atLeast(sorted, sorted.slice(0, Math.min(topK || vocabulary, vocabulary) - 1, 1)));
  const running = inTopK.cumulativeSum();
  const short = topP < 1 ? running.sub(last(running).scale(topP)).scale(-1).step() : running.fill(1);
  // The first token at which the running mass is not short of topP is the last one kept.
  const lastKept = short
    .slice(0, 0, vocabulary - 1)
    .sum()
    .cast("I32");
  const kept = atLeast(logits, sorted.reshape(1, vocabulary).getRows(lastKept))
    .mul(atLeast(logits, sorted.slice(0, Math.min(topK || vocabulary, vocabulary) - 1, 1)))
    .mul(atLeast(logits.softmax(1 / temperature), tempered.slice(0, 0, 1).scale(minP)));
  const mass = logits
    .softmax(1 / temperature)
    .mul(kept)
    .cumulativeSum();
  return mass
    .sub(last(mass).scale(uniform))
    .step()
    .scale(-1, 1)
    .slice(0, 0, vocabulary - 1)
    .sum();
}

function spellRow(logits: Tensor, given: SampleSettings): Tensor {
  const [temperature, , , , uniform] = encode(given) as [number, number, number, number, number];
  const vocabulary = logits.shape[0];
  const order = new Tensor(logits.graph, "I32", [vocabulary], { op: "rank", sources: [logits.dense()] });
  const sorted = logits.reshape(1, vocabulary).getRows(order).reshape(vocabulary);
  const likeliest = order.slice(0, 0, Math.min(maxAlternatives, vocabulary)).cast("F32");
  const choice = temperature ? spellDraw(logits, sorted, { ...given, temperature, uniform }) : likeliest.slice(0, 0, 1);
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

/** Picks a token from each row of logits, on the device. */
export class Sampler {
  /** F32 [n, rows], to be an output of the program and given to `read`. */
  readonly result: Tensor;
  /** F32 [1, rows] */
  readonly tokens: Tensor;
  readonly #settings: Input;

  /** With `spelledFor`, the sampler is built from stock operations, for those settings alone. */
  constructor(logits: Tensor, options: { extent?: Extent; spelledFor?: readonly SampleSettings[] | undefined } = {}) {
    const graph: Graph = logits.graph;
    const [vocabulary, rows] = logits.shape;
    logits.expect("logits", "F32", [vocabulary, rows]);
    ensureInteger("the vocabulary", vocabulary, 2, 2 ** 24);
    this.#settings = graph.input("F32", [settingsWidth, rows]);
    this.result = options.spelledFor
      ? concatAll(
          options.spelledFor.map((settings, row) => spellRow(logits.slice(1, row, 1), settings)),
          1,
        )
      : new Tensor(graph, "F32", [resultWidth, rows], {
          op: "sample",
          sources: [logits, this.#settings],
          params: [graph.extentIndex(options.extent, rows)],
        });
    this.tokens = this.result.slice(0, 0, 1);
  }

  /** Rows past the settings are greedy. */
  feed(settings: readonly SampleSettings[]): Feed {
    const rows = this.#settings.shape[1];
    ensure(settings.length <= rows, () => `${settings.length} settings are too many for ${rows} rows`);
    const words = new Float32Array(settingsWidth * rows);
    words.set(settings.flatMap(encode));
    return this.#settings.feed(words);
  }

  /** A row's choice, then its `alternatives` likeliest tokens. */
  static read(result: ArrayBuffer, row: number, alternatives: number): [Choice, ...Choice[]] {
    const words = new Float32Array(result, 4 * resultWidth * row, resultWidth);
    const at = (index: number): Choice => ({ token: words[2 * index]!, logprob: words[2 * index + 1]! });
    return [at(0), ...Array.from({ length: alternatives }, (_, index) => at(index + 1))];
  }
}
