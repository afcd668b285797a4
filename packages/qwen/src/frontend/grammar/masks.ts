// The small steps that constrained answers are made of. Each yields the mask for a token, and is given that token.
import { TokenKind } from "../../formats/vocabulary.ts";
import type { TokenMask } from "../../scheduler/request.ts";
import { toByteLevel } from "../text/byte-level.ts";
import type { Tokenizer } from "../text/tokenizer.ts";

export interface Setup {
  /** In the byte-level alphabet. A token that no grammar may use is empty. */
  readonly tokens: string[];
  readonly size: number;
  readonly stopTokens: number[];
}

export type Steps<Result = void> = AsyncGenerator<TokenMask, Result, number>;

/** More than any pattern that is watched for. */
const TAIL_LENGTH = 64;

export class Masks {
  readonly setup: Setup;
  /** All but control tokens: the turn can't end. */
  readonly text: Int32Array;
  readonly #tokenizer: Tokenizer;
  readonly #ids = new Map<string, number>();
  readonly #tags: string[];

  constructor(tokenizer: Tokenizer, size: number, stopTokens: ReadonlySet<number>) {
    const { tokens, kinds } = tokenizer.vocabulary;
    const texts = tokens.map((token, id) => {
      if (stopTokens.has(id)) return "";
      return kinds[id] === TokenKind.normal ? token : kinds[id] === TokenKind.tag ? toByteLevel(token) : "";
    });
    this.setup = { tokens: texts, size, stopTokens: [...stopTokens] };
    this.#tokenizer = tokenizer;
    for (const [id, token] of texts.entries()) if (token) this.#ids.set(token, id);
    this.#tags = texts.filter((token, id) => token && kinds[id] === TokenKind.tag);
    this.text = this.#of(this.#ids.values());
  }

  #of(ids: Iterable<number>): Int32Array {
    const mask = new Int32Array(Math.ceil(this.setup.size / 32));
    for (const id of ids) mask[id >> 5]! |= 1 << id;
    return mask;
  }

  /** `text`, less one tag. */
  textWithout(tag: string): Int32Array {
    const banned = this.#of([this.#tokenizer.addedId(tag) ?? []].flat());
    return this.text.map((word, index) => word & ~banned[index]!);
  }

  /** The tokens that a text can start with. A tag is written as its own token. */
  #starting(texts: string): number[] {
    const tag = this.#tags.find((one) => texts.startsWith(one));
    if (tag) return [this.#ids.get(tag)!];
    const lengths = Math.min(texts.length, this.#tokenizer.longestToken);
    return Array.from({ length: lengths }, (_, last) => this.#ids.get(texts.slice(0, last + 1)) ?? []).flat();
  }

  /** One of the texts, of which none begins with another. Gives its place. */
  async *oneOf(texts: readonly string[]): Steps<number> {
    let open = texts.map((text, place) => ({ place, rest: toByteLevel(text) }));
    for (;;) {
      const done = open.find(({ rest }) => rest === "");
      if (done) return done.place;
      const token = this.setup.tokens[yield { allowed: this.#of(open.flatMap(({ rest }) => this.#starting(rest))) }]!;
      open = open.flatMap(({ place, rest }) =>
        rest.startsWith(token) ? { place, rest: rest.slice(token.length) } : [],
      );
    }
  }

  /** Tokens under `mask`, at most `limit`, until the end of their text matches. Gives that end, if it came. */
  async *until(pattern: RegExp, mask: (left: number) => TokenMask, limit = Infinity): Steps<string | undefined> {
    let tail = "";
    for (let left = limit; left > 0; left--) {
      tail = tail.slice(-TAIL_LENGTH) + this.#tokenizer.decode([yield mask(left)]);
      if (pattern.test(tail)) return tail;
    }
    return undefined;
  }

  async *endOfTurn(): Steps {
    yield { allowed: this.#of(this.setup.stopTokens) };
  }

  decode(tokens: readonly number[]): string {
    return this.#tokenizer.decode(tokens);
  }
}

/** The first of the ways whose mask has the next token. Each must start with a mask. */
export async function* either<Result>(...ways: Steps<Result>[]): Steps<Result> {
  try {
    const masks = await Promise.all(ways.map(async (way) => ((await way.next()).value as TokenMask).allowed!));
    let token = yield { allowed: masks.reduce((all, mask) => all.map((word, index) => word | mask[index]!)) };
    const way = ways[masks.findIndex((mask) => (mask[token >> 5]! >>> token) & 1)]!;
    for (;;) {
      const step = await way.next(token);
      if (step.done) return step.value;
      token = yield step.value;
    }
  } finally {
    for (const way of ways) void way.return(undefined as Result);
  }
}
