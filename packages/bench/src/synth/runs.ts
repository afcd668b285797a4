// Weights with which a draft is right a chosen number of times. The words of the vocabulary are cut into runs. The
// model counts upward through them, and the draft knows only the rest of the anchor's run, so each step gives one run.
import { BenchError } from "../errors.ts";
import type { Random } from "../random.ts";
import type { Shape } from "./shapes.ts";
import { holdsSigns, writeSigns } from "./signs.ts";
import type { Matrix, Tensor } from "./tensors.ts";

export const BLOCK_ROWS = 8;
/** Tokens and runs have random codes of this many signs. */
export const CODE = 64;
/** Where the first `used` channels of the residual stream hold what. Only the draft writes to `guessedRun`. */
export const CHANNELS = { token: 0, run: CODE, flag: 2 * CODE, flags: 32, guessedRun: 3 * CODE, used: 4 * CODE };
/** Embeddings are so large that the random layers hardly change them. */
export const EMBEDDING_SIZE = 500;
/** A whole code then adds 32 to a logit. */
const OUTPUT_SIZE = 0.5;
const FIRST_WORD = 256;
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

export const maskToken = ({ firstSpecial }: Shape): number => firstSpecial + 26;

/** The chance of each draft, given those before it, with which a step gives this many tokens on average. */
function chanceFor(tokensPerStep: number): number {
  let [low, high] = [0, 1];
  while (high - low > 1e-9) {
    const chance = (low + high) / 2;
    if ((1 - chance ** BLOCK_ROWS) / (1 - chance) < tokensPerStep) low = chance;
    else high = chance;
  }
  return low;
}

export class Runs {
  readonly #shape: Shape;
  /** For each word, its place in its run. */
  readonly #places: Uint8Array;
  /** For each word, its own code, and the code of the run that it may be the first of. */
  readonly #codes: Int8Array;

  constructor(shape: Shape, tokensPerStep: number, random: Random) {
    const words = shape.firstSpecial - FIRST_WORD;
    this.#shape = shape;
    this.#places = new Uint8Array(words);
    this.#codes = new Int8Array(random.bytes(2 * CODE * words)).map((byte) => (byte < 0 ? -1 : 1));
    const chance = chanceFor(tokensPerStep);
    // Multiples of the golden ratio spread evenly, so even a short stretch of runs has nearly the mean length.
    for (let word = 1, run = 1; word < words; word++) {
      const place = this.#places[word - 1]! + 1;
      if (place < BLOCK_ROWS && (run * GOLDEN_RATIO) % 1 < chance ** place) this.#places[word] = place;
      else run++;
    }
  }

  /** A token that is no word goes on as some word does. */
  #wordOf(token: number): number {
    return (token - FIRST_WORD + this.#places.length) % this.#places.length;
  }

  placeOf(token: number): number {
    return this.#places[this.#wordOf(token)]!;
  }

  #code(token: number, of: "token" | "run"): Int8Array {
    const word = this.#wordOf(token);
    const first = CODE * (of === "token" ? 2 * word : 2 * (word - this.placeOf(token)) + 1);
    return this.#codes.subarray(first, first + CODE);
  }

  /** An embedding has its token's code, its run's, and a flag that only the mask has the other way. */
  #embed(signs: Int8Array, token: number): void {
    const isMask = token === maskToken(this.#shape);
    signs.fill(isMask ? -1 : 1, CHANNELS.flag, CHANNELS.flag + CHANNELS.flags);
    if (isMask) return;
    signs.set(this.#code(token, "token"), CHANNELS.token);
    signs.set(this.#code(token, "run"), CHANNELS.run);
  }

  /** A word's row of the LM head answers to the code of the word before it, and to a draft's guess of its run. */
  #answer(signs: Int8Array, token: number): void {
    if (token < FIRST_WORD || token >= this.#shape.firstSpecial) return;
    signs.set(this.#code(token - 1, "token"), CHANNELS.token);
    signs.set(this.#code(token, "run"), CHANNELS.guessedRun);
  }

  /** Makes the model count upward. */
  plant(tensors: readonly Tensor[]): void {
    const [embedding, output] = ["token_embd", "output"].map(
      (name) => tensors.find((tensor) => tensor.name === `${name}.weight`) as Matrix,
    ) as [Matrix, Matrix];
    if (!holdsSigns(embedding.type) || !holdsSigns(output.type)) {
      throw new BenchError("a draft can't be written for this mix's embedding; use Q4_K_M, Q8_0 or BF16");
    }
    const signs = new Int8Array(CHANNELS.used);
    embedding.deviation = EMBEDDING_SIZE;
    embedding.edit = (row, token) => {
      this.#embed(signs.fill(0), token);
      writeSigns(embedding.type, row, signs, EMBEDDING_SIZE);
    };
    output.edit = (row, token) => {
      this.#answer(signs.fill(0), token);
      writeSigns(output.type, row, signs, OUTPUT_SIZE);
    };
  }
}
