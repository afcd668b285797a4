// A streaming parser that splits the model's output into reasoning, text and tool calls.
import { randomBytes } from "node:crypto";
import type { AnswerPiece } from "../../api.ts";
import { type Parameter, parametersOf } from "../json/tool-parameters.ts";
import type { CallReader } from "./call-reader.ts";
import { readJsonCall } from "./json-call.ts";
import { type Parse, Scanner } from "./scanner.ts";
import type { AnswerSyntax } from "./syntax.ts";
import { readXmlCall } from "./xml-call.ts";

export type Piece = AnswerPiece | { readonly type: "text"; readonly text: string };

/** Emits text, but holds back trailing white space until more text follows it. */
class TrimmedText {
  held = "";
  begun = false;
  readonly #emit: (text: string) => void;

  constructor(emit: (text: string) => void) {
    this.#emit = emit;
  }

  get atLineStart(): boolean {
    return !this.begun || this.held.includes("\n");
  }

  readonly write = (text: string): void => {
    const words = text.trimEnd();
    if (words) this.#emit(this.held + words);
    this.begun ||= words !== "";
    this.held = (words ? "" : this.held) + text.slice(words.length);
  };
}

export class AnswerParser {
  /** The only call that the request allows is complete, so generation can stop. */
  done = false;
  readonly #syntax: AnswerSyntax;
  readonly #scanner = new Scanner();
  readonly #parse: Parse;
  #pieces: Piece[] = [];
  #calls = 0;

  constructor(syntax: AnswerSyntax) {
    this.#syntax = syntax;
    this.#parse = this.#read();
  }

  /** Returns the pieces that later text can't change. With an `ending`, it flushes the rest. */
  push(text: string, ending?: Scanner["ending"]): Piece[] {
    this.#scanner.push(text);
    this.#scanner.ending = ending;
    this.#parse.next();
    return this.#pieces.splice(0);
  }

  static #append(pieces: Piece[], piece: Piece): void {
    const last = pieces.at(-1);
    if (last?.type !== piece.type || !("text" in last && "text" in piece)) pieces.push(piece);
    else pieces[pieces.length - 1] = { ...piece, text: last.text + piece.text };
  }

  #writer(type: "text" | "reasoning"): (text: string) => void {
    return (text) => AnswerParser.#append(this.#pieces, { type, text });
  }

  *#read(): Parse {
    const scanner = this.#scanner;
    let thinks = this.#syntax.reasoning === "open";
    if (this.#syntax.reasoning === "possible") {
      const gap = yield* scanner.space();
      thinks = yield* scanner.skip("<think>");
      if (!thinks) scanner.unread(gap);
    }
    if (thinks) {
      yield* this.#readReasoning();
      yield* scanner.space();
    }
    if (this.#syntax.tools.length > 0) yield* this.#readTextAndCalls();
    else yield* scanner.until([], this.#writer("text"));
  }

  *#readReasoning(): Parse {
    const scanner = this.#scanner;
    const text = new TrimmedText(this.#writer("reasoning"));
    yield* scanner.space();
    const ends = this.#syntax.tools.length > 0 ? ["</think>", "<tool_call>"] : ["</think>"];
    while ((yield* scanner.until(ends, text.write)) === "<tool_call>") {
      scanner.checkpoint();
      if (yield* this.#readLastCalls()) return;
      scanner.unread(scanner.consumed);
      text.write("<tool_call>");
    }
  }

  /** Calls inside reasoning count only if the answer ends with them. Otherwise the model is only thinking about them. */
  *#readLastCalls(): Parse<boolean> {
    const scanner = this.#scanner;
    const pieces: Piece[] = [];
    let complete: boolean;
    do {
      complete = (yield* this.#readCall(pieces, false)) === "complete" && !scanner.consumed.includes("</think>");
      if (complete) yield* scanner.space();
    } while (complete && (yield* scanner.skip("<tool_call>")));
    if (complete && (yield* scanner.skip("</think>"))) yield* scanner.space();
    if (!complete || !scanner.exhausted || scanner.ending === "cut") {
      this.#calls = 0;
      return false;
    }
    this.#pieces.push(...pieces.filter((piece) => !this.#syntax.singleCall || ("index" in piece && piece.index === 0)));
    return true;
  }

  *#readTextAndCalls(): Parse {
    const scanner = this.#scanner;
    const text = new TrimmedText(this.#writer("text"));
    // Models sometimes leave out the outer tag.
    const openers = this.#syntax.callForm === "xml" ? ["<tool_call>", "<function="] : ["<tool_call>"];
    for (;;) {
      const opener = yield* scanner.until(openers, text.write);
      if (!opener) break;
      const bare = opener === "<function=";
      if (bare) scanner.unread(opener);
      scanner.checkpoint();
      const outcome =
        bare && !text.atLineStart ? "none" : yield* this.#readCall(this.#pieces, text.atLineStart && !bare);
      if (outcome === "none") {
        scanner.unread(scanner.consumed);
        if (bare) yield* scanner.skip(opener);
        text.write(opener);
        continue;
      }
      this.done = this.#syntax.singleCall;
      if (this.done) return;
      text.held = yield* scanner.space();
      if (!text.begun || scanner.exhausted) text.held = "";
    }
    if (text.held) this.#writer("text")(text.held);
  }

  /** With `anyName`, a tool that was not declared is called too, so that the caller can tell the model so. */
  *#readCall(pieces: Piece[], anyName: boolean): ReturnType<CallReader> {
    const scanner = this.#scanner;
    const index = this.#calls;
    const call = { id: `call_${randomBytes(12).toString("hex")}`, name: "", arguments: "" };
    let parameters = new Map<string, Parameter>();
    yield* scanner.space();
    const outcome = yield* (this.#syntax.callForm === "xml" ? readXmlCall : readJsonCall)(scanner, {
      start: (name) => {
        const tool = this.#syntax.tools.find((declared) => declared.name === name);
        if (!tool && !(anyName && /^\w[\w.:-]*$/.test(name))) return false;
        parameters = parametersOf(tool?.parameters);
        call.name = name;
        this.#calls++;
        pieces.push({ type: "toolCallStart", index, id: call.id, name });
        return true;
      },
      write: (text) => {
        call.arguments += text;
        if (text) AnswerParser.#append(pieces, { type: "toolCallDelta", index, text });
      },
      typesOf: (parameter) => parameters.get(parameter)?.types ?? new Set(),
    });
    if (outcome === "none") return outcome;
    const gap = yield* scanner.space();
    if (!(yield* scanner.skip("</tool_call>"))) scanner.unread(gap);
    if (outcome === "complete") pieces.push({ type: "toolCall", index, call });
    return outcome;
  }
}
