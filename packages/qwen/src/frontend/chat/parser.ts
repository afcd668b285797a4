// Splits what a model writes into reasoning, text and tool calls, as it comes.
import { randomBytes } from "node:crypto";
import type { AnswerPiece, Tool } from "../../api.ts";
import { readJsonCall } from "./json-call.ts";
import { type Reading, Scanner } from "./scanner.ts";
import { type Parameter, parametersOf } from "./schema.ts";
import { readXmlCall } from "./xml-call.ts";

export type Piece = AnswerPiece | { readonly type: "text"; readonly text: string };

export interface AnswerShape {
  /** "open": the prompt ends inside a think block. "possible": the model may open one. */
  readonly reasoning: "open" | "possible" | "none";
  readonly callForm: "xml" | "json";
  /** Without any, the markup of a call is text. */
  readonly tools: readonly Tool[];
  /** The answer ends with its first call. */
  readonly singleCall: boolean;
}

export const PLAIN_TEXT: AnswerShape = { reasoning: "none", callForm: "xml", tools: [], singleCall: false };

interface CallWriter {
  /** Gives false if a call of that name is no call. */
  start(name: string): boolean;
  write(json: string): void;
  typesOf(parameter: string): ReadonlySet<string>;
}

/** Reads what is between a call's outer tags. With "none", it has written nothing. */
export type CallReader = (scanner: Scanner, call: CallWriter) => Reading<"none" | "broken" | "whole">;

/** Text whose white space is held back until more text shows that it is not at an end. */
class Prose {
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
  /** Nothing more is read: the one call that was allowed is whole. */
  done = false;
  readonly #shape: AnswerShape;
  readonly #scanner = new Scanner();
  readonly #reading: Reading;
  #pieces: Piece[] = [];
  #calls = 0;

  constructor(shape: AnswerShape) {
    this.#shape = shape;
    this.#reading = this.#read();
  }

  /** Gives what has become certain. With an ending, that is all the rest. */
  push(text: string, ending?: Scanner["ending"]): Piece[] {
    this.#scanner.push(text);
    this.#scanner.ending = ending;
    this.#reading.next();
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

  *#read(): Reading {
    const scanner = this.#scanner;
    let thinks = this.#shape.reasoning === "open";
    if (this.#shape.reasoning === "possible") {
      const gap = yield* scanner.space();
      thinks = yield* scanner.skip("<think>");
      if (!thinks) scanner.unread(gap);
    }
    if (thinks) {
      yield* this.#readReasoning();
      yield* scanner.space();
    }
    if (this.#shape.tools.length > 0) yield* this.#readTextAndCalls();
    else yield* scanner.until([], this.#writer("text"));
  }

  *#readReasoning(): Reading {
    const scanner = this.#scanner;
    const prose = new Prose(this.#writer("reasoning"));
    yield* scanner.space();
    const ends = this.#shape.tools.length > 0 ? ["</think>", "<tool_call>"] : ["</think>"];
    while ((yield* scanner.until(ends, prose.write)) === "<tool_call>") {
      scanner.record();
      if (yield* this.#readLastCalls()) return;
      scanner.unread(scanner.tape);
      prose.write("<tool_call>");
    }
  }

  /** Calls inside reasoning count only if the answer ends with them. Otherwise they are drafts, or mentions. */
  *#readLastCalls(): Reading<boolean> {
    const scanner = this.#scanner;
    const pieces: Piece[] = [];
    let whole: boolean;
    do {
      whole = (yield* this.#readCall(pieces, false)) === "whole" && !scanner.tape.includes("</think>");
      if (whole) yield* scanner.space();
    } while (whole && (yield* scanner.skip("<tool_call>")));
    if (whole && (yield* scanner.skip("</think>"))) yield* scanner.space();
    if (!whole || !scanner.exhausted || scanner.ending === "cut") {
      this.#calls = 0;
      return false;
    }
    this.#pieces.push(...pieces.filter((piece) => !this.#shape.singleCall || ("index" in piece && piece.index === 0)));
    return true;
  }

  *#readTextAndCalls(): Reading {
    const scanner = this.#scanner;
    const prose = new Prose(this.#writer("text"));
    // Models sometimes leave out the outer tag.
    const openers = this.#shape.callForm === "xml" ? ["<tool_call>", "<function="] : ["<tool_call>"];
    for (;;) {
      const opener = yield* scanner.until(openers, prose.write);
      if (!opener) break;
      const bare = opener === "<function=";
      if (bare) scanner.unread(opener);
      scanner.record();
      const outcome =
        bare && !prose.atLineStart ? "none" : yield* this.#readCall(this.#pieces, prose.atLineStart && !bare);
      if (outcome === "none") {
        scanner.unread(scanner.tape);
        if (bare) yield* scanner.skip(opener);
        prose.write(opener);
        continue;
      }
      this.done = this.#shape.singleCall;
      if (this.done) return;
      prose.held = yield* scanner.space();
      if (!prose.begun || scanner.exhausted) prose.held = "";
    }
    if (prose.held) this.#writer("text")(prose.held);
  }

  /** With `anyName`, a tool that was not declared is called too, so that the caller can tell the model so. */
  *#readCall(pieces: Piece[], anyName: boolean): ReturnType<CallReader> {
    const scanner = this.#scanner;
    const index = this.#calls;
    const call = { id: `call_${randomBytes(12).toString("hex")}`, name: "", arguments: "" };
    let parameters = new Map<string, Parameter>();
    yield* scanner.space();
    const outcome = yield* (this.#shape.callForm === "xml" ? readXmlCall : readJsonCall)(scanner, {
      start: (name) => {
        const tool = this.#shape.tools.find((declared) => declared.name === name);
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
    if (outcome === "whole") pieces.push({ type: "toolCall", index, call });
    return outcome;
  }
}
