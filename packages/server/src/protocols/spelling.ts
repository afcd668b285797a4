// Schemas are plain values that remember their spelling. `JSON.parse` sorts integer-like keys and reads 1.0 as 1, but a
// chat template must see them as the client wrote them, and an answer follows the order of a schema's properties.
import { isObject } from "./fields.ts";
import { tokensOf } from "./verbatim.ts";

/** Node 22 has it, but not TypeScript's library. */
const { rawJSON } = JSON as JSON & { rawJSON(text: string): object };

/** Three times what a thousand usual tools take. A larger body is left as `JSON.parse` has it, to spare the main thread. */
const MAX_TOKENS = 2 ** 19;
/** The fields of a body, in any API, that hold schemas or a template's variables. */
const SCHEMA_FIELDS = [
  ...["tools", "chat_template_kwargs", "response_format", "text", "output_config", "output_format"],
  ...["json_schema", "guided_json", "structured_outputs"],
];

/** A value, and its text if it is a number that JavaScript would write otherwise. */
type Member = readonly [value: unknown, digits?: string];

/** The object or list. Where `JSON.stringify` would not give its text back, a hidden `toJSON` sees to that. */
function containerOf(members: Map<string | number, Member>, isList: boolean): object {
  const build = (each: (member: Member) => unknown): object =>
    isList
      ? Array.from(members.values(), each)
      : Object.fromEntries(Array.from(members, ([key, member]) => [key, each(member)]));
  const container = build(([value]) => value);
  const keys = isList ? [] : ([...members.keys()] as string[]);
  const isReordered = !isList && Object.keys(container).some((key, at) => key !== keys[at]);
  if (members.has("toJSON") || !(isReordered || members.values().some(([, digits]) => digits))) return container;
  const spelled = build(([value, digits]) => (digits ? rawJSON(digits) : value));
  const ordered = isReordered ? new Proxy(spelled, { ownKeys: () => keys }) : spelled;
  return Object.defineProperty(container, "toJSON", { value: () => ordered });
}

/** Reads valid JSON. Its methods throw a `RangeError` if that is too large or too deep. */
class Reader {
  readonly #tokens: Iterator<string, void>;
  #left = MAX_TOKENS;

  constructor(source: string) {
    this.#tokens = tokensOf(source);
  }

  #next(): string {
    if (--this.#left < 0) throw new RangeError("too many tokens");
    return this.#tokens.next().value!;
  }

  #skip(first: string): void {
    for (let token = first, depth = 0; ; token = this.#next()) {
      if (token === "{" || token === "[") depth++;
      else if (token === "}" || token === "]") depth--;
      if (depth === 0) return;
    }
  }

  /** With `wanted`, other members of this object are left out. */
  read(first = this.#next(), wanted?: ReadonlySet<string>): Member {
    if (first !== "{" && first !== "[") {
      const value: unknown = JSON.parse(first);
      return typeof value === "number" && String(value) !== first ? [value, first] : [value];
    }
    const members = new Map<string | number, Member>();
    for (let token = this.#next(); token !== "}" && token !== "]"; token = this.#next()) {
      if (token === ",") continue;
      if (first === "[") members.set(members.size, this.read(token));
      else {
        const key: string = JSON.parse(token);
        this.#next();
        if (wanted && !wanted.has(key)) this.#skip(this.#next());
        else members.set(key, this.read());
      }
    }
    return [containerOf(members, first === "[")];
  }
}

/** Undefined if the text is too large or too deep. */
function reread(source: string, wanted?: ReadonlySet<string>): unknown {
  try {
    return new Reader(source).read(undefined, wanted)[0];
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

/** Like `JSON.parse`, but `JSON.stringify` writes the result's objects with the same order and digits. */
export function parseSpelled(source: string): unknown {
  const json: unknown = JSON.parse(source);
  return reread(source) ?? json;
}

/** In `json`, the body that `source` parsed to, makes the schemas remember their spelling. */
export function keepSpelling({ json, source }: { json: unknown; source: string }): void {
  if (!isObject(json)) return;
  // Most clients write JSON just as JavaScript does, which is ten times as quick to confirm as to read again.
  const fields = SCHEMA_FIELDS.filter((field) => json[field] && !source.includes(JSON.stringify(json[field])));
  if (fields.length > 0) Object.assign(json, reread(source, new Set(fields)));
}
