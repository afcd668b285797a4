import { overlap } from "../text/answer.ts";

/** Reads text as it comes. It yields when it needs more. */
export type Reading<Result = void> = Generator<void, Result>;

/** Text that arrives in pieces. What its methods find does not depend on where the pieces were cut. */
export class Scanner {
  /** Set when no more text will come: "cut" if the writer had not finished. */
  ending: "whole" | "cut" | undefined;
  /** All that has been taken since `record`. */
  tape = "";
  #text = "";

  get exhausted(): boolean {
    return this.ending !== undefined && this.#text === "";
  }

  push(text: string): void {
    this.#text += text;
  }

  record(): void {
    this.tape = "";
  }

  /** Gives back the end of what was taken. */
  unread(text: string): void {
    this.tape = this.tape.slice(0, this.tape.length - text.length);
    this.#text = text + this.#text;
  }

  #take(length: number): string {
    const taken = this.#text.slice(0, length);
    this.#text = this.#text.slice(length);
    this.tape += taken;
    return taken;
  }

  /** Takes the earliest of the delimiters, and hands what is before it to `write`. None may begin with another. */
  *until(delimiters: readonly string[], write: (text: string) => void): Reading<string | undefined> {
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

  /** As `until`, but it gives the text before the delimiter too. */
  *upTo(...delimiters: string[]): Reading<{ text: string; found: string | undefined }> {
    let text = "";
    const found = yield* this.until(delimiters, (piece) => {
      text += piece;
    });
    return { text, found };
  }

  /** Takes white space, up to other text or the end. */
  *space(): Reading<string> {
    while (!this.ending && this.#text.trim() === "") yield;
    return this.#take(this.#text.length - this.#text.trimStart().length);
  }

  /** Whether one of these comes next. */
  *sees(...texts: string[]): Reading<boolean> {
    for (; ; yield) {
      if (texts.some((text) => this.#text.startsWith(text))) return true;
      if (this.ending || !texts.some((text) => text.startsWith(this.#text))) return false;
    }
  }

  /** Takes this text if it comes next. */
  *skip(text: string): Reading<boolean> {
    return (yield* this.sees(text)) && this.#take(text.length) !== "";
  }

  /** Empty at the end. */
  *character(): Reading<string> {
    while (!this.ending && this.#text === "") yield;
    return this.#take(1);
  }
}
