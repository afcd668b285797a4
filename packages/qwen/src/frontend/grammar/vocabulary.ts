import { TokenKind } from "../../formats/vocabulary.ts";
import type { Tokenizer } from "../text/tokenizer.ts";
import { literal } from "./lark.ts";

export const allows = (mask: Int32Array, token: number): boolean => ((mask[token >> 5]! >>> token) & 1) === 1;

/** A model's tokens, as grammars see them. */
export class GrammarVocabulary {
  readonly tokenizer: Tokenizer;
  /** The number of logits, which may exceed the tokenizer's tokens. */
  readonly size: number;
  readonly stopTokens: readonly number[];
  /** Every token but the control and stop tokens, so the turn can't end. */
  readonly text: Int32Array;

  constructor(tokenizer: Tokenizer, size: number, stopTokens: ReadonlySet<number>) {
    const { kinds } = tokenizer.vocabulary;
    this.tokenizer = tokenizer;
    this.size = size;
    this.stopTokens = [...stopTokens];
    const isText = (id: number): boolean => kinds[id] === TokenKind.normal || kinds[id] === TokenKind.tag;
    this.text = this.maskOf(kinds.keys().filter((id) => isText(id) && !stopTokens.has(id)));
  }

  maskOf(tokens: Iterable<number>): Int32Array {
    const mask = new Int32Array(Math.ceil(this.size / 32));
    for (const token of tokens) mask[token >> 5]! |= 1 << token;
    return mask;
  }

  bytes(token: number): Uint8Array {
    return this.tokenizer.bytes(token);
  }

  /** Tags are special too. The parser takes their tokens for markup, so a string must spell them in ordinary ones. */
  isSpecial(token: number): boolean {
    const kind = this.tokenizer.vocabulary.kinds[token];
    return kind === TokenKind.control || kind === TokenKind.tag || this.stopTokens.includes(token);
  }

  /** Lark for a tag: its token where the vocabulary has one, or else its text. */
  tagLark(tag: string): string {
    const token = this.tokenizer.addedId(tag);
    return token === undefined ? literal(tag) : `<[${token}]>`;
  }
}
