// Drafts from the request's own text: what followed the last time that its latest tokens stood there.
import { Acceptance } from "./acceptance.ts";
import type { Drafter, DraftRequest, DraftSubject } from "./drafter.ts";

/** A guess needs this many matching tokens. */
const KEY_TOKENS = 3;
/** A match of this length is rarely chance, so its acceptance is counted apart from that of shorter ones. */
const LONG_MATCH = 8;

/** For the hash of an n-gram: the position after its latest occurrence. */
type NgramEnds = Map<number, number>;

interface Guess {
  readonly tokens: readonly number[];
  /** For each token, the chance that it is right if those before it are. */
  readonly chances: readonly number[];
}

/** An index of one sequence's n-grams. It scores its guess at every token, drafted or not, at no cost to the device. */
export class LookUp {
  readonly #promptLength: number;
  /** The n-grams that end before the prompt's last token, and the later ones. */
  readonly #promptEnds: NgramEnds;
  readonly #laterEnds: NgramEnds = new Map();
  readonly #acceptance = { short: new Acceptance(0.4), long: new Acceptance(0.85) };
  #seen = 0;
  /** The `#matched` tokens before position `#source` equal the last tokens of the text. */
  #source = 0;
  #matched = 0;

  /** Sequences with the same prompt can share `promptEnds`. The first guess of any of them fills it. */
  constructor(promptLength: number, promptEnds: NgramEnds = new Map()) {
    this.#promptLength = promptLength;
    this.#promptEnds = promptEnds;
    if (promptEnds.size > 0) this.#seen = promptLength - 1;
  }

  #acceptanceAt(matched: number): Acceptance {
    return this.#acceptance[matched < LONG_MATCH ? "short" : "long"];
  }

  #follow(tokens: readonly number[]): void {
    const end = ++this.#seen;
    if (this.#matched > 0) {
      const right = tokens[this.#source++] === tokens[end - 1];
      this.#acceptanceAt(this.#matched).record(Number(right), 1);
      this.#matched = right ? this.#matched + 1 : 0;
    }
    if (end < KEY_TOKENS) return;
    let key = 0;
    for (let at = end - KEY_TOKENS; at < end; at++) key = (Math.imul(key, 0x9e3779b1) + tokens[at]!) | 0;
    if (end < this.#promptLength) {
      this.#promptEnds.set(key >> 1, end);
      return;
    }
    const earlier = this.#laterEnds.get(key >> 1) ?? this.#promptEnds.get(key >> 1);
    this.#laterEnds.set(key >> 1, end);
    if (earlier === undefined || this.#matched >= LONG_MATCH) return;
    let matched = 0;
    while (matched < Math.min(LONG_MATCH, earlier) && tokens[earlier - 1 - matched] === tokens[end - 1 - matched])
      matched++;
    if (matched >= KEY_TOKENS && matched > this.#matched) [this.#source, this.#matched] = [earlier, matched];
  }

  /** `tokens` only grows from call to call. */
  guess(tokens: readonly number[], max: number): Guess {
    while (this.#seen < tokens.length) this.#follow(tokens);
    const length = this.#matched > 0 ? max : 0;
    // A text that repeats itself goes on repeating.
    const period = tokens.length - this.#source;
    return {
      tokens: Array.from({ length }, (_, at) => tokens[this.#source + (at % period)]!),
      chances: Array.from({ length }, (_, at) => this.#acceptanceAt(this.#matched + at).chance),
    };
  }
}

export class LookUpDrafter implements Drafter {
  readonly passCost = 0;
  readonly #indexes = new WeakMap<DraftSubject, LookUp>();
  readonly #promptEnds = new WeakMap<readonly number[], NgramEnds>();

  #guess(sequence: DraftSubject, max: number): Guess {
    const { tokens: prompt } = sequence.prompt;
    if (!this.#promptEnds.has(prompt)) this.#promptEnds.set(prompt, new Map());
    if (!this.#indexes.has(sequence))
      this.#indexes.set(sequence, new LookUp(prompt.length, this.#promptEnds.get(prompt)));
    return this.#indexes.get(sequence)!.guess(sequence.tokens, max);
  }

  chances(sequence: DraftSubject, max: number): readonly number[] {
    return this.#guess(sequence, max).chances;
  }

  propose(requests: readonly DraftRequest[]): (readonly number[])[] {
    return requests.map(({ sequence, draws }) => this.#guess(sequence, draws.length).tokens);
  }
}
