// The sampling fields that every API takes, with llama-server's and vLLM's names and special values.
import type { GenerationOptions } from "@luce/qwen";
import * as z from "zod";
import { constraintFields } from "./constraints.ts";
import { type FieldsOf, fieldError, ignored, list, passOver, unsupported } from "./fields.ts";

const MAX_BIAS = 100;
/** llama-server's clients ask for a random seed with -1, signed or not. */
const RANDOM_SEEDS = [-1, 2 ** 32 - 1];

/** The most tokens of an answer. With 0 the prompt is only read, and -1 is no limit, which parses as Infinity. */
export const tokenLimit = z
  .int()
  .min(-1)
  .transform((count) => (count < 0 ? Infinity : count));

const atLeastZero = (value: number): number => Math.max(value, 0);
const isPair = (value: unknown): boolean => Array.isArray(value) && typeof value[0] !== "object";

/** llama-server also takes a list of pairs, and `false` to ban a token. vLLM clamps the values. */
const logitBias = z.preprocess(
  (value) => (Array.isArray(value) && value.every(isPair) ? Object.fromEntries(value) : value),
  z.record(
    z.string(),
    z.preprocess(
      (bias) => (bias === false ? -MAX_BIAS : bias),
      z.number().transform((bias) => Math.min(Math.max(bias, -MAX_BIAS), MAX_BIAS)),
    ),
    { error: "expected an object, or a list of pairs of a token id and its bias" },
  ),
);

/** These would change the answer. Their parameters, such as `mirostat_tau`, mean nothing while they are off. */
const MISSING_SAMPLERS = {
  mirostat: unsupported(0),
  mirostat_mode: unsupported(0),
  typical_p: unsupported(1),
  tfs_z: unsupported(1),
  top_a: unsupported(0),
  top_n_sigma: unsupported(-1, 0),
  xtc_probability: unsupported(0),
  dry_multiplier: unsupported(0),
  dynatemp_range: unsupported(0),
  adaptive_target: unsupported(-1, -0.01),
  n_indent: unsupported(0),
  use_beam_search: unsupported(false),
  allowed_token_ids: unsupported([]),
  bad_words: unsupported([]),
  logits_processors: unsupported([]),
  truncate_prompt_tokens: unsupported(),
  prompt_embeds: unsupported(),
  lora: unsupported([]),
};

export const samplingFields = {
  model: ignored,
  stream: z.boolean().optional(),
  max_tokens: tokenLimit.optional(),
  max_completion_tokens: tokenLimit.optional(),
  n_predict: tokenLimit.optional(),
  min_tokens: z.int().min(0).optional(),
  temperature: z.number().transform(atLeastZero).optional(),
  top_p: z.number().min(0).max(1).optional(),
  top_k: z.int().transform(atLeastZero).optional(),
  min_p: z.number().min(0).max(1).optional(),
  // A seed may have 64 bits. It has only to give the same answer each time, so its low bits will do.
  seed: z
    .number()
    .refine(Number.isInteger, { error: "expected a whole number" })
    .transform((seed) => (RANDOM_SEEDS.includes(seed) ? undefined : seed % Number.MAX_SAFE_INTEGER))
    .optional(),
  stop: z.union([z.string(), list(z.string())], { error: "expected text or a list of texts" }).optional(),
  stop_token_ids: list(z.int().min(0)).optional(),
  ignore_eos: z.boolean().optional(),
  frequency_penalty: z.number().optional(),
  presence_penalty: z.number().optional(),
  repetition_penalty: z.number().optional(),
  repeat_penalty: z.number().optional(),
  // llama-server's window for the penalties: 0 turns them off, and -1 is the whole context, as in Luce.
  repeat_last_n: z
    .int()
    .transform((count) => (count > 0 ? passOver("field", "repeat_last_n") : count))
    .optional(),
  logit_bias: logitBias.optional(),
  ...MISSING_SAMPLERS,
  ...constraintFields,
};
export type SamplingFields = FieldsOf<typeof samplingFields>;

/** `maxTokens` may be 0 or Infinity, which `jobOf` takes and the library does not. `ownLimit` is an API's own field. */
export function samplingOf(body: SamplingFields, ownLimit?: number): GenerationOptions {
  const maxTokens = ownLimit ?? body.n_predict ?? body.max_completion_tokens ?? body.max_tokens;
  // Benchmarks fix an answer's length with `min_tokens`. Any other use of it needs the end to be masked.
  const fixedLength = !!body.min_tokens && body.min_tokens >= (maxTokens ?? Infinity);
  if (body.min_tokens && !fixedLength && !body.ignore_eos) {
    throw fieldError("min_tokens", "this is supported only with ignore_eos, or equal to the most tokens");
  }
  const penalties = body.repeat_last_n !== 0;
  return {
    maxTokens,
    temperature: body.temperature,
    // A share of 0 leaves only the likeliest token.
    ...(body.top_p === 0 ? { topP: 1, topK: 1 } : { topP: body.top_p, topK: body.top_k }),
    minP: body.min_p,
    seed: body.seed,
    stop: [body.stop ?? []].flat().filter((text) => text !== ""),
    ignoreEos: fixedLength || body.ignore_eos,
    frequencyPenalty: penalties ? body.frequency_penalty : 0,
    presencePenalty: penalties ? body.presence_penalty : 0,
    // Some clients say 0 for off.
    repetitionPenalty: penalties && body.repeat_penalty !== 0 ? (body.repetition_penalty ?? body.repeat_penalty) : 1,
    logitBias: body.logit_bias,
  };
}
