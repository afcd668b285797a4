// What a tool's JSON Schema says of the type of a value. The schema is a user's, so any part of it may be malformed.
import { unescape as percentDecoded } from "node:querystring";
import type { JsonSchema } from "../../api.ts";
import { isObject, typeOf } from "./values.ts";

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** Names of types that schemas written by hand use in place of the standard ones. */
const TYPE_ALIASES = new Map(
  Object.entries({ int: "integer", float: "number", bool: "boolean", str: "string", list: "array", dict: "object" }),
);

function resolve(reference: unknown, root: unknown): unknown {
  if (typeof reference !== "string" || !reference.startsWith("#")) return undefined;
  const keys = reference.split("/").slice(1);
  return keys.reduce((at, key) => Object(at)[percentDecoded(key).replaceAll("~1", "/").replaceAll("~0", "~")], root);
}

function typesOf(part: JsonSchema): string[] {
  const named = [part.type].flat().filter((type) => typeof type === "string");
  return [
    ...named.map((type) => TYPE_ALIASES.get(type.toLowerCase()) ?? type.toLowerCase()),
    ...constantsOf(part).map(typeOf),
    ...(part.nullable === true ? ["null"] : []),
    ...(part.properties && named.length === 0 ? ["object"] : []),
    ...((part.items || part.prefixItems) && named.length === 0 ? ["array"] : []),
  ];
}

const constantsOf = (part: JsonSchema): unknown[] => [...listOf(part.enum), ...("const" in part ? [part.const] : [])];

/** The union of some schemas, and of all that they reach by `$ref`, `anyOf`, `oneOf` and `allOf`. */
export class ValueSchema {
  /** JSON Schema's names. Empty if the schema doesn't say. */
  readonly types: ReadonlySet<string>;
  /** The strings among its `enum` and `const` values. */
  readonly choices: ReadonlySet<string>;
  readonly #root: unknown;
  readonly #parts: readonly JsonSchema[];
  readonly #properties = new Map<string, ValueSchema>();
  readonly #items: ValueSchema[] = [];
  readonly #tupleLength: number;

  constructor(root: unknown, schemas: readonly unknown[] = [root]) {
    const parts = new Set<JsonSchema>(schemas.filter(isObject));
    for (const { $ref, anyOf, oneOf, allOf } of parts) {
      for (const member of [resolve($ref, root), ...[anyOf, oneOf, allOf].flatMap(listOf)])
        if (isObject(member)) parts.add(member);
    }
    this.#root = root;
    this.#parts = [...parts];
    this.types = new Set(this.#parts.flatMap(typesOf));
    this.choices = new Set(this.#parts.flatMap(constantsOf).filter((value) => typeof value === "string"));
    this.#tupleLength = Math.max(0, ...this.#parts.map((part) => listOf(part.prefixItems ?? part.items).length));
  }

  #declared(key: string): unknown[] {
    return this.#parts.flatMap(({ properties }) =>
      isObject(properties) && Object.hasOwn(properties, key) ? [properties[key]] : [],
    );
  }

  declares(key: string): boolean {
    return this.#declared(key).length > 0;
  }

  property(key: string): ValueSchema {
    let schema = this.#properties.get(key);
    if (!schema) {
      // A user's pattern is never run here, so with one, the type of an undeclared key is unknown.
      const others = this.#parts.map((part) => !part.patternProperties && part.additionalProperties);
      schema = new ValueSchema(this.#root, this.declares(key) ? this.#declared(key) : others);
      this.#properties.set(key, schema);
    }
    return schema;
  }

  item(index: number): ValueSchema {
    const at = Math.min(index, this.#tupleLength);
    this.#items[at] ??= new ValueSchema(
      this.#root,
      this.#parts.map(({ prefixItems, items }) => listOf(prefixItems ?? items)[at] ?? items),
    );
    return this.#items[at];
  }
}
