// A call in Qwen3's form: {"name": NAME, "arguments": {…}}.
import type { CallReader } from "./parser.ts";
import type { Reading, Scanner } from "./scanner.ts";
import { isObject, parseJson } from "./schema.ts";

const USUAL_HEAD = /^\{\s*"name"\s*:\s*"([^"\\]+)"\s*,\s*"(?:arguments|parameters)"\s*:\s*$/;

/** Takes one string, whose opening quote is taken. Raw line ends and tabs, which models do write, are escaped. */
function* readString(scanner: Scanner, write: (json: string) => void): Reading {
  const escaping = (text: string): void => write(JSON.stringify(text).slice(1, -1));
  for (;;) {
    const found = yield* scanner.until(['"', "\\"], escaping);
    if (found) write(found);
    if (found !== "\\") return;
    write(yield* scanner.character());
  }
}

/** Takes JSON until as many brackets have closed as were open, or one opens at a depth of `stopAt`. */
function* readBrackets(
  scanner: Scanner,
  write: (json: string) => void,
  open: number,
  stopAt?: number,
): Reading<"closed" | "stopped" | undefined> {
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
  const head = yield* readBrackets(scanner, collect, 0, 1);
  const name = head === "stopped" && USUAL_HEAD.exec(text)?.[1];
  if (name) {
    if (!call.start(name)) return "none";
    if (!(yield* readBrackets(scanner, call.write, 0))) return "broken";
    yield* readBrackets(scanner, () => {}, 1);
    return "whole";
  }
  // In any other order or spelling, the call is known only when it is whole.
  if (head === "stopped") yield* readBrackets(scanner, collect, 1);
  const whole = parseJson(text);
  if (!isObject(whole) || typeof whole.name !== "string" || !call.start(whole.name)) return "none";
  const given = whole.arguments ?? whole.parameters ?? {};
  call.write(typeof given === "string" ? given : JSON.stringify(given));
  return "whole";
};
