// Reads one tool call, in either form, into the pieces that a client sees.
import { randomBytes } from "node:crypto";
import type { Tool } from "../../api.ts";
import { ValueSchema } from "../json/value-schema.ts";
import type { CallWriter } from "./call-reader.ts";
import { readJsonCall } from "./json-call.ts";
import { appendPiece, type Piece } from "./pieces.ts";
import type { Parse, Scanner } from "./scanner.ts";
import type { AnswerSyntax } from "./syntax.ts";
import { unmarked } from "./tags.ts";
import { readXmlCall } from "./xml-call.ts";

/**
 * "complete": the call was read to its end. "cut": the token limit ended the answer inside it, and all the text has been
 * consumed. "none": the markup is no call, or one that can't be recovered, and so is text.
 */
export type CallOutcome = "complete" | "cut" | "none";

export interface CallPlace {
  /** How many calls came before. */
  readonly index: number;
  /** The call began with its outer tag. */
  readonly tagged: boolean;
  /** A tool that was not declared is called too, so that the caller can tell the model so. */
  readonly anyName: boolean;
}

class PendingCall implements CallWriter {
  readonly parameters: ValueSchema;
  readonly constrained: boolean;
  /** Whether the client has been told of the call, which can't be taken back. */
  shown = false;
  readonly #call: { id: string; name: string; arguments: string };
  readonly #index: number;
  readonly #pieces: Piece[];

  constructor(tool: Tool, constrained: boolean, index: number, pieces: Piece[]) {
    this.parameters = new ValueSchema(tool.parameters);
    this.constrained = constrained;
    this.#call = { id: `call_${randomBytes(12).toString("hex")}`, name: tool.name, arguments: "" };
    this.#index = index;
    this.#pieces = pieces;
  }

  write(text: string): void {
    this.#call.arguments += text;
    if (this.shown && text) appendPiece(this.#pieces, { type: "toolCallDelta", index: this.#index, text });
  }

  readonly stream = (text: string): void => {
    this.show();
    this.write(text);
  };

  show(): void {
    if (this.shown) return;
    this.shown = true;
    const { id, name, arguments: text } = this.#call;
    this.#pieces.push({ type: "toolCallStart", index: this.#index, id, name });
    if (text) this.#pieces.push({ type: "toolCallDelta", index: this.#index, text });
  }

  complete(): void {
    this.show();
    this.#pieces.push({ type: "toolCall", index: this.#index, call: this.#call });
  }
}

function toolNamed(tools: readonly Tool[], name: string, anyName: boolean): Tool | undefined {
  const find = (wanted: string): Tool | undefined => tools.find((tool) => tool.name === wanted);
  const declared = find(name) ?? find(name.replace(/^functions?\./, ""));
  return declared ?? (anyName && /^\w[\w.:-]*$/.test(name) ? { name } : undefined);
}

/** Consumes the tags that close a call, spare ones too. With `isLast`, nothing after the outer tag is awaited. */
function* skipClosers(scanner: Scanner, isLast: boolean): Parse<CallOutcome> {
  const outer = [scanner.tags.callEnd, unmarked(scanner.tags.callEnd)];
  const closers = ["</parameter>", "</function>", ...outer];
  let isClosed = false;
  while (!(isClosed && isLast)) {
    const gap = yield* scanner.space();
    const closer = yield* scanner.skip(...closers);
    if (closer) isClosed ||= outer.includes(closer);
    else if (scanner.starved) {
      scanner.rest();
      return isClosed ? "complete" : "cut";
    } else {
      scanner.unread(gap);
      break;
    }
  }
  return "complete";
}

/** Reads from after the outer tag. `shown` tells whether `pieces` got a start of the call, even if it then failed. */
export function* readCall(
  scanner: Scanner,
  syntax: AnswerSyntax,
  { index, tagged, anyName }: CallPlace,
  pieces: Piece[],
): Parse<{ outcome: CallOutcome; shown: boolean }> {
  let call = undefined as PendingCall | undefined;
  scanner.starved = false;
  while (yield* scanner.skipAfterSpace(scanner.tags.call));
  yield* scanner.space();
  // Models fall back on the form of another generation.
  const reader = (yield* scanner.sees("{")) ? readJsonCall : readXmlCall;
  const isWhole = yield* reader(scanner, (name) => {
    const tool = toolNamed(syntax.tools, name, anyName);
    const constrained = tagged && Boolean(syntax.constrainedCalls || tool?.strict);
    call = tool && new PendingCall(tool, constrained, index, pieces);
    return call;
  });
  if (!isWhole) {
    if (!scanner.starved) return { outcome: "none", shown: call?.shown ?? false };
    scanner.rest();
    call?.show();
    return { outcome: "cut", shown: call !== undefined };
  }
  call!.complete();
  return { outcome: yield* skipClosers(scanner, syntax.singleCall), shown: true };
}
