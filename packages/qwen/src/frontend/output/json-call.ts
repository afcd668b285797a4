// A call in Qwen3's form: {"name": NAME, "arguments": {…}}.

import { isObject, parseJson } from "../json/values.ts";
import type { CallReader } from "./call-reader.ts";
import type { Parse, Scanner } from "./scanner.ts";

const USUAL_PREFIX = /^\{\s*"name"\s*:\s*"([^"\\]+)"\s*,\s*"(?:arguments|parameters)"\s*:\s*$/;

/** Reads the rest of a string after its opening quote. Raw line ends and tabs, which models do write, are escaped. */
function* readString(scanner: Scanner, write: (json: string) => void): Parse {
  const escaping = (text: string): void => write(JSON.stringify(text).slice(1, -1));
  for (;;) {
    const found = yield* scanner.until(['"', "\\"], escaping);
    if (found) write(found);
    if (found !== "\\") return;
    write(yield* scanner.character());
  }
}

/** Reads JSON until as many brackets have closed as were open, or one opens at a depth of `stopAt`. */
function* readBrackets(
  scanner: Scanner,
  write: (json: string) => void,
  open: number,
  stopAt?: number,
): Parse<"closed" | "stopped" | undefined> {
  for (let depth = open; ; ) {
    const found = yield* scanner.until(['"', "{", "[", "}", "]", "</tool_call>"], write);
    if (found === "</tool_call>" || (found === "{" && depth === stopAt)) {
      scanner.unread(found);
      return found === "{" ? "stopped" : undefined;
    }
    if (!found) return undefined;
    write(found);
    if (found === '"') yield* readString(scanner, write);
    else depth += "{[".includes(found) ? 1 : -1;
    if (depth === 0) return "closed";
  }
}

export const readJsonCall: CallReader = function* (scanner, call) {
  if (!(yield* scanner.sees("{"))) return "none";
  let text = "";
  const collect = (json: string): void => {
    text += json;
  };
  const prefix = yield* readBrackets(scanner, collect, 0, 1);
  const name = prefix === "stopped" && USUAL_PREFIX.exec(text)?.[1];
  if (name) {
    if (!call.start(name)) return "none";
    if (!(yield* readBrackets(scanner, call.write, 0))) return "truncated";
    yield* readBrackets(scanner, () => {}, 1);
    return "complete";
  }
  // With other keys or another order, the call can't be streamed and is parsed at its end.
  if (prefix === "stopped") yield* readBrackets(scanner, collect, 1);
  const whole = parseJson(text);
  if (!isObject(whole) || typeof whole.name !== "string" || !call.start(whole.name)) return "none";
  const given = whole.arguments ?? whole.parameters ?? {};
  call.write(typeof given === "string" ? given : JSON.stringify(given));
  return "complete";
};
