// Splits long text for the tokenizer, which uses hundreds of bytes of memory for each token of one call.
import { RequestError } from "../../errors.ts";

/** Plain text, or an added token. */
export type Piece = string | number;

/** These sizes are in UTF-16 units. */
const CHUNK_SIZE = 2 ** 13;
const BATCH_SIZE = 2 ** 16;
const MAX_WORD_LENGTH = 2 ** 20;
/** What a piece adds to a batch's size, beside its length. */
const PIECE_OVERHEAD = 32;

/** Between a letter or digit and a space or punctuation, every pipeline ends a word, and nothing is normalised across. */
const WORD_END = /[\p{L}\p{N}](?=[ \p{P}])/u;

/** Splits at word ends, so the chunks' tokens, joined, equal the whole text's. */
export function* chunks(text: string, size = CHUNK_SIZE): Generator<string> {
  for (let start = 0; start < text.length; ) {
    const from = start + size;
    const found = WORD_END.exec(text.slice(from, from + MAX_WORD_LENGTH));
    const end = found ? from + found.index + found[0].length : text.length;
    if (end - from > MAX_WORD_LENGTH) {
      throw new RequestError("prompt", `the text runs for over ${MAX_WORD_LENGTH} characters without a word's end`);
    }
    yield text.slice(start, end);
    start = end;
  }
}

export function* inBatches(pieces: Iterable<Piece>): Generator<Piece[]> {
  let [batch, size]: [Piece[], number] = [[], 0];
  for (const piece of pieces) {
    batch.push(piece);
    size += PIECE_OVERHEAD + (typeof piece === "string" ? piece.length : 0);
    if (size < BATCH_SIZE) continue;
    yield batch;
    [batch, size] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
