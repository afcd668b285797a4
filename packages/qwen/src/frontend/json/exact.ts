// JSON that keeps what `JSON.parse` loses: the order of keys such as "2" and "1", and the digits of numbers.

export class JsonNumber {
  /** A number in JSON's syntax. */
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export type Json = null | boolean | string | JsonNumber | Json[] | Map<string, Json>;

const MAX_DEPTH = 256;
const SPACE = /\s*/y;
/** A number, a literal or a key without quotes. */
const WORD = /[\p{L}\p{N}_$+.-]+/uy;
const LITERALS = new Map<string, Json>([
  ["true", true],
  ["false", false],
  ["null", null],
  ["none", null],
]);
const CLOSERS = new Map([
  ["{", "}"],
  ["[", "]"],
  ["(", ")"],
]);
const ESCAPES: Record<string, string> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };

/** Takes JSON's escapes and Python's. As in Python, an unknown one such as `\d` keeps its backslash. */
export function unescaped(text: string): string {
  return text.replace(/\\(u[\da-fA-F]{4}|x[\da-fA-F]{2}|[bfnrt"'\\/])/g, (_, code: string) =>
    code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code),
  );
}

/** Also takes a plus sign, leading zeros, and a point with digits on one side only. */
function numberOf(word: string): JsonNumber | undefined {
  const [, sign, whole, fraction, exponent = ""] = /^([+-]?)(\d*)(?:\.(\d*))?([eE][+-]?\d+)?$/.exec(word) ?? [];
  if (!whole && !fraction) return undefined;
  const digits = whole!.replace(/^0+/, "") || "0";
  return new JsonNumber(`${sign === "-" ? "-" : ""}${digits}${fraction ? `.${fraction}` : ""}${exponent}`);
}

/** Its methods return undefined where the text is not a value. */
class Reader {
  readonly #text: string;
  #at = 0;

  constructor(text: string) {
    this.#text = text;
  }

  all(): Json | undefined {
    const value = this.#value(0);
    return this.#peek() === "" ? value : undefined;
  }

  #match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.#text)?.[0];
    this.#at += found?.length ?? 0;
    return found;
  }

  #peek(): string {
    this.#match(SPACE);
    return this.#text.charAt(this.#at);
  }

  #skip(character: string): boolean {
    const found = this.#peek() === character;
    if (found) this.#at++;
    return found;
  }

  #string(): string | undefined {
    const quote = this.#peek();
    if (quote !== '"' && quote !== "'") return undefined;
    for (let end = this.#at + 1; end < this.#text.length; end += this.#text[end] === "\\" ? 2 : 1) {
      if (this.#text[end] !== quote) continue;
      const content = this.#text.slice(this.#at + 1, end);
      this.#at = end + 1;
      return unescaped(content);
    }
    return undefined;
  }

  #value(depth: number): Json | undefined {
    const opener = this.#peek();
    const closer = CLOSERS.get(opener);
    if (!closer) {
      const word = this.#match(WORD)?.toLowerCase();
      return word === undefined ? this.#string() : LITERALS.has(word) ? LITERALS.get(word) : numberOf(word);
    }
    if (depth === MAX_DEPTH) return undefined;
    this.#at++;
    const entries: [string, Json][] = [];
    while (!this.#skip(closer)) {
      const key = opener === "{" ? (this.#string() ?? this.#match(WORD)) : "";
      if (key === undefined || (opener === "{" && !this.#skip(":"))) return undefined;
      const value = this.#value(depth + 1);
      if (value === undefined || !(this.#skip(",") || this.#peek() === closer)) return undefined;
      entries.push([key, value]);
    }
    return opener === "{" ? new Map(entries) : entries.map(([, value]) => value);
  }
}

/**
 * Reads JSON, and what models write in its place: Python's literals, single quotes, keys without quotes, trailing
 * commas, and raw line ends in strings. Undefined if the text is none of these; nothing that is missing is made up.
 */
export function readJson(text: string): Json | undefined {
  return new Reader(text).all();
}

export interface JsonLayout {
  /** After an item, and after a key. */
  readonly separators?: readonly [string, string] | undefined;
  readonly indent?: string | undefined;
  readonly sortKeys?: boolean | undefined;
}

/** Lays the value out as Python's `json.dumps` does, which is how Qwen's models write it. */
export function writeJson(value: Json, layout: JsonLayout = {}, margin = "\n"): string {
  if (value instanceof JsonNumber) return value.text;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const { indent, sortKeys, separators: [comma, colon] = [indent === undefined ? ", " : ",", ": "] } = layout;
  const inner = margin + (indent ?? "");
  const items = Array.isArray(value)
    ? value.map((item) => writeJson(item, layout, inner))
    : (sortKeys ? [...value.keys()].sort() : [...value.keys()]).map(
        (key) => JSON.stringify(key) + colon + writeJson(value.get(key)!, layout, inner),
      );
  const body =
    indent === undefined || items.length === 0 ? items.join(comma) : inner + items.join(comma + inner) + margin;
  return Array.isArray(value) ? `[${body}]` : `{${body}}`;
}
