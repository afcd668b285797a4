// Reads the schemas of zod, ArkType, Valibot and others, through https://standardschema.dev.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { ChatRequest, JsonSchema, Schema, Tool } from "../../api.ts";
import { RequestError } from "../../errors.ts";
import { isObject } from "../json/values.ts";

/** What a schema's validation gives, or `Otherwise` for a plain JSON Schema. */
export type Parsed<S, Otherwise = unknown> = S extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<S> : Otherwise;

type Standard = Partial<StandardSchemaV1.Props & StandardJSONSchemaV1.Props>;

/** A larger schema is refused by validation, so the search for a library's schema inside one may end here. */
const MAX_SEARCHED = 50_000;

function standardOf(value: unknown): Standard | undefined {
  const standard: Standard | undefined = Object(value)["~standard"];
  return typeof (standard?.validate ?? standard?.jsonSchema?.input) === "function" ? standard : undefined;
}

/** The result of zod's `toJSONSchema` has a hidden `~standard`, but is a JSON Schema, which its owner may have edited. */
function isLibrarySchema(value: unknown): boolean {
  if (!standardOf(value)) return false;
  const isPlain = Object.getPrototypeOf(value) === Object.prototype;
  return !isPlain || Object.keys(value as object).includes("~standard");
}

const SUBJECTS = { format: "the format's schema", tools: "the schema of a tool's parameters" };
type Field = keyof typeof SUBJECTS;

function refuseNested(schema: unknown, field: Field): void {
  const subject = SUBJECTS[field];
  const parts = new Set([schema]);
  for (const part of parts) {
    if (Array.isArray(part) && part.length > MAX_SEARCHED) return;
    for (const [key, inner] of Object.entries(Object(part))) {
      if (parts.size > MAX_SEARCHED) return;
      if (isLibrarySchema(inner)) {
        const { vendor } = standardOf(inner)!;
        throw new RequestError(
          field,
          `${subject} has a ${vendor} schema at "${key}"; make the whole a ${vendor} schema`,
        );
      }
      if (typeof inner === "function" && key !== "toJSON")
        throw new RequestError(field, `${subject} has a function at "${key}"; give a JSON Schema or a Standard Schema`);
      if (typeof inner === "object") parts.add(inner);
    }
  }
}

/** The model writes what a library's schema takes as its input. Anything else is left for validation to judge. */
export function jsonSchemaOf(schema: Schema, field: Field): JsonSchema {
  if (!isLibrarySchema(schema)) {
    if (isObject(schema)) refuseNested(schema, field);
    return schema;
  }
  const { vendor, jsonSchema } = standardOf(schema)!;
  const problem = `${SUBJECTS[field]} is a ${vendor} schema that gives no JSON Schema`;
  if (!jsonSchema) {
    const advice = "convert it with its library, or use one that implements Standard JSON Schema";
    throw new RequestError(field, `${problem}; ${advice}`);
  }
  try {
    const { $schema: _dialect, ...converted } = jsonSchema.input({ target: "draft-2020-12" });
    return converted;
  } catch (error) {
    throw new RequestError(field, `${problem}: ${(error as Error).message}`);
  }
}

/** The request with JSON Schemas in its format and tools, for a `Model` that knows no others. */
export function withJsonSchemas(request: ChatRequest): ChatRequest {
  const { format, tools } = request;
  const converted = (tool: Tool): Tool =>
    tool?.parameters ? { ...tool, parameters: jsonSchemaOf(tool.parameters, "tools") } : tool;
  return {
    ...request,
    ...(isObject(format) && { format: { ...format, schema: jsonSchemaOf(format.schema, "format") } }),
    ...(Array.isArray(tools) && { tools: tools.map(converted) }),
  };
}

/** Validates a value with a library's schema. A plain JSON Schema accepts any. */
export async function parseWith(
  schema: Schema | undefined,
  value: unknown,
): Promise<{ value: unknown } | { problem: string }> {
  const result = (await standardOf(schema)?.validate?.(value)) ?? { value };
  if (!result.issues) return { value: result.value };
  const problems = result.issues.map(({ path = [], message }) => {
    const keys = Array.from(path, (segment) => String(typeof segment === "object" ? segment.key : segment));
    return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
  });
  return { problem: problems.join("; ") };
}
