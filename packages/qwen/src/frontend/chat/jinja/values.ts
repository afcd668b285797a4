// Converts between JSON and the values of @huggingface/jinja, and prints those as Python does.
import { type Json, JsonNumber } from "../../json/exact.ts";
import { Environment, type Value } from "./library.ts";

/** The package exports no class of value, so its own conversion makes them. */
export const plainValue = (value: unknown): Value => new Environment().set("value", value);

const classOf = <Content>(sample: unknown) => plainValue(sample).constructor as new (content: Content) => Value;
const [IntegerValue, FloatValue] = [classOf<number>(1), classOf<number>(0.5)];
const StringValue = classOf<string>("");
const ArrayValue = classOf<Value[]>([]);
const ObjectValue = classOf<Map<string, Value>>({});

/** The text of each number that came from JSON. */
const numberTexts = new WeakMap<Value, string>();

export const stringValue = (text: string): Value => new StringValue(text);

/** Every string and key goes through `escapeText`. */
export function toValue(json: Json, escapeText: (text: string) => string): Value {
  if (typeof json === "string") return stringValue(escapeText(json));
  if (Array.isArray(json)) return new ArrayValue(json.map((item) => toValue(item, escapeText)));
  if (json instanceof Map)
    return new ObjectValue(new Map(Array.from(json, ([key, item]) => [escapeText(key), toValue(item, escapeText)])));
  if (!(json instanceof JsonNumber)) return plainValue(json);
  const value = new (/[.eE]/.test(json.text) ? FloatValue : IntegerValue)(Number(json.text));
  numberTexts.set(value, json.text);
  return value;
}

export function toJson(given: Value): Json {
  const { type, value } = given;
  if (typeof value === "number")
    return new JsonNumber(numberTexts.get(given) ?? (type === "FloatValue" ? pythonFloat(value) : String(value)));
  if (Array.isArray(value)) return value.map(toJson);
  if (value instanceof Map) return new Map(Array.from(value, ([key, item]) => [key, toJson(item)]));
  if (typeof value === "function") throw new Error("a function has no text");
  return value ?? null;
}

/** Python's `repr` of a float, which `json.dumps` uses too. */
export function pythonFloat(number: number): string {
  if (!Number.isFinite(number)) return String(number);
  const [digits, exponent] = number.toExponential().split("e") as [string, string];
  if (Number(exponent) < -4 || Number(exponent) >= 16)
    return `${digits}e${exponent[0]}${exponent.slice(1).padStart(2, "0")}`;
  return `${Object.is(number, -0) ? "-" : ""}${number}${Number.isInteger(number) ? ".0" : ""}`;
}

function repr(json: Json): string {
  if (json instanceof JsonNumber) return json.text;
  if (Array.isArray(json)) return `[${json.map(repr).join(", ")}]`;
  if (json instanceof Map) return `{${Array.from(json, ([key, item]) => `${repr(key)}: ${repr(item)}`).join(", ")}}`;
  if (typeof json !== "string") return json === null ? "None" : json ? "True" : "False";
  const content = JSON.stringify(json).slice(1, -1).replaceAll('\\"', '"');
  return json.includes("'") && !json.includes('"') ? `"${content}"` : `'${content.replaceAll("'", "\\'")}'`;
}

/** Python's `str`. */
export function printed(value: Value): string {
  if (typeof value.value === "string") return value.value;
  return value.type === "UndefinedValue" ? "" : repr(toJson(value));
}
