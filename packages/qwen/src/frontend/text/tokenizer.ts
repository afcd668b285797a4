import { randomUUID } from "node:crypto";
import { Tokenizer as Bpe } from "tokenizers";
import { ModelError } from "../../errors.ts";
import { PIPELINES, TokenKind, type Vocabulary } from "../../formats/vocabulary.ts";
import { spelledBytes } from "./byte-level.ts";
import { inBatches, type Piece, slices } from "./pieces.ts";
import type { Spelling } from "./spelling.ts";

/** Matches the longest of some strings, and nothing if there are none. */
function anyOf(texts: readonly string[]): string {
  const longestFirst = texts.toSorted((a, b) => b.length - a.length);
  return longestFirst.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|") || "(?!)";
}

/** It knows no added tokens, so whatever it is given stays text. */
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
  readonly spelling: Spelling;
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
    this.spelling = {
      bos: tokens[bos] ?? "",
      eos: tokens[eos] ?? "",
      start: new RegExp(`(?=${anyOf(added)}).`, "gsu"),
      mark: `\uE000${randomUUID()}\uE000`,
    };
  }

  /**
   * The spelling of an added token becomes that token, unless it has been through `literal`. It stops soon after
   * `most` tokens, so a longer result may be only a beginning.
   */
  async encode(text: string, most = Number.POSITIVE_INFINITY): Promise<number[]> {
    const tokens: number[] = [];
    for (const batch of inBatches(this.#pieces(text))) {
      if (tokens.length > most) break;
      const encodings = (await this.#bpe.encodeBatch(batch.filter((piece) => typeof piece === "string"))).values();
      for (const piece of batch) {
        for (const id of typeof piece === "string" ? encodings.next().value!.getIds() : [piece]) tokens.push(id);
      }
    }
    return tokens;
  }

  *#pieces(text: string): Generator<Piece> {
    const plain = (start: number, end?: number): Iterable<string> =>
      slices(text.slice(start, end).replaceAll(this.spelling.mark, ""));
    let start = 0;
    for (const { index, 0: added } of text.matchAll(this.#added)) {
      yield* plain(start, index);
      yield this.#addedIds.get(added)!;
      start = index + added.length;
    }
    yield* plain(start);
  }

  /** Without what `literal` has put in. */
  plainLength(text: string): number {
    return text.replaceAll(this.spelling.mark, "").length;
  }

  addedId(spelling: string): number | undefined {
    return this.#addedIds.get(spelling);
  }

  isControl(id: number): boolean {
    return this.vocabulary.kinds[id] === TokenKind.control;
  }

  /** Empty for the ids that only pad the vocabulary. */
  bytes(id: number): Uint8Array {
    const token = this.vocabulary.tokens[id];
    const kind = this.vocabulary.kinds[id];
    if (token === undefined || kind === TokenKind.padding) return new Uint8Array();
    return kind === TokenKind.normal ? spelledBytes(token) : new TextEncoder().encode(token);
  }

  decode(ids: readonly number[]): string {
    return utf8Decoder().decode(Buffer.concat(ids.map((id) => this.bytes(id))));
  }
}
