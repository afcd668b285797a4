// Reads a JSON Schema of any draft from 4 to 2020-12 into one form: a graph of 2020-12 keywords, in which a reference
// is a member of `allOf`, and a format is a pattern. It has the schema's whole meaning.
import { dereference, validate } from "@cfworker/json-schema";
import { orderedObject, parseOrdered } from "../json/ordered.ts";
import { isObject } from "../json/values.ts";
import { SchemaError } from "./error.ts";
import { formatPattern } from "./formats.ts";
import { unicodePattern } from "./patterns.ts";

export const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"] as const;
export type JsonType = (typeof TYPES)[number];

const NUMBERS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"] as const;
const COUNTS = ["Length", "Items", "Properties", "Contains"] as const;
const SUBSCHEMAS = [
  ...(["items", "contains", "unevaluatedItems", "additionalProperties", "unevaluatedProperties"] as const),
  ...(["propertyNames", "not", "if", "then", "else"] as const),
];
const SCHEMA_LISTS = ["prefixItems", "allOf", "anyOf", "oneOf"] as const;

type NumericKeyword = (typeof NUMBERS)[number] | `${"min" | "max"}${(typeof COUNTS)[number]}`;
type Optional<Names extends readonly string[], Value> = Partial<Record<Names[number], Value>>;

export interface Keywords
  extends Optional<NumericKeyword[], number>,
    Optional<typeof SUBSCHEMAS, Schema>,
    Optional<typeof SCHEMA_LISTS, Schema[]> {
  type?: JsonType[];
  enum?: unknown[];
  pattern?: string;
  required?: string[];
  uniqueItems?: boolean;
  properties?: Record<string, Schema>;
  patternProperties?: Record<string, Schema>;
  dependentSchemas?: Record<string, Schema>;
}
export type Schema = boolean | Keywords;

const isAmong = <Name extends string>(names: readonly Name[], name: string): name is Name =>
  names.includes(name as Name);

/** Respells the keywords of older drafts, and OpenAPI's `nullable`. */
function modernized(given: Record<string, unknown>): Record<string, unknown> {
  const schema = { ...given };
  if (Array.isArray(given.items)) Object.assign(schema, { prefixItems: given.items, items: given.additionalItems });
  for (const [bound, exclusive] of [
    ["minimum", "exclusiveMinimum"],
    ["maximum", "exclusiveMaximum"],
  ] as const) {
    if (typeof given[exclusive] === "boolean") schema[exclusive] = given[exclusive] ? given[bound] : undefined;
  }
  if (given.nullable === true && given.type) schema.type = [given.type, "null"].flat();
  if (typeof given.required === "boolean") schema.required = undefined;
  return schema;
}

/** Masks and validation hold numbers as doubles, so they would accept a neighbour of a long id in its place. */
function exactValues(keyword: string, values: unknown[]): unknown[] {
  const mayBeRounded = (value: unknown): boolean =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && Number(value.toPrecision(15)) !== value;
  if (!values.some(mayBeRounded)) return values;
  throw new SchemaError(`"${keyword}" has a number that is too long to hold exactly; make it a string`);
}

class Normalizer {
  readonly #root: object;
  readonly #done = new Map<object, Keywords>();
  /** Subschemas by their absolute URI. Only a schema with references needs it. */
  #lookup: Record<string, unknown> | undefined;

  constructor(root: object) {
    this.#root = root;
  }

  schema(given: unknown, keyword: string): Schema {
    if (typeof given === "boolean") return given;
    if (!isObject(given)) throw new SchemaError(`"${keyword}" must hold schemas, which are objects or booleans`);
    if (this.#done.has(given)) return this.#done.get(given)!;
    const schema: Keywords = {};
    this.#done.set(given, schema);
    for (const [name, value] of Object.entries(modernized(given))) {
      if (value !== undefined && (value !== null || name === "const")) this.#read(schema, name, value, given);
    }
    return schema;
  }

  #read(schema: Keywords, name: string, value: unknown, source: object): void {
    const expect = <Value>(fits: boolean, kind: string): Value => {
      if (fits) return value as Value;
      throw new SchemaError(`"${name}" must be ${kind}, not ${JSON.stringify(value).slice(0, 60)}`);
    };
    const list = (): unknown[] => expect(Array.isArray(value), "a list");
    const text = (): string => expect(typeof value === "string", "a string");
    const entries = (): [string, unknown][] => Object.entries(expect<object>(isObject(value), "an object"));
    const inner = (given: unknown): Schema => this.schema(given, name);
    const also = (...members: Schema[]): void => {
      schema.allOf = [...(schema.allOf ?? []), ...members];
    };

    if (name === "type") {
      const types = [value].flat().map((type) => String(type).toLowerCase());
      expect(
        types.every((type) => isAmong(TYPES, type)),
        `among ${TYPES.join(", ")}`,
      );
      schema.type = types as JsonType[];
    } else if (name === "enum") schema.enum = exactValues(name, list());
    else if (name === "const") also({ enum: exactValues(name, [value]) });
    else if (name === "required") schema.required = list().map(String);
    else if (name === "uniqueItems") schema.uniqueItems = value === true;
    else if (name === "pattern") schema.pattern = unicodePattern(text());
    else if (name === "format" && formatPattern(text())) also({ pattern: formatPattern(text())! });
    else if (name === "allOf") also(...list().map(inner));
    else if (name === "$ref" || name === "$dynamicRef" || name === "$recursiveRef")
      also(inner(this.#resolve(name, text(), source)));
    else if (name === "multipleOf") schema[name] = expect(typeof value === "number" && value > 0, "above 0");
    else if (isAmong(NUMBERS, name)) schema[name] = expect(typeof value === "number", "a number");
    else if (/^m(in|ax)/.test(name) && isAmong(COUNTS, name.slice(3)))
      schema[name as "minItems"] = expect(Number.isInteger(value) && (value as number) >= 0, "a whole number");
    else if (isAmong(SUBSCHEMAS, name)) schema[name] = inner(value);
    else if (isAmong(SCHEMA_LISTS, name)) schema[name] = list().map(inner);
    else if (name === "properties") schema[name] = orderedObject(entries().map(([key, one]) => [key, inner(one)]));
    else if (name === "patternProperties")
      schema[name] = Object.fromEntries(entries().map(([key, one]) => [unicodePattern(key), inner(one)]));
    else if (name === "dependencies" || name === "dependentRequired" || name === "dependentSchemas") {
      const dependent = entries().map(([key, one]) => [key, inner(Array.isArray(one) ? { required: one } : one)]);
      also({ dependentSchemas: Object.fromEntries(dependent) });
    }
  }

  /** A dynamic reference is followed as a plain one, which is right while only one subschema has its anchor. */
  #resolve(keyword: string, reference: string, source: object): unknown {
    try {
      this.#lookup ??= dereference(this.#root);
    } catch (error) {
      throw new SchemaError(`an "$id" or a "$ref" is malformed: ${(error as Error).message}`);
    }
    const { __absolute_uri__: base, __absolute_ref__: absolute, $id, id } = source as Record<string, string>;
    // Drafts up to 7 resolve it as if the sibling were not there, and later ones against the sibling.
    const isAmbiguous = source !== this.#root && ($id ?? id) && !/^(#|\w+:)/.test(reference);
    if (isAmbiguous && !/draft\/20/.test(String(Object(this.#root).$schema)))
      throw new SchemaError(`a relative "${keyword}" beside an "$id" needs a "$schema" of 2019-09 or later`);
    const uri = (keyword === "$ref" ? absolute : URL.parse(reference, base)?.href) ?? "";
    const [resource = "", anchor] = uri.split("#");
    let target = this.#lookup[anchor ? uri : resource];
    if (keyword === "$recursiveRef" || (target === undefined && resource in this.#lookup)) {
      const anchored = [...new Set(Object.values(this.#lookup))].filter(
        (one) => isObject(one) && (anchor ? one.$dynamicAnchor === anchor : one.$recursiveAnchor === true),
      );
      if (anchored.length > 1)
        throw new SchemaError(`"${keyword}" to an anchor that is defined twice is not supported`);
      target ??= anchored[0];
    }
    if (target !== undefined) return target;
    throw new SchemaError(
      `"${keyword}" points to ${JSON.stringify(reference.slice(0, 200))}, which is not in the schema`,
    );
  }
}

export function normalizeSchema(given: unknown): Schema {
  // `dereference` annotates the objects that it visits, and takes one that stands in two places for a single schema.
  const copy = parseOrdered(JSON.stringify(given)) as object;
  return new Normalizer(copy).schema(copy, "schema");
}

/** Says where and why a value is not valid, or gives undefined if it is. */
export function findViolation(schema: Schema, value: unknown): string | undefined {
  const { errors } = validate(value, schema as object, "2020-12", {});
  // Errors lead from the root to the cause. Below a union they only tell why each branch failed.
  const cause = errors.find(({ keyword }) => ["anyOf", "oneOf", "propertyNames", "contains"].includes(keyword));
  const { keyword, instanceLocation, error } = cause ?? errors.at(-1) ?? {};
  return error && `"${keyword}" fails at ${instanceLocation}: ${error.slice(0, 200)}`;
}
