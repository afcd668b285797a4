// JSON that passes through as text. As a JavaScript value it would lose the order of integer-like keys, and the digits
// of numbers such as 1.0 or 2^64, and so a model would find a call in its history that it did not write.
import * as z from "zod";
import { isObject } from "./fields.ts";

export class Verbatim {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** A call's arguments as JSON text, whether they came as that or as an object that `keepVerbatim` has replaced. */
export const argumentsText = z.preprocess(
  (value) => (value instanceof Verbatim ? value.text : value),
  z.string({ error: "expected an object, or its JSON as text" }),
);

/** Like `JSON.stringify`, but it writes a `Verbatim` as it is. */
export function stringifyVerbatim(value: unknown): string {
  if (value instanceof Verbatim) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringifyVerbatim).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${stringifyVerbatim(member)}`).join(",")}}`;
}

/** The strings, marks and other values of valid JSON. A regular expression for a whole string would overflow on a long one. */
export function* tokensOf(source: string): Generator<string, void> {
  const token = /["{}[\],:]|[^\s"{}[\],:]+/g;
  const quoteOrEscape = /"|\\./g;
  for (let found = token.exec(source); found; found = token.exec(source)) {
    if (found[0] === '"') {
      quoteOrEscape.lastIndex = token.lastIndex;
      while (quoteOrEscape.exec(source)![0] !== '"');
      token.lastIndex = quoteOrEscape.lastIndex;
    }
    yield source.slice(found.index, token.lastIndex);
  }
}

/** Clients space and escape JSON as they like. This is how models write it. */
function respell(token: string): string {
  if (token === "," || token === ":") return `${token} `;
  return token[0] === '"' && token.includes("\\") ? JSON.stringify(JSON.parse(token)) : token;
}

function hasObjectAt(value: unknown, [step, ...rest]: readonly string[]): boolean {
  if (step === undefined) return isObject(value);
  if (step === "*") return Array.isArray(value) && value.some((item) => hasObjectAt(item, rest));
  return isObject(value) && hasObjectAt(value[step], rest);
}

/** In `json`, which `source` parsed to, replaces each object at `pattern` with a `Verbatim`. "*" is any item of a list. */
export function keepVerbatim({ json, source }: { json: unknown; source: string }, pattern: readonly string[]): void {
  if (!hasObjectAt(json, pattern)) return;
  /** The key or index being read in each open object or list. */
  const path: (string | number)[] = [];
  const isAtPattern = (): boolean =>
    path.length === pattern.length && path.every((key, at) => pattern[at] === (typeof key === "number" ? "*" : key));
  let kept: string[] | undefined;
  let previous = "";
  for (const token of tokensOf(source)) {
    if (token === "{" && isAtPattern()) kept = [];
    kept?.push(respell(token));
    const key = path.at(-1);
    if (token === "{" || token === "[") path.push(token === "[" ? 0 : "");
    else if (token === "," && typeof key === "number") path[path.length - 1] = key + 1;
    else if (token === ":" && path.length <= pattern.length) path[path.length - 1] = JSON.parse(previous);
    else if (token === "}" || token === "]") path.pop();
    if (kept && path.length === pattern.length) {
      const holder = path.slice(0, -1).reduce<unknown>((outer, step) => Object(outer)[step], json);
      const name = pattern.at(-1)!;
      // Where the source repeats a key, `json` has only the last of its values.
      if (isObject(holder) && isObject(holder[name])) holder[name] = new Verbatim(kept.join(""));
      kept = undefined;
    }
    previous = token;
  }
}
