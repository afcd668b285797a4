// Long text in parts, since the tokenizer takes hundreds of bytes for each token that it has in hand.
import { RequestError } from "../../errors.ts";

/** Plain text, or an added token. */
export type Piece = string | number;

/** In UTF-16 units, as are the others. */
const SLICE = 2 ** 13;
const BATCH = 2 ** 16;
const LONGEST_RUN = 2 ** 20;
/** What a piece costs, however short. */
const OVERHEAD = 32;

/** Between a letter or digit and a space or punctuation, every pipeline ends a word, and nothing is normalised across. */
const WORD_END = /[\p{L}\p{N}](?=[ \p{P}])/u;

/** The slices' tokens, joined, are the text's. */
export function* slices(text: string, size = SLICE): Generator<string> {
  for (let start = 0; start < text.length; ) {
    const from = start + size;
    const found = WORD_END.exec(text.slice(from, from + LONGEST_RUN));
    const end = found ? from + found.index + found[0].length : text.length;
    if (end - from > LONGEST_RUN) {
      throw new RequestError("prompt", `the text runs for over ${LONGEST_RUN} characters without a word's end`);
    }
    yield text.slice(start, end);
    start = end;
  }
}

export function* inBatches(pieces: Iterable<Piece>): Generator<Piece[]> {
  let [batch, size]: [Piece[], number] = [[], 0];
  for (const piece of pieces) {
    batch.push(piece);
    size += OVERHEAD + (typeof piece === "string" ? piece.length : 0);
    if (size < BATCH) continue;
    yield batch;
    [batch, size] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
