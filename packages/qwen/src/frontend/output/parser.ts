// A streaming parser that splits the model's output into reasoning, text and tool calls.
import { type CallOutcome, type CallPlace, readCall } from "./calls.ts";
import { CodeTracker } from "./code-tracker.ts";
import { appendPiece, type Piece, TrimmedText } from "./pieces.ts";
import { type Parse, Scanner } from "./scanner.ts";
import type { AnswerSyntax } from "./syntax.ts";
import { marked, tagsOf, unmarked } from "./tags.ts";

const BARE_OPENER = "<function=";

export class AnswerParser {
  /** The only call that the request allows is complete, so generation can stop. */
  done = false;
  readonly #syntax: AnswerSyntax;
  readonly #scanner: Scanner;
  readonly #parse: Parse;
  readonly #pieces: Piece[] = [];
  #calls = 0;

  /** `hasToken` tells whether the vocabulary has a token for a tag. If so, only that token counts as the tag. */
  constructor(syntax: AnswerSyntax, hasToken: (tag: string) => boolean) {
    this.#syntax = syntax;
    this.#scanner = new Scanner(tagsOf(hasToken));
    this.#parse = this.#read();
  }

  /** Takes one token's text, and returns the pieces that later text can't change. With an `ending`, it flushes the rest. */
  push(token: string, ending?: Scanner["ending"]): Piece[] {
    this.#scanner.push(marked(token, this.#scanner.tags));
    this.#scanner.ending = ending;
    this.#parse.next();
    return this.#pieces.splice(0);
  }

  #writer(type: "text" | "reasoning"): (text: string) => void {
    return (text) => appendPiece(this.#pieces, { type, text });
  }

  *#read(): Parse {
    const scanner = this.#scanner;
    const { reasoning, tools } = this.#syntax;
    const opened = reasoning !== "none" && (yield* scanner.skipAfterSpace(scanner.tags.think));
    if (opened || reasoning === "open") {
      yield* this.#readReasoning();
      while (yield* scanner.skipAfterSpace(scanner.tags.thinkEnd));
      yield* scanner.space();
    }
    if (tools.length > 0) yield* this.#readTextAndCalls();
    else yield* scanner.until([], this.#writer("text"));
  }

  *#readReasoning(): Parse {
    const scanner = this.#scanner;
    const { thinkEnd, call } = scanner.tags;
    const text = new TrimmedText(this.#writer("reasoning"));
    const code = new CodeTracker();
    const write = (piece: string): void => {
      code.push(piece);
      text.write(piece);
    };
    yield* scanner.space();
    const ends = this.#syntax.tools.length > 0 ? [thinkEnd, call] : [thinkEnd];
    for (;;) {
      const found = yield* scanner.until(ends, write);
      if (found === thinkEnd) return;
      if (!found) return write(scanner.rest());
      const after = scanner.position;
      if (!code.quotesCall() && (yield* this.#readLastCalls())) return;
      scanner.rewind(after);
      write(unmarked(call));
    }
  }

  /**
   * Calls inside reasoning count only if the answer ends with them. Otherwise the model is only thinking about them.
   * Returns false if the markup is part of the reasoning.
   */
  *#readLastCalls(): Parse<boolean> {
    const scanner = this.#scanner;
    const { thinkEnd, call } = scanner.tags;
    const start = scanner.position;
    const pieces: Piece[] = [];
    let index = 0;
    do {
      const { outcome } = yield* readCall(
        scanner,
        this.#syntax,
        { index: index++, tagged: false, anyName: false },
        pieces,
      );
      if (outcome === "none" || scanner.since(start).includes(thinkEnd)) return false;
      // Nothing tells whether the answer would have ended with a call that is cut, so it is dropped.
      if (outcome === "cut") return true;
    } while (yield* scanner.skipAfterSpace(call));
    yield* scanner.skipAfterSpace(thinkEnd);
    yield* scanner.space();
    if (!scanner.exhausted || scanner.ending === "cut") return false;
    this.#pieces.push(...pieces.filter((piece) => !this.#syntax.singleCall || ("index" in piece && piece.index === 0)));
    return true;
  }

  *#readTextAndCalls(): Parse {
    const scanner = this.#scanner;
    const { call } = scanner.tags;
    const text = new TrimmedText(this.#writer("text"));
    const code = new CodeTracker();
    code.push(this.#syntax.answerStart ?? "");
    const write = (piece: string): void => {
      code.push(piece);
      text.write(piece);
    };
    // Models sometimes leave out the outer tag of an XML call, or spell it in ordinary tokens.
    const openers = this.#syntax.callForm === "xml" ? [call, unmarked(call), BARE_OPENER] : [call];
    /** Markup before this position belongs to a call that could not be recovered. */
    let textUntil = 0;
    for (;;) {
      const opener = yield* scanner.until(openers, write);
      if (!opener) break;
      const after = scanner.position;
      const atLineStart = code.line.trim() === "";
      const tagged = opener === call;
      const mayCall = after > textUntil && !code.quotesCall() && (tagged || atLineStart);
      const outcome = mayCall ? yield* this.#readCall(opener, { tagged, anyName: tagged && atLineStart }) : "none";
      if (outcome === "cut") return;
      if (outcome === "complete") {
        this.done = this.#syntax.singleCall;
        if (this.done) return;
        code.push("\n");
        const gap = yield* scanner.space();
        text.held = text.begun && !scanner.exhausted ? gap : "";
        continue;
      }
      if (outcome === "broken") textUntil = scanner.position;
      scanner.rewind(after);
      write(unmarked(opener));
    }
    // All that can be left is the start of an opener in which the answer was cut. A lone "<" may begin anything.
    const rest = scanner.rest();
    if (rest.length > 1 && code.line.trim() === "" && !code.quotesCall()) return;
    if (text.held + rest) this.#writer("text")(text.held + rest);
  }

  /** "broken": the client has seen the start of a call that turned out to be none. */
  *#readCall(opener: string, place: Omit<CallPlace, "index">): Parse<CallOutcome | "broken"> {
    const scanner = this.#scanner;
    if (opener === BARE_OPENER) scanner.unread(opener);
    else if (!place.tagged) {
      scanner.starved = false;
      yield* scanner.space();
      if (!(yield* scanner.sees(BARE_OPENER)) && !scanner.starved) return "none";
    }
    const { outcome, shown } = yield* readCall(scanner, this.#syntax, { ...place, index: this.#calls }, this.#pieces);
    if (shown) this.#calls++;
    return outcome === "none" && shown ? "broken" : outcome;
  }
}
