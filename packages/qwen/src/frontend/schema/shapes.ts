// What masks enforce of a schema. Luce merges combined schemas itself, because only the merged object can be closed to
// undeclared properties, and only a merged string can be written raw in an XML call.
import { type Branch, BranchExpander } from "./branches.ts";
import { SchemaError } from "./error.ts";
import { findViolation, type JsonType, type Keywords, type Schema, TYPES } from "./normalize.ts";
import { ANY_CHARACTER, maskPatterns } from "./patterns.ts";

/** The values of any one of the options. Shapes are shared, and may form cycles. */
export interface Shape {
  readonly options: Option[];
}

/** Both are inclusive, and `max` may be infinite. */
export interface Size {
  readonly min: number;
  readonly max: number;
}

export interface NumberOption {
  readonly type: "number" | "integer";
  readonly bounds: Pick<Keywords, "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum">;
  readonly multipleOf: readonly number[];
}

export interface StringOption extends Size {
  readonly type: "string";
  /** Each must match the whole string. */
  readonly patterns: readonly string[];
}

export interface ArrayOption extends Size {
  readonly type: "array";
  readonly prefixItems: readonly Shape[];
  readonly items: Shape;
}

export interface ObjectOption extends Size {
  readonly type: "object";
  /** In order, the required ones included. One that is forbidden has no options. */
  readonly properties: ReadonlyMap<string, Shape>;
  readonly required: ReadonlySet<string>;
  /** By a pattern for the whole name. */
  readonly patternProperties: ReadonlyMap<string, Shape>;
  readonly otherProperties: Shape;
}

export type Option =
  | { readonly type: "null" | "boolean" }
  | { readonly type: "enum"; readonly values: readonly unknown[] }
  | NumberOption
  | StringOption
  | ArrayOption
  | ObjectOption;

/** Any JSON value. It is known by its identity, and its options are not listed. */
export const ANY: Shape = { options: [{ type: "null" }] };
export const NONE: Shape = { options: [] };

const MAX_OPTIONS = 50_000;
/** The time that llguidance takes for an object is quadratic in this. */
const MAX_PROPERTIES = 2048;
const MAX_CHECKED_ONE_OF = 32;
/** Keywords that only combine others, which the branch has as clauses of their own. */
const COMBINING = new Set(["allOf", "anyOf", "oneOf", "if", "then", "else", "not"]);

function valuesOf<Keyword extends keyof Branch[number]>(branch: Branch, keyword: Keyword) {
  return branch.map((clause) => clause[keyword]).filter((value) => value !== undefined);
}

function sizeOf(branch: Branch, unit: "Length" | "Items" | "Properties"): Size {
  return { min: Math.max(0, ...valuesOf(branch, `min${unit}`)), max: Math.min(...valuesOf(branch, `max${unit}`)) };
}

/** Without a `type`, a schema with properties means an object, and one with items a list. */
function typesOf(branch: Branch): JsonType[] {
  const declared = valuesOf(branch, "type");
  const implied = branch.flatMap(({ properties, items, prefixItems }): JsonType[] => [
    ...(properties ? (["object"] as const) : []),
    ...(items !== undefined || prefixItems ? (["array"] as const) : []),
  ]);
  const lists = declared.length === 0 && implied.length > 0 ? [implied] : declared;
  const types = TYPES.filter((type) =>
    lists.every((list) => list.includes(type) || (type === "integer" && list.includes("number"))),
  );
  return types.filter((type) => type !== "integer" || !types.includes("number"));
}

/** Listed values are validated one by one, so every keyword beside an `enum` is enforced. */
function enumOption(branch: Branch, values: readonly unknown[]): Option | undefined {
  const allOf = branch.map((clause) => ({
    ...clause,
    // These would take time that is quadratic in the number of values, or depend on the members that are left out.
    ...{ allOf: undefined, anyOf: undefined, unevaluatedProperties: undefined, unevaluatedItems: undefined },
    ...(clause.enum === values && { enum: undefined }),
    ...(clause.oneOf && clause.oneOf.length > MAX_CHECKED_ONE_OF && { oneOf: undefined }),
  }));
  const valid = values.filter((value) => !findViolation({ allOf }, value));
  return valid.length > 0 ? { type: "enum", values: valid } : undefined;
}

function numberOption(branch: Branch, type: NumberOption["type"]): Option | undefined {
  const [minimum, exclusiveMinimum] = (["minimum", "exclusiveMinimum"] as const).map((keyword) =>
    Math.max(...valuesOf(branch, keyword)),
  ) as [number, number];
  const [maximum, exclusiveMaximum] = (["maximum", "exclusiveMaximum"] as const).map((keyword) =>
    Math.min(...valuesOf(branch, keyword)),
  ) as [number, number];
  const lowest = type === "integer" ? Math.max(Math.ceil(minimum), Math.floor(exclusiveMinimum) + 1) : minimum;
  if (lowest > maximum || lowest >= exclusiveMaximum || exclusiveMinimum >= Math.min(maximum, exclusiveMaximum))
    return undefined;
  // Bounds such as the largest double only say that the number is finite.
  const bounds = Object.entries({ minimum, exclusiveMinimum, maximum, exclusiveMaximum }).filter(
    ([, bound]) => Math.abs(bound) <= Number.MAX_SAFE_INTEGER,
  );
  return { type, bounds: Object.fromEntries(bounds), multipleOf: valuesOf(branch, "multipleOf") };
}

function stringOption(branch: Branch): Option | undefined {
  const { min, max } = sizeOf(branch, "Length");
  return min > max
    ? undefined
    : { type: "string", min, max, patterns: valuesOf(branch, "pattern").flatMap(maskPatterns) };
}

/** What one clause demands of a property. */
function propertySchemas(
  { properties = {}, patternProperties = {}, additionalProperties = true }: Keywords,
  name: string,
) {
  const matching = Object.entries(patternProperties).filter(([pattern]) => new RegExp(pattern, "u").test(name));
  const schemas = [...(Object.hasOwn(properties, name) ? [properties[name]!] : []), ...matching.map(([, one]) => one)];
  return schemas.length > 0 ? schemas : [additionalProperties];
}

class ShapeBuilder {
  readonly #expander = new BranchExpander();
  readonly #ids = new Map<Schema, number>();
  readonly #shapes = new Map<string, Shape>();
  readonly #unfinished = new Set<Shape>();
  #optionCount = 0;

  /** The shape of values that satisfy all the schemas. */
  shapeOf(all: readonly Schema[]): Shape {
    const schemas = [...new Set(all)].filter((schema) => schema !== true);
    const key = schemas.map((schema) => this.#ids.get(schema) ?? this.#ids.set(schema, this.#ids.size).size - 1).join();
    if (this.#shapes.has(key)) return this.#shapes.get(key)!;
    const branches = this.#expander.branchesOfAll(schemas);
    const isFree = (branch: Branch): boolean => branch.flatMap(Object.keys).every((keyword) => COMBINING.has(keyword));
    if (branches.some(isFree)) return ANY;
    const shape: Shape = { options: [] };
    this.#shapes.set(key, shape);
    this.#unfinished.add(shape);
    for (const branch of branches) shape.options.push(...this.#optionsOf(branch).filter((option) => !!option));
    this.#unfinished.delete(shape);
    return shape;
  }

  #isEmpty(shape: Shape): boolean {
    return shape.options.length === 0 && !this.#unfinished.has(shape);
  }

  #optionsOf(branch: Branch): (Option | undefined)[] {
    if (++this.#optionCount > MAX_OPTIONS) throw new SchemaError(`its unions make over ${MAX_OPTIONS} combinations`);
    const [values] = valuesOf(branch, "enum");
    if (values) return [enumOption(branch, values)];
    return typesOf(branch).map((type) => {
      if (type === "object") return this.#objectOption(branch);
      if (type === "array") return this.#arrayOption(branch);
      if (type === "string") return stringOption(branch);
      return type === "number" || type === "integer" ? numberOption(branch, type) : { type };
    });
  }

  #arrayOption(branch: Branch): Option | undefined {
    const { min, max } = sizeOf(branch, "Items");
    const length = Math.max(0, ...valuesOf(branch, "prefixItems").map((prefix) => prefix.length));
    const prefixItems = Array.from({ length }, (_, index) =>
      this.shapeOf(branch.map((clause) => clause.prefixItems?.[index] ?? clause.items ?? true)),
    );
    const contains = valuesOf(branch, "contains");
    const said = valuesOf(branch, "items");
    const rest = said.length > 0 || contains.length > 0 ? said : valuesOf(branch, "unevaluatedItems");
    const isTuple = length > 0 && rest.length === 0 && contains.length === 0 && min <= length;
    const items = isTuple ? NONE : this.shapeOf(rest);
    const firstEmpty = [...prefixItems, items].findIndex((shape) => this.#isEmpty(shape));
    const most = firstEmpty < 0 ? max : Math.min(max, firstEmpty);
    return min > most ? undefined : { type: "array", min, max: most, prefixItems, items };
  }

  #objectOption(branch: Branch): Option | undefined {
    const { min, max } = sizeOf(branch, "Properties");
    const required = new Set(valuesOf(branch, "required").flat());
    const absent = new Set(valuesOf(branch, "absent").flat());
    const nameSchemas = valuesOf(branch, "propertyNames");
    const { listed, pattern } = this.#namesOf(nameSchemas);
    const declared = new Set(valuesOf(branch, "properties").flatMap(Object.keys));
    const patterns = new Set(valuesOf(branch, "patternProperties").flatMap(Object.keys));
    const additional = valuesOf(branch, "additionalProperties");
    const unevaluated = additional.length > 0 ? [] : valuesOf(branch, "unevaluatedProperties");

    const names = new Set([...declared, ...required, ...(listed ?? []), ...absent]);
    if (names.size > MAX_PROPERTIES) throw new SchemaError(`an object has over ${MAX_PROPERTIES} properties`);
    const properties = new Map<string, Shape>();
    for (const name of names) {
      const forbidden = absent.has(name) || (nameSchemas.length > 0 && findViolation({ allOf: nameSchemas }, name));
      const schemas = branch.flatMap((clause) => propertySchemas(clause, name));
      if (!declared.has(name) && patterns.size === 0) schemas.push(...unevaluated);
      properties.set(name, forbidden ? NONE : this.shapeOf(schemas));
    }
    if (required.size > max || min > max || [...required].some((name) => this.#isEmpty(properties.get(name)!)))
      return undefined;

    const patternProperties = new Map<string, Shape>();
    for (const one of patterns) {
      const schemas = branch.map(({ patternProperties: own, additionalProperties = true }) =>
        own ? !Object.hasOwn(own, one) || own[one]! : additionalProperties,
      );
      patternProperties.set(maskPatterns(one)[0]!, this.shapeOf(schemas));
    }
    // Other properties come only where the schema mentions them, lists none of its own, or can't do without them.
    const isClosed =
      branch.some((clause) => clause.properties || clause.patternProperties) &&
      additional.length + unevaluated.length + nameSchemas.length === 0 &&
      (patterns.size > 0 || min <= properties.size);
    let otherProperties = isClosed || listed ? NONE : this.shapeOf([...additional, ...unevaluated]);
    if (pattern && patterns.size === 0) {
      patternProperties.set(pattern, otherProperties);
      otherProperties = NONE;
    }
    const isOpen = [otherProperties, ...patternProperties.values()].some((shape) => !this.#isEmpty(shape));
    if (!isOpen && min > [...properties.values()].filter((shape) => !this.#isEmpty(shape)).length) return undefined;
    return { type: "object", min, max, properties, required, patternProperties, otherProperties };
  }

  /** What `propertyNames` allows: a list of names, or names that match a pattern. */
  #namesOf(schemas: readonly Schema[]): { listed?: string[]; pattern?: string } {
    const shape = schemas.length > 0 ? this.shapeOf([...schemas, { type: ["string"] }]) : ANY;
    if (shape === ANY) return {};
    const listed = shape.options.flatMap((option) => (option.type === "enum" ? (option.values as string[]) : []));
    const strings = shape.options.filter((option) => option.type === "string");
    if (strings.length === 0) return { listed };
    if (listed.length > 0) return {};
    const patterns = strings.map((option) => option.patterns[0] ?? lengthPattern(option));
    return patterns.includes(lengthPattern({ min: 0, max: Infinity })) ? {} : { pattern: `(?:${patterns.join("|")})` };
  }
}

export const lengthPattern = ({ min, max }: Size): string => `${ANY_CHARACTER}{${min},${max < 2 ** 31 ? max : ""}}`;

export function shapeOf(schema: Schema): Shape {
  const shape = new ShapeBuilder().shapeOf([schema]);
  if (shape.options.length === 0) throw new SchemaError("no value can fit it");
  return shape;
}
