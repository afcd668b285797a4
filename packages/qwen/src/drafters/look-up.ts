// Drafts from the request's own text: what followed the last time that its latest tokens stood there.
import { Acceptance } from "./acceptance.ts";
import type { Drafter, DraftRequest, DraftSubject } from "./drafter.ts";

/** A guess needs this many matching tokens. */
const KEY_TOKENS = 3;
/** A match of this length is rarely chance, so its acceptance is counted apart from that of shorter ones. */
const LONG_MATCH = 8;
/** Past this many taken places, an n-gram replaces another, so that no prompt can make its index slow. */
const MAX_PROBES = 16;

/** Of the n-gram before `end`, in 30 bits. */
function hashBefore(tokens: readonly number[], end: number): number {
  let hash = 0;
  for (let at = end - KEY_TOKENS; at < end; at++) hash = Math.imul(hash + tokens[at]!, 0x9e3779b1);
  return hash >>> 2;
}

/** How many tokens before `aEnd` and before `bEnd` are equal, up to `max`. */
function matchBefore(a: readonly number[], aEnd: number, b: readonly number[], bEnd: number, max: number): number {
  let matched = 0;
  while (matched < Math.min(max, aEnd) && a[aEnd - 1 - matched] === b[bEnd - 1 - matched]) matched++;
  return matched;
}

/**
 * The n-grams that end before a prompt's last token. It is built between two steps, while the prompt's first token waits
 * to be sent, so it is an open hash table in a typed array, which fills many times as fast as a `Map`.
 */
class PromptIndex {
  readonly #prompt: readonly number[];
  /** For each n-gram, the position after its latest occurrence. Zero marks a free place, and at least half are free. */
  readonly #ends: Int32Array;

  constructor(prompt: readonly number[]) {
    this.#prompt = prompt;
    this.#ends = new Int32Array(2 ** (33 - Math.clz32(prompt.length)));
    for (let end = KEY_TOKENS; end < prompt.length; end++) this.#ends[this.#placeOf(prompt, end)] = end;
  }

  #placeOf(tokens: readonly number[], end: number): number {
    const [ends, prompt] = [this.#ends, this.#prompt];
    // The hash's high bits are the well mixed ones.
    let place = hashBefore(tokens, end) >>> (Math.clz32(ends.length) - 1);
    for (let probes = 0; probes < MAX_PROBES && ends[place] !== 0; probes++) {
      if (matchBefore(prompt, ends[place]!, tokens, end, KEY_TOKENS) === KEY_TOKENS) break;
      place = (place + 1) & (ends.length - 1);
    }
    return place;
  }

  /** The position after the latest occurrence of the n-gram that stands before `end`, or rarely of another. */
  find(tokens: readonly number[], end: number): number | undefined {
    return this.#ends[this.#placeOf(tokens, end)] || undefined;
  }
}

/** Sequences with the same prompt share its index. */
const promptIndexes = new WeakMap<readonly number[], PromptIndex>();

interface Guess {
  readonly tokens: readonly number[];
  /** For each token, the chance that it is right if those before it are. */
  readonly chances: readonly number[];
}

/** An index of one sequence's n-grams. It scores its guess at every token, drafted or not, at no cost to the device. */
export class LookUp {
  readonly #inPrompt: PromptIndex;
  /** For the hash of an n-gram that ends later: the position after its latest occurrence. */
  readonly #laterEnds = new Map<number, number>();
  readonly #acceptance = { short: new Acceptance(0.4), long: new Acceptance(0.85) };
  #seen: number;
  /** The `#matched` tokens before position `#source` equal the last tokens of the text. */
  #source = 0;
  #matched = 0;

  constructor(prompt: readonly number[]) {
    if (!promptIndexes.has(prompt)) promptIndexes.set(prompt, new PromptIndex(prompt));
    this.#inPrompt = promptIndexes.get(prompt)!;
    this.#seen = Math.max(0, prompt.length - 1);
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
    const hash = hashBefore(tokens, end);
    const earlier = this.#laterEnds.get(hash) ?? this.#inPrompt.find(tokens, end);
    this.#laterEnds.set(hash, end);
    if (earlier === undefined || this.#matched >= LONG_MATCH) return;
    const matched = matchBefore(tokens, earlier, tokens, end, LONG_MATCH);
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
    if (!this.#indexes.has(sequence)) this.#indexes.set(sequence, new LookUp(sequence.prompt.tokens));
    return this.#indexes.get(sequence)!.guess(sequence.tokens, max);
  }

  chances(sequence: DraftSubject, max: number): readonly number[] {
    return this.#guess(sequence, max).chances;
  }

  propose(requests: readonly DraftRequest[]): (readonly number[])[] {
    return requests.map(({ sequence, draws }) => this.#guess(sequence, draws.length).tokens);
  }
}
