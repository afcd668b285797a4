import type { GenerationOptions } from "@luce/qwen";
import * as z from "zod";
import { ignored, jsonObject, list, samplingFields, tokenCount, unsupported } from "../fields.ts";

export const topCount = z.int().min(0).max(20);

const responseFormat = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text") }).transform(() => undefined),
  z.object({ type: z.literal("json_object") }).transform(() => "json" as const),
  z
    .object({ type: z.literal("json_schema"), json_schema: z.object({ schema: jsonObject }) })
    .transform(({ json_schema }) => json_schema),
]);

/** What completions and chat completions have in common. */
export const common = z.object({
  ...samplingFields,
  max_tokens: tokenCount.optional(),
  min_p: z.number().min(0).max(1).optional(),
  seed: z.int().optional(),
  stop: z.union([z.string(), list(z.string())], { error: "expected text or a list of texts" }).optional(),
  ignore_eos: z.boolean().optional(),
  return_token_ids: z.boolean().optional(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).optional(),
  n: z.int().min(1).optional(),
  frequency_penalty: z.number().optional(),
  presence_penalty: z.number().optional(),
  repetition_penalty: z.number().optional(),
  logit_bias: z.record(z.string(), z.number()).optional(),
  response_format: responseFormat.optional(),
  model: ignored,
  user: ignored,
  cache_prompt: ignored,
  // vllm-router adds these, with these values.
  no_stop_trim: unsupported(false),
  skip_special_tokens: unsupported(true),
  return_hidden_states: unsupported(false),
});
export type CommonFields = z.output<typeof common>;

export function generationOptions(body: CommonFields): GenerationOptions {
  return {
    temperature: body.temperature,
    topP: body.top_p,
    topK: body.top_k,
    minP: body.min_p,
    seed: body.seed,
    stop: [body.stop ?? []].flat().filter((text) => text !== ""),
    ignoreEos: body.ignore_eos,
    n: body.n,
    frequencyPenalty: body.frequency_penalty,
    presencePenalty: body.presence_penalty,
    repetitionPenalty: body.repetition_penalty,
    logitBias: body.logit_bias,
    format: body.response_format,
  };
}
