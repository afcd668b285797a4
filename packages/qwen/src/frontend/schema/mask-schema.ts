// Writes a shape as the JSON Schema that llguidance compiles.
import { orderedObject } from "../json/ordered.ts";
import { ANY, type NumberOption, type ObjectOption, type Option, type Shape, type Size } from "./shapes.ts";

/** "loose" leaves patterns and most numeric keywords to validation, for a schema on which llguidance gives up. */
export type Precision = "exact" | "loose";

const OPTIONS = {
  // White space is bounded, or a model could write it for ever.
  whitespace_pattern: String.raw`[ \n\t]{1,24}`,
  json_allow_general_unicode_escapes: true,
};
/** llguidance makes a copy of an object for each optional property that could satisfy `minProperties`. */
const MAX_COUNTED_PROPERTIES = 32;

/** llguidance limits the number of subschemas, so none is written in vain. */
const allOf = (members: readonly object[]): object => (members.length > 1 ? { allOf: members } : (members[0] ?? {}));

function sizeKeywords({ min, max }: Size, unit: string): object {
  return { ...(min > 0 && { [`min${unit}`]: min }), ...(max < 2 ** 31 && { [`max${unit}`]: max }) };
}

/** llguidance wants a multiple to have as many decimals as its divisor, so coarser divisors cover 1.5 and 2 for 0.25. */
function multiplesOf(divisor: number): object {
  const decimals = /^\d+\.(\d{1,6})$/.exec(String(divisor))?.[1]?.length ?? 0;
  if (decimals === 0) return { multipleOf: divisor };
  const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));
  const units = Math.round(divisor * 10 ** decimals);
  const coarser = (_: unknown, zeros: number) => ({
    multipleOf: ((units / gcd(units, 10 ** zeros)) * 10 ** zeros) / 10 ** decimals,
  });
  return { anyOf: Array.from({ length: decimals + 1 }, coarser) };
}

class SchemaWriter {
  readonly definitions: Record<string, unknown> = {};
  readonly #names = new Map<Shape, string>();
  readonly #exact: boolean;

  constructor(precision: Precision) {
    this.#exact = precision === "exact";
  }

  union(options: readonly Option[]): object {
    return options.length === 1 ? this.#option(options[0]!) : { anyOf: options.map((option) => this.#option(option)) };
  }

  /** Shapes that contain others are defined once, and referred to. */
  #shape(shape: Shape): unknown {
    if (shape === ANY || shape.options.length === 0) return shape === ANY;
    if (!shape.options.some(({ type }) => type === "object" || type === "array")) return this.union(shape.options);
    if (!this.#names.has(shape)) {
      const name = `d${this.#names.size}`;
      this.#names.set(shape, name);
      this.definitions[name] = this.union(shape.options);
    }
    return { $ref: `#/$defs/${this.#names.get(shape)}` };
  }

  #option(option: Option): object {
    const { type } = option;
    switch (option.type) {
      case "enum":
        return { enum: option.values };
      case "number":
      case "integer":
        return this.#number(option);
      case "string": {
        const patterns = this.#exact ? option.patterns.map((pattern) => ({ type, pattern: `^${pattern}$` })) : [];
        return { type, ...sizeKeywords(option, "Length"), ...allOf(patterns) };
      }
      case "array": {
        const prefixItems = option.prefixItems.map((shape) => this.#shape(shape));
        return { type, prefixItems, items: this.#shape(option.items), ...sizeKeywords(option, "Items") };
      }
      case "object":
        return this.#object(option);
      default:
        return { type };
    }
  }

  #number({ type, bounds, multipleOf }: NumberOption): object {
    if (this.#exact) return { type, ...bounds, ...allOf(multipleOf.map(multiplesOf)) };
    return { type, ...Object.fromEntries(Object.entries(bounds).filter(([, bound]) => Number.isInteger(bound))) };
  }

  #object(option: ObjectOption): object {
    const { properties, required, patternProperties, otherProperties } = option;
    const written = (shapes: ReadonlyMap<string, Shape>, key: (name: string) => string): object =>
      orderedObject(Array.from(shapes, ([name, shape]) => [key(name), this.#shape(shape)]));
    const object = { type: "object", properties: written(properties, (name) => name), required: [...required] };
    const others = [otherProperties, ...patternProperties.values()];
    if (!this.#exact) return { ...object, additionalProperties: { anyOf: others.map((shape) => this.#shape(shape)) } };
    // llguidance counts properties if none is optional, or if a closed object needs or allows just one optional one.
    const optional = [...properties].filter(([name, { options }]) => !required.has(name) && options.length > 0).length;
    const [least, most] = [option.min - required.size, option.max - required.size];
    const isClosed = patternProperties.size === 0 && otherProperties.options.length === 0;
    const size = { min: option.min, max: isClosed && most >= optional ? Infinity : option.max };
    const countsOne = isClosed && optional <= MAX_COUNTED_PROPERTIES && least <= 1 && (most === 1 || most >= optional);
    return {
      ...object,
      patternProperties: written(patternProperties, (pattern) => `^${pattern}$`),
      additionalProperties: this.#shape(otherProperties),
      ...((optional === 0 || countsOne) && sizeKeywords(size, "Properties")),
    };
  }
}

export function maskSchema(shape: Shape, precision: Precision): object {
  const writer = new SchemaWriter(precision);
  return { ...(shape !== ANY && writer.union(shape.options)), $defs: writer.definitions, "x-guidance": OPTIONS };
}
