// A call in the form of Qwen3.5 and later: <function=NAME>, then <parameter=KEY>VALUE</parameter> for each argument.
import { isSurelyString, parameterJson, typedJson } from "./arguments.ts";
import { type CallReader, type CallWriter, escaped } from "./call-reader.ts";
import { readJsonText } from "./json-call.ts";
import type { Parse, Scanner } from "./scanner.ts";

const FUNCTION_OPENERS = ["<function=", "<function name="];
const PARAMETER_OPENERS = ["<parameter=", "<parameter name="];
const PARAMETER_END = "</parameter>";
const FUNCTION_END = "</function>";

/** Reads the rest of an opening tag, whose name may be in quotes. A line end may stand for its ">". */
function* readName(scanner: Scanner): Parse<string | undefined> {
  const { text, found } = yield* scanner.upTo(">", "\n");
  if (found === "\n") scanner.unread(found);
  return found && text.trim().replace(/^(["'])(.*)\1$/, "$2");
}

/** Consumes the rest of a well-formed call that a value quotes, from just after "<function=". */
function* skipQuotedCall(scanner: Scanner): Parse<boolean> {
  if (!(yield* readName(scanner))) return false;
  while (yield* scanner.skipAfterSpace("<parameter=")) yield* scanner.upTo(PARAMETER_END);
  return (yield* scanner.skipAfterSpace(FUNCTION_END)) !== undefined;
}

/** Reads one call's arguments. Values are raw text, so a tag ends a value only if the rest of a call follows it. */
class ArgumentReader {
  readonly #scanner: Scanner;
  readonly #call: CallWriter;
  readonly #keys = new Set<string>();
  /** What ends the call. All but the first show that closing tags were left out. */
  readonly #ends: readonly string[];

  constructor(scanner: Scanner, call: CallWriter) {
    this.#scanner = scanner;
    this.#call = call;
    this.#ends = [FUNCTION_END, scanner.tags.callEnd, scanner.tags.call, "<function="];
  }

  *read(): Parse<boolean> {
    const [scanner, call] = [this.#scanner, this.#call];
    yield* scanner.space();
    if (yield* scanner.sees("{")) return yield* this.#readJson();
    for (;;) {
      yield* this.#skipClosers();
      if (scanner.exhausted ? scanner.ending === "whole" : yield* scanner.sees(...this.#ends)) break;
      const key = yield* this.#readKey();
      if (key === undefined) return false;
      call.write(`${this.#keys.size === 0 ? "{" : ", "}${JSON.stringify(key)}: `);
      this.#keys.add(key);
      if (!(yield* this.#readArgument(key))) return false;
    }
    call.write(this.#keys.size === 0 ? "{}" : "}");
    yield* scanner.skip(FUNCTION_END);
    return true;
  }

  /** Consumes white space, and closing tags of any name that don't end the call. */
  *#skipClosers(): Parse {
    const scanner = this.#scanner;
    for (;;) {
      yield* scanner.space();
      const start = scanner.position;
      if ((yield* scanner.sees(...this.#ends)) || !(yield* scanner.skip("</"))) return;
      const name = yield* readName(scanner);
      if (name === undefined ? scanner.ending === "whole" : !/^[\w-]+$/.test(name)) return scanner.rewind(start);
    }
  }

  /** Models sometimes put JSON between the function's tags. */
  *#readJson(): Parse<boolean> {
    const text = yield* readJsonText(this.#scanner);
    const json = text && typedJson(text, this.#call.parameters);
    if (!json) return false;
    this.#call.write(json);
    return true;
  }

  /** Also takes `<KEY>` for a parameter of the tool. */
  *#readKey(): Parse<string | undefined> {
    const scanner = this.#scanner;
    if (yield* scanner.skip(...PARAMETER_OPENERS)) return yield* readName(scanner);
    const key = (yield* scanner.skip("<")) && (yield* readName(scanner));
    return key && this.#call.parameters.declares(key) ? key : undefined;
  }

  /** Streams a value once it can only be a string. Other values are buffered until their type can be checked. */
  *#readArgument(key: string): Parse<boolean> {
    const call = this.#call;
    const schema = call.parameters.property(key);
    let streams = isSurelyString("", schema);
    if (streams) call.stream('"');
    const value = yield* this.#readValue(key, (piece, all) => {
      if (streams) return call.stream(escaped(piece));
      streams = isSurelyString(all, schema);
      if (streams) call.stream(`"${escaped(all)}`);
    });
    if (value !== undefined) call.write(streams ? '"' : parameterJson(value, schema, call.constrained));
    return value !== undefined;
  }

  /** Returns the value, or undefined if the answer ends inside it. */
  *#readValue(key: string, onText: (piece: string, all: string) => void): Parse<string | undefined> {
    const scanner = this.#scanner;
    const mends = !this.#call.constrained;
    let value = "";
    const write = (piece: string): void => {
      value += piece;
      onText(piece, value);
    };
    const lineEnd = yield* scanner.skip("\n", "\r\n");
    const ownEnd = `</${key}>`;
    const closers = mends ? [PARAMETER_END, FUNCTION_END, scanner.tags.callEnd, ownEnd] : [PARAMETER_END];
    const delimiters = [
      ...closers.flatMap((closer) => [(lineEnd ?? "\n") + closer, closer]),
      ...(mends ? ["\n<parameter=", "<function="] : []),
    ];
    for (;;) {
      const found = yield* scanner.until(delimiters, write);
      if (!found) return undefined;
      const after = scanner.position;
      const tag = found.trimStart();
      if (tag === "<function=") {
        if (!(yield* skipQuotedCall(scanner)) && !scanner.starved) scanner.rewind(after);
      } else {
        // A value that opens an element itself, as a page of HTML does, closes it too.
        const element = tag === scanner.tags.callEnd ? "tool_call" : tag === ownEnd ? key : undefined;
        const isContent = element !== undefined && tag !== PARAMETER_END && value.includes(`<${element}`);
        const isInline = lineEnd !== undefined && found === tag;
        const ends = !isContent && (yield* this.#endsValue(tag, isInline));
        if (!ends && scanner.starved) return undefined;
        scanner.rewind(after);
        if (ends && tag !== ownEnd) scanner.unread(tag);
        if (ends) return value;
      }
      write(scanner.textSince(after - found.length));
    }
  }

  /** Looks at what follows a tag in a value. `isInline`: the value began on a line of its own, but the tag did not. */
  *#endsValue(tag: string, isInline: boolean): Parse<boolean> {
    const scanner = this.#scanner;
    const { call, callEnd } = scanner.tags;
    if (tag === "<parameter=") {
      const key = yield* readName(scanner);
      return key !== undefined && this.#call.parameters.declares(key) && !this.#keys.has(key);
    }
    const isLast = tag === FUNCTION_END || tag === callEnd;
    yield* scanner.space();
    if (tag === PARAMETER_END) {
      if (isInline && (yield* scanner.sees(PARAMETER_END))) return false;
      yield* this.#skipClosers();
    }
    if (scanner.exhausted) return scanner.ending === "whole" || tag === PARAMETER_END;
    if (isLast) return (yield* scanner.sees(call, callEnd)) !== undefined;
    if (yield* scanner.sees(...PARAMETER_OPENERS, ...this.#ends)) return true;
    return tag !== PARAMETER_END && (yield* this.#readKey()) !== undefined;
  }
}

export const readXmlCall: CallReader = function* (scanner, begin) {
  if (!(yield* scanner.skip(...FUNCTION_OPENERS))) return false;
  const name = yield* readName(scanner);
  const call = name === undefined ? undefined : begin(name);
  return call !== undefined && (yield* new ArgumentReader(scanner, call).read());
};
