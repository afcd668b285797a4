// Drafts from the request's own text: what followed the last time that its latest tokens stood there.
import { Acceptance } from "./acceptance.ts";
import type { Drafter, DraftRequest, DraftSubject } from "./drafter.ts";

/** A guess needs this many matching tokens. */
const KEY_TOKENS = 3;
/** A match of this length is rarely chance, so its acceptance is counted apart from that of shorter ones. */
const LONG_MATCH = 8;

interface Guess {
  readonly tokens: readonly number[];
  /** For each token, the chance that it is right if those before it are. */
  readonly chances: readonly number[];
}

/** An index of one sequence's n-grams. It scores its guess at every token, drafted or not, at no cost to the device. */
export class LookUp {
  readonly #promptLength: number;
  /** For the hash of an n-gram: the position after its latest occurrence. */
  readonly #ends = new Map<number, number>();
  readonly #acceptance = { short: new Acceptance(0.4), long: new Acceptance(0.85) };
  #seen = 0;
  /** The `#matched` tokens before position `#source` equal the last tokens of the text. */
  #source = 0;
  #matched = 0;

  constructor(promptLength: number) {
    this.#promptLength = promptLength;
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
    const earlier = this.#ends.get(key >> 1);
    this.#ends.set(key >> 1, end);
    if (earlier === undefined || end < this.#promptLength || this.#matched >= LONG_MATCH) return;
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

  #guess(sequence: DraftSubject, max: number): Guess {
    if (!this.#indexes.has(sequence)) this.#indexes.set(sequence, new LookUp(sequence.promptLength));
    return this.#indexes.get(sequence)!.guess(sequence.tokens, max);
  }

  chances(sequence: DraftSubject, max: number): readonly number[] {
    return this.#guess(sequence, max).chances;
  }

  propose(requests: readonly DraftRequest[]): (readonly number[])[] {
    return requests.map(({ sequence, draws }) => this.#guess(sequence, draws.length).tokens);
  }
}
