// Gives a call's arguments the types of their schemas, where the meaning of what the model wrote is plain.
import { type Json, JsonNumber, readJson, writeJson } from "../json/exact.ts";
import type { ValueSchema } from "../json/value-schema.ts";
import { parseJson, typeOf } from "../json/values.ts";

/** Qwen3.5's template writes these as Python does. */
const PYTHON_WORDS = ["True", "False", "None"];
const FENCED = /^```\w*\n(.*)\n```$/s;

const isJson = (text: string): boolean => parseJson(text) !== undefined;

function fits(value: Json, { types }: ValueSchema): boolean {
  if (value instanceof JsonNumber)
    return types.has("number") || (types.has("integer") && Number.isInteger(Number(value.text)));
  return types.has(value instanceof Map ? "object" : typeOf(value));
}

/** The value with the schema's types at every depth. A part that has no plain reading in its type stays as it is. */
function coerce(value: Json, schema: ValueSchema): Json {
  const { types } = schema;
  if (Array.isArray(value)) return value.map((item, index) => coerce(item, schema.item(index)));
  if (value instanceof Map)
    return new Map(Array.from(value, ([key, item]) => [key, coerce(item, schema.property(key))]));
  if (value instanceof JsonNumber) {
    if (!fits(value, schema)) return types.has("string") ? value.text : value;
    return types.has("number") ? value : new JsonNumber(value.text.replace(/\.0+$/, ""));
  }
  if (typeof value !== "string" || types.has("string")) return value;
  const inner = readJson(value);
  return inner !== undefined && fits(inner, schema) ? coerce(inner, schema) : value;
}

/**
 * The JSON for a value that the model wrote as JSON or nearly so, or undefined if the text is no value. Valid JSON of
 * the right types is returned as written.
 */
export function typedJson(text: string, schema: ValueSchema): string | undefined {
  const value = readJson(text);
  if (value === undefined) return isJson(text) ? text.trim() : undefined;
  const typed = writeJson(coerce(value, schema));
  return isJson(text) && typed === writeJson(value) ? text.trim() : typed;
}

/**
 * The JSON for the text of a parameter in an XML call. Strings are raw there, so only the schema can tell "7" from 7.
 * Text that fits no other type is a string. With `constrained`, a grammar has shaped the text, and nothing is mended.
 */
export function parameterJson(text: string, schema: ValueSchema, constrained: boolean): string {
  const { types, choices } = schema;
  const trimmed = text.trim();
  if (choices.has(text)) return JSON.stringify(text);
  const value = readJson(trimmed);
  const isExact = isJson(trimmed) || PYTHON_WORDS.includes(trimmed);
  const json = (): string => (constrained && isJson(trimmed) ? trimmed : typedJson(trimmed, schema)!);
  if (types.size === 0) return isExact ? json() : JSON.stringify(text);
  if (!constrained) {
    const choice = [trimmed, value].find((one) => typeof one === "string" && choices.has(one));
    if (choice !== undefined) return JSON.stringify(choice);
  }
  if (types.has("string")) {
    const isMeant = isExact || (!constrained && /^[[{]/.test(trimmed));
    return isMeant && value !== undefined && typeof value !== "string" && fits(value, schema)
      ? json()
      : JSON.stringify(text);
  }
  if (isExact) return json();
  if (trimmed === "" && types.has("null")) return "null";
  const bare = FENCED.exec(trimmed)?.[1] ?? trimmed.replace(/<\/parameter>$/, "");
  return typedJson(bare, schema) ?? JSON.stringify(text);
}

/** Whether an XML parameter whose text begins so can only be a string, and so can be streamed. */
export function isSurelyString(start: string, { types, choices }: ValueSchema): boolean {
  if (!types.has("string") || choices.size > 0) return false;
  if (types.size === 1) return true;
  return types.size === 2 && types.has("null") && !["null", "None"].some((word) => word.startsWith(start.trim()));
}
