import { overlap } from "./stop-strings.ts";

/** A parsing coroutine. It yields when it needs more text. */
export type Parse<Result = void> = Generator<void, Result>;

/** A cursor over streamed text. Its results don't depend on how the stream was split. */
export class Scanner {
  /** Set when no more text will come: "cut" if the model was stopped by a token limit. */
  ending: "whole" | "cut" | undefined;
  /** The text consumed since `checkpoint`, for backtracking. */
  consumed = "";
  #text = "";

  get exhausted(): boolean {
    return this.ending !== undefined && this.#text === "";
  }

  push(text: string): void {
    this.#text += text;
  }

  checkpoint(): void {
    this.consumed = "";
  }

  /** Puts back a suffix of the consumed text. */
  unread(text: string): void {
    this.consumed = this.consumed.slice(0, this.consumed.length - text.length);
    this.#text = text + this.#text;
  }

  #take(length: number): string {
    const taken = this.#text.slice(0, length);
    this.#text = this.#text.slice(length);
    this.consumed += taken;
    return taken;
  }

  /** Consumes the earliest delimiter, and passes the text before it to `write`. No delimiter may be a prefix of another. */
  *until(delimiters: readonly string[], write: (text: string) => void): Parse<string | undefined> {
    for (; ; yield) {
      const text = this.#text;
      const certain = text.length - (this.ending ? 0 : Math.max(0, ...delimiters.map((one) => overlap(text, one))));
      const [first] = delimiters
        .map((delimiter) => ({ delimiter, start: text.indexOf(delimiter) }))
        .filter(({ start }) => start >= 0 && start <= certain)
        .sort((a, b) => a.start - b.start);
      const before = this.#take(first?.start ?? certain);
      if (before) write(before);
      if (first) return this.#take(first.delimiter.length);
      if (this.ending) return undefined;
    }
  }

  /** Like `until`, but returns the text before the delimiter too. */
  *upTo(...delimiters: string[]): Parse<{ text: string; found: string | undefined }> {
    let text = "";
    const found = yield* this.until(delimiters, (piece) => {
      text += piece;
    });
    return { text, found };
  }

  /** Consumes white space, up to other text or the end. */
  *space(): Parse<string> {
    while (!this.ending && this.#text.trim() === "") yield;
    return this.#take(this.#text.length - this.#text.trimStart().length);
  }

  /** Looks ahead for one of the texts, and consumes nothing. */
  *sees(...texts: string[]): Parse<boolean> {
    for (; ; yield) {
      if (texts.some((text) => this.#text.startsWith(text))) return true;
      if (this.ending || !texts.some((text) => text.startsWith(this.#text))) return false;
    }
  }

  /** Consumes this text if it comes next. */
  *skip(text: string): Parse<boolean> {
    return (yield* this.sees(text)) && this.#take(text.length) !== "";
  }

  /** Consumes one character, or returns an empty string at the end. */
  *character(): Parse<string> {
    while (!this.ending && this.#text === "") yield;
    return this.#take(1);
  }
}
