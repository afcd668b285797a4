// A call in Qwen3.5's and 3.6's form: <function=NAME>, then <parameter=KEY>VALUE</parameter> for each argument.
import type { CallReader } from "./parser.ts";
import type { Reading, Scanner } from "./scanner.ts";
import { isObject, parseJson, typeOf } from "./schema.ts";

/** Qwen3.5's template writes these as Python does. */
const PYTHON_WORDS = new Map([
  ["True", "true"],
  ["False", "false"],
  ["None", "null"],
]);
const NULLS = ["null", "None"];
const UNCLOSED_END = "\n</function>\n</tool_call>";

/** Strings are written raw, so only the schema can tell "7" from 7. What fits no other of its types is a string. */
function typed(text: string, types: ReadonlySet<string>): string {
  const json = PYTHON_WORDS.get(text.trim()) ?? text.trim();
  const value = parseJson(json);
  const fits = types.has("string") ? typeof value !== "string" && types.has(typeOf(value)) : value !== undefined;
  return fits ? json : JSON.stringify(text);
}

/** A closing tag ends the value only if the rest of a call follows it. Gives false if the text ends first. */
function* readValue(scanner: Scanner, write: (text: string) => void): Reading<boolean> {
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

/** A string is written as it comes, once it can be nothing else. Other values wait until they can be checked. */
function* readArgument(scanner: Scanner, types: ReadonlySet<string>, write: (json: string) => void): Reading<boolean> {
  const streams = types.has("string") && types.size === (types.has("null") ? 2 : 1);
  let held: string | undefined = "";
  const whole = yield* readValue(scanner, (text) => {
    if (held === undefined) return write(JSON.stringify(text).slice(1, -1));
    held += text;
    if (!streams || (types.has("null") && NULLS.some((word) => word.startsWith(held!.trim())))) return;
    write(JSON.stringify(held).slice(0, -1));
    held = undefined;
  });
  if (whole) write(held === undefined ? '"' : typed(held, types));
  return whole;
}

export const readXmlCall: CallReader = function* (scanner, call) {
  if (!(yield* scanner.skip("<function="))) return "none";
  const name = yield* scanner.upTo(">", "\n");
  if (name.found !== ">" || !call.start(name.text.trim())) return "none";
  for (let opener = "{"; ; opener = ", ") {
    const { text, found } = yield* scanner.upTo("<parameter=", "</function>", "</tool_call>");
    if (!found && scanner.ending === "cut") return "broken";
    if (found !== "<parameter=") {
      // Models sometimes put JSON between the function's tags.
      call.write(opener !== "{" ? "}" : isObject(parseJson(text)) ? text.trim() : "{}");
      if (found === "</tool_call>") scanner.unread(found);
      return "whole";
    }
    const key = (yield* scanner.upTo(">", "\n")).text.trim();
    call.write(`${opener}${JSON.stringify(key)}: `);
    if (!(yield* readArgument(scanner, call.typesOf(key), call.write))) return "broken";
  }
};
