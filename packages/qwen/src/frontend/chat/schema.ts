// What a JSON Schema says about the parameters of a tool. It is the caller's, so any part may be of any shape.
import type { JsonSchema } from "../../api.ts";

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** Undefined if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** It stops at the first limit that is passed, so a schema that contains itself is no trouble. */
export function isWithin(schema: JsonSchema, depth: number, values: number): boolean {
  let left = values;
  const fits = (value: unknown, levels: number): boolean => {
    if (--left < 0) return false;
    if (typeof value !== "object" || value === null) return true;
    return levels > 0 && Object.values(value).every((inner) => fits(inner, levels - 1));
  };
  return fits(schema, depth);
}

function resolve(reference: unknown, root: JsonSchema): unknown {
  if (typeof reference !== "string" || !reference.startsWith("#")) return undefined;
  const keys = reference.split("/").slice(1);
  return keys.reduce<unknown>((at, key) => Object(at)[key.replaceAll("~1", "/").replaceAll("~0", "~")], root);
}

/** What a schema refers to or combines. */
function membersOf({ $ref, anyOf, oneOf, allOf }: JsonSchema, root: JsonSchema): JsonSchema[] {
  return [resolve($ref, root), ...[anyOf, oneOf, allOf].flatMap(listOf)].filter(isObject);
}

/** The schema, its members, and theirs. */
function partsOf(schema: unknown, root: JsonSchema): JsonSchema[] {
  const parts = new Set<JsonSchema>([schema].filter(isObject));
  for (const part of parts) for (const member of membersOf(part, root)) parts.add(member);
  return [...parts];
}

export interface Parameter {
  /** It stands alone: the definitions that it may refer to are in it. */
  readonly schema: JsonSchema;
  /** As `typeOf` names them. Empty if the schema doesn't say. */
  readonly types: ReadonlySet<string>;
  readonly required: boolean;
}

function typesOf(schema: unknown, root: JsonSchema): Set<string> {
  const types = partsOf(schema, root).flatMap((part) => [
    ...[part.type ?? []].flat().map((type) => String(type).toLowerCase().replace("integer", "number")),
    ...[...listOf(part.enum), ...("const" in part ? [part.const] : [])].map(typeOf),
    ...(part.nullable === true ? ["null"] : []),
    ...(part.properties ? ["object"] : []),
    ...(part.items ? ["array"] : []),
  ]);
  return new Set(types);
}

export function parametersOf(root: JsonSchema = {}): Map<string, Parameter> {
  const { $defs, definitions } = root;
  const declared = partsOf(root, root).flatMap(({ properties }) =>
    isObject(properties) ? Object.entries(properties) : [],
  );
  const required = new Set(
    [root, resolve(root.$ref, root), ...listOf(root.allOf)].flatMap((part) => listOf(Object(part).required)),
  );
  return new Map(
    Array.from(
      Map.groupBy(declared, ([name]) => name),
      ([name, entries]) => {
        const schemas = entries.map(([, schema]) => (isObject(schema) ? schema : {}));
        const own = schemas.length === 1 ? schemas[0]! : { anyOf: schemas };
        let types: Set<string> | undefined;
        const parameter = {
          schema: { $defs, definitions, ...own },
          required: required.has(name),
          // Finding them may take a walk of the whole schema, so it waits until a call has this parameter.
          get types(): Set<string> {
            types ??= typesOf(own, root);
            return types;
          },
        };
        return [name, parameter];
      },
    ),
  );
}

/** Keywords that the grammar would pass over. */
const UNENFORCED = ["not", "if", "contains", "multipleOf", "uniqueItems", "dependentRequired", "dependentSchemas"];

/** A keyword of the schema that an answer could break, though its grammar holds. */
export function unenforcedKeyword(schema: JsonSchema): string | undefined {
  const parts = new Set([schema]);
  for (const part of parts) {
    const keyword = listOf(part.allOf).length > 1 ? "allOf" : UNENFORCED.find((name) => part[name]);
    if (keyword) return keyword;
    const named = [part.properties, part.patternProperties].flatMap((map) => (isObject(map) ? Object.values(map) : []));
    const others = [part.items, part.prefixItems, part.additionalProperties].flat();
    for (const inner of [...membersOf(part, schema), ...named, ...others]) if (isObject(inner)) parts.add(inner);
  }
  return undefined;
}
