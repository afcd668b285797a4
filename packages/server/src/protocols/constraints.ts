// vLLM's and llama-server's fields that constrain an answer, beside each API's own.
import { isDeepStrictEqual } from "node:util";
import type { GenerationOptions, TextGrammar } from "@luce/qwen";
import * as z from "zod";
import { type FieldsOf, fieldError, fields, jsonObject, list, unsupported } from "./fields.ts";
import { parseSpelled } from "./spelling.ts";

type Constraint = Pick<GenerationOptions, "format" | "grammar">;

/** The limits on a body's structure don't see into its strings. */
const MAX_SCHEMA_TEXT = 2 ** 20;

function parsedIfText(value: unknown, context: z.RefinementCtx): unknown {
  if (typeof value === "string" && value.length > MAX_SCHEMA_TEXT) {
    context.addIssue(`as text, a schema has at most ${MAX_SCHEMA_TEXT} characters; send it as an object`);
    return value;
  }
  try {
    return typeof value === "string" ? parseSpelled(value) : value;
  } catch {
    return value;
  }
}

/** vLLM also takes a schema as text. */
const schema = z.preprocess(parsedIfText, jsonObject).transform((given): Constraint => ({ format: { schema: given } }));
const regex = z.string().transform((given): Constraint => ({ grammar: { regex: given } }));
const choice = list(z.string()).transform((given): Constraint => ({ grammar: { choice: given } }));
/** llama-server's clients send an empty grammar for none. */
const lark = z
  .string()
  .transform((given): Constraint | undefined => (given ? { grammar: { lark: given } } : undefined));
const anyObject = z.boolean().transform((on): Constraint | undefined => (on ? { format: "json" } : undefined));

const topLevel = {
  json_schema: schema.optional(),
  grammar: lark.optional(),
  regex: regex.optional(),
  guided_json: schema.optional(),
  guided_regex: regex.optional(),
  guided_choice: choice.optional(),
  guided_grammar: lark.optional(),
};
const nested = {
  json: schema.optional(),
  json_object: anyObject.optional(),
  regex: regex.optional(),
  choice: choice.optional(),
  grammar: lark.optional(),
};

export const constraintFields = {
  ...topLevel,
  // To pass over these would give an answer that breaks them.
  structured_outputs: fields({ ...nested, structural_tag: unsupported() }).optional(),
  structural_tag: unsupported(),
  ebnf: unsupported(),
  grammar_lazy: unsupported(false),
};

const namesOf = <Shape extends object>(shape: Shape) => Object.keys(shape) as (keyof Shape & string)[];

/** `format` is what the API's own field asks for. */
export function constraintOf(body: FieldsOf<typeof constraintFields>, format: Constraint["format"]): Constraint {
  const given = [
    { field: "the response format", constraint: format && { format } },
    ...namesOf(topLevel).map((field) => ({ field, constraint: body[field] })),
    ...namesOf(nested).map((name) => ({
      field: `structured_outputs.${name}`,
      constraint: body.structured_outputs?.[name],
    })),
  ].filter(({ constraint }) => constraint);
  // As in llama-server, a schema refines a request for any JSON.
  const hasSchema = given.some(({ constraint }) => typeof constraint!.format === "object");
  const [first, ...others] = given.filter(({ constraint }) => !(hasSchema && constraint!.format === "json"));
  // A client that is written for several servers may send one constraint under each of their names.
  const second = others.find(({ constraint }) => !isDeepStrictEqual(constraint, first!.constraint));
  if (second) throw fieldError(second.field, `this can't be combined with ${first!.field}; send one of them`);
  return first?.constraint ?? {};
}

/** The grammar of a custom tool in the Responses API. */
export function customToolGrammar(syntax: string | undefined, definition: string | undefined): TextGrammar | undefined {
  if (!definition) return undefined;
  if (syntax === "lark" || syntax === "regex") return syntax === "lark" ? { lark: definition } : { regex: definition };
  throw fieldError("tools", `the syntax of a custom tool's grammar must be "lark" or "regex"`);
}
