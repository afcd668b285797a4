import { randomUUID } from "node:crypto";
import { Tokenizer as Bpe } from "tokenizers";
import { ModelError } from "../../errors.ts";
import { PIPELINES, TokenKind, type Vocabulary } from "../../formats/vocabulary.ts";
import { fromByteLevel } from "./byte-level.ts";
import { chunks, inBatches, type Piece } from "./chunks.ts";
import type { AddedTokens } from "./escape.ts";

/** Matches the longest of some strings, and nothing if there are none. */
function anyOf(texts: readonly string[]): string {
  const longestFirst = texts.toSorted((a, b) => b.length - a.length);
  return longestFirst.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|") || "(?!)";
}

/**
 * Matches the first character of an added token's text. A text that ends in the beginning of one matches too, since a
 * template may complete it: with "<|im_end|" as its name, a parameter's tag would end the turn.
 */
function tokenStarts(added: readonly string[]): RegExp {
  const beginnings = added.flatMap((token) => [...token].map((_, at, all) => all.slice(0, at + 1).join("")));
  return new RegExp(`(?=${anyOf(added)}|(?:${anyOf([...new Set(beginnings)])})\\s*$).`, "gsu");
}

/** BPE without the added tokens, so that all its input is encoded as ordinary text. */
function plainBpe({ pipeline, tokens, kinds, merges }: Vocabulary): Bpe {
  const { normalizer, pretokenizers } = PIPELINES[pipeline];
  const vocab: Record<string, number> = Object.create(null);
  tokens.forEach((token, id) => {
    if (kinds[id] === TokenKind.normal) vocab[token] = id;
  });
  const pre_tokenizer = { type: "Sequence", pretokenizers };
  try {
    return Bpe.fromString(JSON.stringify({ normalizer, pre_tokenizer, model: { type: "BPE", vocab, merges } }));
  } catch (cause) {
    throw new ModelError(`the model's vocabulary is damaged: ${(cause as Error).message}`, { cause });
  }
}

/** A byte order mark that a model writes is part of its text. */
export const utf8Decoder = (): InstanceType<typeof TextDecoder> => new TextDecoder("utf-8", { ignoreBOM: true });

export class Tokenizer {
  readonly vocabulary: Vocabulary;
  /** No token stands for more bytes than this. */
  readonly longestToken: number;
  readonly addedTokens: AddedTokens;
  readonly #bpe: Bpe;
  readonly #addedIds = new Map<string, number>();
  readonly #added: RegExp;

  constructor(vocabulary: Vocabulary) {
    const { tokens, kinds, bos = -1, eos = -1 } = vocabulary;
    this.vocabulary = vocabulary;
    this.longestToken = tokens.reduce((longest, token) => Math.max(longest, token.length), 0);
    this.#bpe = plainBpe(vocabulary);
    tokens.forEach((token, id) => {
      if (token && (kinds[id] === TokenKind.control || kinds[id] === TokenKind.tag)) this.#addedIds.set(token, id);
    });
    const added = [...this.#addedIds.keys()];
    this.#added = new RegExp(anyOf(added), "g");
    this.addedTokens = {
      bos: tokens[bos] ?? "",
      eos: tokens[eos] ?? "",
      start: tokenStarts(added),
      separator: `\uE000${randomUUID()}\uE000`,
    };
  }

  /**
   * The text of an added token becomes that token, unless it went through `escapeAddedTokens`. Encoding stops soon
   * after `limit` tokens, so a longer result may be only a prefix.
   */
  async encode(text: string, limit = Number.POSITIVE_INFINITY): Promise<number[]> {
    const tokens: number[] = [];
    for (const batch of inBatches(this.#pieces(text))) {
      if (tokens.length > limit) break;
      const encodings = (await this.#bpe.encodeBatch(batch.filter((piece) => typeof piece === "string"))).values();
      for (const piece of batch) {
        for (const id of typeof piece === "string" ? encodings.next().value!.getIds() : [piece]) tokens.push(id);
      }
    }
    return tokens;
  }

  *#pieces(text: string): Generator<Piece> {
    const plain = (start: number, end?: number): Iterable<string> =>
      chunks(text.slice(start, end).replaceAll(this.addedTokens.separator, ""));
    let start = 0;
    for (const { index, 0: added } of text.matchAll(this.#added)) {
      yield* plain(start, index);
      yield this.#addedIds.get(added)!;
      start = index + added.length;
    }
    yield* plain(start);
  }

  /** The text's length before `escapeAddedTokens`. */
  unescapedLength(text: string): number {
    return text.replaceAll(this.addedTokens.separator, "").length;
  }

  addedId(text: string): number | undefined {
    return this.#addedIds.get(text);
  }

  isControl(id: number): boolean {
    return this.vocabulary.kinds[id] === TokenKind.control;
  }

  /** Empty for the ids that only pad the vocabulary. */
  bytes(id: number): Uint8Array {
    const token = this.vocabulary.tokens[id];
    const kind = this.vocabulary.kinds[id];
    if (token === undefined || kind === TokenKind.padding) return new Uint8Array();
    return kind === TokenKind.normal ? fromByteLevel(token) : new TextEncoder().encode(token);
  }

  decode(ids: readonly number[]): string {
    return utf8Decoder().decode(Buffer.concat(ids.map((id) => this.bytes(id))));
  }
}
