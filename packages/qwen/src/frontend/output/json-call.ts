// A call in Qwen3's form: {"name": NAME, "arguments": {…}}.
import { readJson, unescaped, writeJson } from "../json/exact.ts";
import { parseJson } from "../json/values.ts";
import { typedJson } from "./arguments.ts";
import { type CallReader, type CallWriter, escaped } from "./call-reader.ts";
import type { Parse, Scanner } from "./scanner.ts";

const USUAL_PREFIX = /^\s*"name"\s*:\s*"([^"\\]+)"\s*,\s*"(?:arguments|parameters)"\s*:\s*$/;
const OPENERS = ["{", "[", "("];
const CLOSERS = ["}", "]", ")"];
const ESCAPES = [..."\"'\\/bfnrt"];
const HEX_DIGITS = [..."0123456789abcdefABCDEF"];

/** Reads a string after its opening quote, and writes its content as JSON. Valid escapes stay as they are written. */
function* readString(scanner: Scanner, quote: string, write: (json: string) => void): Parse<boolean> {
  for (;;) {
    const found = yield* scanner.until([quote, "\\"], (text) => write(escaped(text)));
    if (found !== "\\") return found !== undefined;
    const start = scanner.position - 1;
    if (yield* scanner.skip("u")) for (let digit = 0; digit < 4; digit++) yield* scanner.skip(...HEX_DIGITS);
    else yield* scanner.skip(...ESCAPES);
    const sequence = scanner.since(start);
    write(parseJson(`"${sequence}"`) === undefined ? escaped(unescaped(sequence)) : sequence);
  }
}

/** Reads up to one of `stops` that is outside all strings and brackets, and leaves it. Undefined if none comes. */
function* readUpTo(scanner: Scanner, stops: readonly string[]): Parse<string | undefined> {
  const start = scanner.position;
  const { callEnd } = scanner.tags;
  for (let depth = 0; ; ) {
    const { found } = yield* scanner.upTo('"', "'", ...OPENERS, ...CLOSERS, callEnd, ...(depth === 0 ? stops : []));
    if (!found) return undefined;
    if (found === callEnd || (depth === 0 && stops.includes(found))) {
      scanner.unread(found);
      return stops.includes(found) && depth === 0 ? scanner.textSince(start) : undefined;
    }
    if (found === '"' || found === "'") yield* readString(scanner, found, () => {});
    else depth += OPENERS.includes(found) ? 1 : -1;
  }
}

/** Reads the text of the object that comes next. */
export function* readJsonText(scanner: Scanner): Parse<string | undefined> {
  yield* scanner.skip("{");
  const members = yield* readUpTo(scanner, ["}"]);
  return members !== undefined && (yield* scanner.skip("}")) ? `{${members}}` : undefined;
}

/** Reads the arguments after their opening brace, one at a time, so that a string can be streamed. */
function* readArguments(scanner: Scanner, call: CallWriter): Parse<boolean> {
  for (let before = "{"; ; ) {
    const gap = yield* scanner.space();
    if (yield* scanner.skip("}")) {
      call.write(`${before.replace(/,$/, "")}${gap}}`);
      return true;
    }
    const keyText = (yield* readUpTo(scanner, [":", "}"]))?.trim();
    const key = keyText && (/^["']/.test(keyText) ? readJson(keyText) : /^[\w$.-]+$/.exec(keyText)?.[0]);
    if (typeof key !== "string" || !(yield* scanner.skip(":"))) return false;
    call.write(`${before}${gap}${JSON.stringify(key)}:${yield* scanner.space()}`);
    const schema = call.parameters.property(key);
    const quote = (schema.types.size === 0 || schema.types.has("string")) && (yield* scanner.skip('"', "'"));
    if (quote) {
      call.stream('"');
      if (!(yield* readString(scanner, quote, call.stream))) return false;
      call.write('"');
    } else {
      const text = yield* readUpTo(scanner, [",", "}"]);
      const json = text && (call.constrained && parseJson(text) !== undefined ? text.trim() : typedJson(text, schema));
      if (!json) return false;
      call.write(json + text.slice(text.trimEnd().length));
    }
    before = (yield* scanner.space()) + ((yield* scanner.skip(",")) ?? "");
    if (!before.endsWith(",") && !(yield* scanner.sees("}"))) return false;
  }
}

/** With other keys or another order, the call can't be streamed, and is parsed at its end. */
function* readWholeCall(scanner: Scanner, begin: (name: string) => CallWriter | undefined): Parse<boolean> {
  const members = yield* readUpTo(scanner, ["}", scanner.tags.callEnd]);
  const outer = members === undefined ? undefined : readJson(`{${members}}`);
  if (!(outer instanceof Map)) return false;
  yield* scanner.skip("}");
  const inner = outer.get("function");
  const whole = inner instanceof Map ? inner : outer;
  const name = whole.get("name") ?? inner;
  const call = typeof name === "string" ? begin(name) : undefined;
  // Without either key, the arguments stand beside the name.
  const beside = new Map([...whole].filter(([key]) => !["name", "function", "type", "id"].includes(key)));
  const key = ["arguments", "parameters"].find((one) => whole.has(one));
  const given = key ? (whole.get(key) ?? "") : beside;
  const json = call && typedJson(typeof given === "string" ? given || "{}" : writeJson(given), call.parameters);
  if (!json?.startsWith("{")) return false;
  call!.write(json);
  return true;
}

export const readJsonCall: CallReader = function* (scanner, begin) {
  if (!(yield* scanner.skip("{"))) return false;
  const start = scanner.position;
  const name = USUAL_PREFIX.exec((yield* readUpTo(scanner, ["{", "}"])) ?? "")?.[1];
  if (name === undefined || !(yield* scanner.skip("{"))) {
    scanner.rewind(start);
    return yield* readWholeCall(scanner, begin);
  }
  const call = begin(name);
  if (!call || !(yield* readArguments(scanner, call))) return false;
  // The last brace may be missing or doubled, and other keys may come before it.
  if (yield* scanner.skipAfterSpace(",")) yield* readUpTo(scanner, ["}"]);
  while (yield* scanner.skipAfterSpace("}"));
  return true;
};
