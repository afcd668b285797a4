// Multiplies out the keywords that combine schemas for one value: `allOf`, the unions, conditions and dependencies.
import { type Keywords, type Schema, TYPES } from "./normalize.ts";

/** Keywords that a value must satisfy. `absent` lists properties that an object must not have. */
export type Clause = Keywords & { readonly absent?: readonly string[] };
/** Clauses that all hold. Their own combining keywords have been expanded, and can be ignored. */
export type Branch = readonly Clause[];

/** A union that would multiply the branches past this is left to validation. */
const MAX_BRANCHES = 256;

/** A schema that accepts at least the values that the given one rejects. */
function complement(schema: Schema): Schema {
  if (typeof schema === "boolean") return !schema;
  const { type, required = [], properties = {}, allOf = [], ...others } = schema;
  if (Object.keys(others).length > 0) return true;
  const ways: Clause[] = [
    ...(type
      ? [{ type: TYPES.filter((one) => !type.includes(one === "integer" ? "number" : one) && !type.includes(one)) }]
      : []),
    ...required.map((name): Clause => ({ type: ["object"], absent: [name] })),
    ...Object.entries(properties).map(
      ([name, not]): Clause => ({ type: ["object"], required: [name], properties: { [name]: { not } } }),
    ),
    ...allOf.map((not) => ({ not })),
  ];
  return { anyOf: ways };
}

const onlyRequires = (schema: Schema): boolean => Object.keys(schema).join() === "required";

/** Other overlaps between the options are left to validation. */
function exclusiveOptions(options: readonly Schema[]): Schema[] {
  const excludable = options.length <= 16 ? options.filter(onlyRequires) : [];
  return options.map((option) => ({ allOf: [option, ...excludable.filter((one) => one !== option).map(complement)] }));
}

/** For each of the keyword's demands, the schemas of which one must hold. */
function unionsOf(schema: Keywords, keyword: string): Schema[][] {
  switch (keyword) {
    case "allOf":
      return schema.allOf!.map((member) => [member]);
    case "anyOf":
      return [schema.anyOf!];
    case "oneOf":
      return [exclusiveOptions(schema.oneOf!)];
    case "not":
      return [[complement(schema.not!)]];
    case "if":
      return [[{ allOf: [schema.if!, schema.then ?? true] }, { allOf: [complement(schema.if!), schema.else ?? true] }]];
    case "dependentSchemas":
      return Object.entries(schema.dependentSchemas!).map(([name, dependent]) => [
        { absent: [name] } as Clause,
        { allOf: [{ required: [name] }, dependent] },
      ]);
    default:
      return [];
  }
}

function product(factors: readonly (readonly Branch[])[]): Branch[] {
  let branches: Branch[] = [[]];
  for (const factor of factors) {
    if (branches.length * factor.length > Math.max(MAX_BRANCHES, branches.length, factor.length)) continue;
    branches = branches.flatMap((branch) => factor.map((other) => [...new Set([...branch, ...other])]));
  }
  return branches;
}

export class BranchExpander {
  /** A schema has no branches while it is being expanded, so one that only refers to itself accepts nothing. */
  readonly #expanded = new Map<Schema, readonly Branch[]>([
    [true, [[]]],
    [false, []],
  ]);

  /** Every value that satisfies all the schemas satisfies one of the branches. Clauses are in the schema's order. */
  branchesOfAll(schemas: readonly Schema[]): Branch[] {
    return product(schemas.map((schema) => this.#branchesOf(schema)));
  }

  #branchesOf(schema: Schema): readonly Branch[] {
    if (this.#expanded.has(schema) || typeof schema === "boolean") return this.#expanded.get(schema)!;
    this.#expanded.set(schema, []);
    const factors = Object.keys(schema).flatMap((keyword): Branch[][] =>
      keyword === "properties"
        ? [[[schema]]]
        : unionsOf(schema, keyword).map((union) => [...new Set(union.flatMap((one) => this.#branchesOf(one)))]),
    );
    const branches = product([...factors, [[schema]]]);
    this.#expanded.set(schema, branches);
    return branches;
  }
}
