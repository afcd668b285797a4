// The request's fields that constrain an answer's text.
import { z } from "zod";
import type { GenerationOptions } from "../../api.ts";
import { RequestError } from "../../errors.ts";
import type { Format } from "../grammar/constraints.ts";

const MAX_GRAMMAR_LENGTH = 2 ** 17;
const MAX_CHOICES = 10_000;

const source = z
  .string("must be a string")
  .max(MAX_GRAMMAR_LENGTH, `must have at most ${MAX_GRAMMAR_LENGTH} characters`);
const choice = z
  .custom<string[]>(
    (list) => Array.isArray(list) && list.length > 0 && list.length <= MAX_CHOICES,
    `must be a list of 1 to ${MAX_CHOICES} strings`,
  )
  .pipe(z.array(source))
  .refine((list) => list.join("").length <= MAX_GRAMMAR_LENGTH, `must have at most ${MAX_GRAMMAR_LENGTH} characters`);
const lark = source.refine(
  (text) => !/^\s*[\w-]+\s*::=/m.test(text),
  "must be in Lark's syntax; GBNF is not supported",
);

export const textGrammar = z
  .object({ regex: source.optional(), choice: choice.optional(), lark: lark.optional() }, "must be an object")
  .transform((given) => Object.entries(given).filter(([, value]) => value !== undefined))
  .refine((entries) => entries.length === 1, "must have exactly one of regex, choice and lark")
  .transform((entries) => Object.fromEntries(entries) as NonNullable<GenerationOptions["grammar"]>);

export function formatOf({ format, grammar }: Pick<GenerationOptions, "format" | "grammar">): Format | undefined {
  if (format && grammar) throw new RequestError("grammar", "an answer can have a format or a grammar, but not both");
  return format === "json" ? { schema: { type: "object" } } : (format ?? grammar);
}
