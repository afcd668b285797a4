import type { AnswerPiece } from "../../api.ts";

export type Piece = AnswerPiece | { readonly type: "text"; readonly text: string };

/** Appends a piece, or joins it to the last one if both are text of one type. */
export function appendPiece(pieces: Piece[], piece: Piece): void {
  const last = pieces.at(-1);
  if (last?.type !== piece.type || !("text" in last && "text" in piece)) pieces.push(piece);
  else pieces[pieces.length - 1] = { ...piece, text: last.text + piece.text };
}

/** Emits text, but holds back trailing white space until more text follows it. */
export class TrimmedText {
  held = "";
  begun = false;
  readonly #emit: (text: string) => void;

  constructor(emit: (text: string) => void) {
    this.#emit = emit;
  }

  readonly write = (text: string): void => {
    const words = text.trimEnd();
    if (words) this.#emit(this.held + words);
    this.begun ||= words !== "";
    this.held = (words ? "" : this.held) + text.slice(words.length);
  };
}
