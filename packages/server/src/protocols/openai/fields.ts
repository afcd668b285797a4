import type { GenerationOptions } from "@luce/qwen";
import * as z from "zod";
import { constraintOf } from "../constraints.ts";
import { type FieldsOf, fieldError, fields, ignored, jsonObject, unsupported, variants } from "../fields.ts";
import { samplingFields, samplingOf } from "../sampling.ts";

export const topCount = z.int().min(0).max(20);

const schemaFields = { schema: jsonObject.optional(), name: ignored, strict: ignored };
const jsonFormat = ({ schema }: { schema?: Record<string, unknown> }): GenerationOptions["format"] =>
  schema ? { schema } : "json";

/** Chat nests a schema in `json_schema`, Responses does not, and llama-server's clients put one in a `json_object`. */
export const answerFormat = variants("type", {
  text: fields({}).transform(() => undefined),
  json_object: fields(schemaFields).transform(jsonFormat),
  json_schema: fields({ ...schemaFields, json_schema: fields(schemaFields).optional() })
    .refine((given) => given.json_schema ?? given.schema, { path: ["json_schema"], error: "expected object" })
    .transform((given) => jsonFormat(given.json_schema ?? given)),
});

/** What completions and chat completions have in common. */
export const commonFields = {
  ...samplingFields,
  return_token_ids: z.boolean().optional(),
  stream_options: fields({ include_usage: z.boolean().optional() }).optional(),
  n: z.int().min(1).optional(),
  n_cmpl: z.int().min(1).optional(),
  best_of: z.int().min(1).optional(),
  n_probs: topCount.optional(),
  echo: z.boolean().optional(),
  response_format: answerFormat.optional(),
  include_stop_str_in_output: z.boolean().optional(),
  no_stop_trim: z.boolean().optional(),
  // Each of these asks for more in the reply, or for another form of it.
  prompt_logprobs: unsupported(),
  post_sampling_probs: unsupported(false),
  return_tokens_as_token_ids: unsupported(false),
  return_hidden_states: unsupported(false),
};
export type CommonFields = FieldsOf<typeof commonFields>;

export function choiceCount(body: CommonFields): number {
  return body.n ?? body.n_cmpl ?? 1;
}

export function generationOptions(body: CommonFields): GenerationOptions {
  const n = choiceCount(body);
  if ((body.best_of ?? 1) > n) throw fieldError("best_of", `this is not supported; leave it out or send ${n}`);
  return { ...samplingOf(body), n: body.n ?? body.n_cmpl, ...constraintOf(body, body.response_format) };
}
