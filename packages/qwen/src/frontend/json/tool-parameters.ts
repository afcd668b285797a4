// Reads a tool's parameters from its JSON Schema. The schema is a user's, so any part of it may be malformed.
import type { JsonSchema } from "../../api.ts";
import { isObject, typeOf } from "./values.ts";

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

function resolve(reference: unknown, root: JsonSchema): unknown {
  if (typeof reference !== "string" || !reference.startsWith("#")) return undefined;
  const keys = reference.split("/").slice(1);
  return keys.reduce<unknown>((at, key) => Object(at)[key.replaceAll("~1", "/").replaceAll("~0", "~")], root);
}

/** The subschemas of `$ref`, `anyOf`, `oneOf` and `allOf`. */
function membersOf({ $ref, anyOf, oneOf, allOf }: JsonSchema, root: JsonSchema): JsonSchema[] {
  return [resolve($ref, root), ...[anyOf, oneOf, allOf].flatMap(listOf)].filter(isObject);
}

/** The schema and its members, transitively. */
function partsOf(schema: unknown, root: JsonSchema): JsonSchema[] {
  const parts = new Set<JsonSchema>([schema].filter(isObject));
  for (const part of parts) for (const member of membersOf(part, root)) parts.add(member);
  return [...parts];
}

export interface Parameter {
  /** Self-contained: it includes the root's definitions. */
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
          // Lazy, because finding the types may walk the whole schema.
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
