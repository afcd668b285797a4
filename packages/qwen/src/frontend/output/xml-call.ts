// A call in Qwen3.5's and 3.6's form: <function=NAME>, then <parameter=KEY>VALUE</parameter> for each argument.

import { isObject, parseJson, typeOf } from "../json/values.ts";
import type { CallReader } from "./call-reader.ts";
import type { Parse, Scanner } from "./scanner.ts";

/** Qwen3.5's template writes these as Python does. */
const PYTHON_WORDS = new Map([
  ["True", "true"],
  ["False", "false"],
  ["None", "null"],
]);
const NULLS = ["null", "None"];
const UNCLOSED_END = "\n</function>\n</tool_call>";

/** Strings are written raw, so only the schema can tell "7" from 7. Text that fits no other type is a string. */
function toTypedJson(text: string, types: ReadonlySet<string>): string {
  const json = PYTHON_WORDS.get(text.trim()) ?? text.trim();
  const value = parseJson(json);
  const fits = types.has("string") ? typeof value !== "string" && types.has(typeOf(value)) : value !== undefined;
  return fits ? json : JSON.stringify(text);
}

/** A closing tag ends the value only if the rest of a call follows it. Returns false if the text ends first. */
function* readValue(scanner: Scanner, write: (text: string) => void): Parse<boolean> {
  yield* scanner.skip("\n");
  for (;;) {
    const end = yield* scanner.until(["\n</parameter>", "</parameter>", UNCLOSED_END], write);
    if (end === UNCLOSED_END) scanner.unread(end);
    if (end === UNCLOSED_END || !end) return end !== undefined;
    const gap = yield* scanner.space();
    if (scanner.exhausted || (yield* scanner.sees("<parameter=", "</function>", "</tool_call>"))) return true;
    write(end);
    scanner.unread(gap);
  }
}

/** Streams a value once it can only be a string. Other values are buffered until their type can be checked. */
function* readArgument(scanner: Scanner, types: ReadonlySet<string>, write: (json: string) => void): Parse<boolean> {
  const streams = types.has("string") && types.size === (types.has("null") ? 2 : 1);
  let buffered: string | undefined = "";
  const complete = yield* readValue(scanner, (text) => {
    if (buffered === undefined) return write(JSON.stringify(text).slice(1, -1));
    buffered += text;
    if (!streams || (types.has("null") && NULLS.some((word) => word.startsWith(buffered!.trim())))) return;
    write(JSON.stringify(buffered).slice(0, -1));
    buffered = undefined;
  });
  if (complete) write(buffered === undefined ? '"' : toTypedJson(buffered, types));
  return complete;
}

export const readXmlCall: CallReader = function* (scanner, call) {
  if (!(yield* scanner.skip("<function="))) return "none";
  const name = yield* scanner.upTo(">", "\n");
  if (name.found !== ">" || !call.start(name.text.trim())) return "none";
  for (let opener = "{"; ; opener = ", ") {
    const { text, found } = yield* scanner.upTo("<parameter=", "</function>", "</tool_call>");
    if (!found && scanner.ending === "cut") return "truncated";
    if (found !== "<parameter=") {
      // Models sometimes put JSON between the function's tags.
      call.write(opener !== "{" ? "}" : isObject(parseJson(text)) ? text.trim() : "{}");
      if (found === "</tool_call>") scanner.unread(found);
      return "complete";
    }
    const key = (yield* scanner.upTo(">", "\n")).text.trim();
    call.write(`${opener}${JSON.stringify(key)}: `);
    if (!(yield* readArgument(scanner, call.typesOf(key), call.write))) return "truncated";
  }
};
