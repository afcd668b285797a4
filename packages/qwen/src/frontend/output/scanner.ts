import { overlap } from "./stop-strings.ts";
import { type Tags, unmarked } from "./tags.ts";

/** A parsing coroutine. It yields when it needs more text. */
export type Parse<Result = void> = Generator<void, Result>;

/** A cursor over streamed text, in which tags are marked. Its results don't depend on how the stream was split. */
export class Scanner {
  readonly tags: Tags;
  /** Set when no more text will come: "cut" if the model was stopped by a token limit. */
  ending: "whole" | "cut" | undefined;
  /** Set when a method needed more text, but the answer was cut. A caller clears it before it reads. */
  starved = false;
  /** All that has been consumed, for backtracking. */
  #consumed = "";
  #text = "";

  constructor(tags: Tags) {
    this.tags = tags;
  }

  get exhausted(): boolean {
    return this.ending !== undefined && this.#text === "";
  }

  get position(): number {
    return this.#consumed.length;
  }

  push(text: string): void {
    this.#text += text;
  }

  /** The text consumed since a position, with its marks. */
  since(position: number): string {
    return this.#consumed.slice(position);
  }

  textSince(position: number): string {
    return unmarked(this.since(position));
  }

  rewind(position: number): void {
    if (position === this.position) return;
    this.#text = this.since(position) + this.#text;
    this.#consumed = this.#consumed.slice(0, position);
  }

  /** Puts back a suffix of the consumed text. */
  unread(text: string): void {
    this.rewind(this.position - text.length);
  }

  #take(length: number): string {
    const taken = this.#text.slice(0, length);
    this.#text = this.#text.slice(length);
    this.#consumed += taken;
    return taken;
  }

  /** Called when the text so far doesn't decide a result. Returns whether more may come. */
  #awaitsMore(): boolean {
    this.starved ||= this.ending === "cut";
    return !this.ending;
  }

  /** Consumes all that has arrived, and returns it without marks. */
  rest(): string {
    return unmarked(this.#take(this.#text.length));
  }

  /**
   * Consumes the earliest delimiter, and passes the text before it to `write`, without marks. No delimiter may be a
   * prefix of another. If the answer is cut in what may be a delimiter, that part is left unconsumed.
   */
  *until(delimiters: readonly string[], write: (text: string) => void): Parse<string | undefined> {
    for (; ; yield) {
      const text = this.#text;
      const undecided = this.ending === "whole" ? 0 : Math.max(0, ...delimiters.map((one) => overlap(text, one)));
      const certain = text.length - undecided;
      const [first] = delimiters
        .map((delimiter) => ({ delimiter, start: text.indexOf(delimiter) }))
        .filter(({ start }) => start >= 0 && start <= certain)
        .sort((a, b) => a.start - b.start);
      const before = unmarked(this.#take(first?.start ?? certain));
      if (before) write(before);
      if (first) return this.#take(first.delimiter.length);
      if (!this.#awaitsMore()) return undefined;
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
    while (this.#text.trim() === "" && this.#awaitsMore()) yield;
    return this.#take(this.#text.length - this.#text.trimStart().length);
  }

  /** Looks ahead for one of the texts, and consumes nothing. None may be a prefix of another. */
  *sees(...texts: string[]): Parse<string | undefined> {
    for (; ; yield) {
      const found = texts.find((text) => this.#text.startsWith(text));
      if (found || !texts.some((text) => text.startsWith(this.#text)) || !this.#awaitsMore()) return found;
    }
  }

  /** Consumes one of the texts, if it comes next. */
  *skip(...texts: string[]): Parse<string | undefined> {
    const found = yield* this.sees(...texts);
    return found && this.#take(found.length);
  }

  /** Consumes white space and one of the texts, or else nothing. */
  *skipAfterSpace(...texts: string[]): Parse<string | undefined> {
    const gap = yield* this.space();
    const found = yield* this.skip(...texts);
    if (!found) this.unread(gap);
    return found;
  }
}
