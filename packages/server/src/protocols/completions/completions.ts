import * as z from "zod";
import type { Call } from "../call.ts";
import { withSamplingDefaults } from "../defaults.ts";
import { checkBody, fields, unsupported } from "../fields.ts";
import { jobOf } from "../jobs.ts";
import { type ChoiceFormat, replyWithChoices, tokensOf } from "../openai/choices.ts";
import { choiceCount, commonFields, generationOptions, topCount } from "../openai/fields.ts";
import { completionLogprobs } from "../openai/logprobs.ts";
import type { Reply } from "../reply.ts";

/** OpenAI's default on this route. */
const DEFAULT_MAX_TOKENS = 16;
const MAX_PROMPTS = 256;

type Prompt = string | number[];

/** Stops at the first bad id, where zod would build an issue for each of millions. The model checks their range. */
function isPrompt(value: unknown): value is Prompt {
  return typeof value === "string" || (Array.isArray(value) && value.every(Number.isInteger));
}

const prompts = z.preprocess(
  (value) => (isPrompt(value) ? [value] : value),
  z
    .custom<Prompt[]>((value) => Array.isArray(value) && value.every(isPrompt), {
      error: "expected text, a list of token ids, or a list of those",
    })
    .refine((list) => list.length <= MAX_PROMPTS, { error: `send at most ${MAX_PROMPTS} prompts in one request` }),
);

const schema = fields({
  ...commonFields,
  prompt: prompts,
  logprobs: topCount.optional(),
  echo: z.literal(false, { error: "this is not supported" }).optional(),
  suffix: unsupported(""),
}).refine((body) => choiceCount(body) === 1 || body.prompt.length * choiceCount(body) <= MAX_PROMPTS, {
  path: ["n"],
  error: `ask for at most ${MAX_PROMPTS} answers in one request`,
});

export async function completions(call: Call): Promise<Reply> {
  const { model } = call;
  const body = checkBody(call, schema);
  const logprobs = body.n_probs || body.logprobs;
  const defaults = { maxTokens: DEFAULT_MAX_TOKENS, ...call.defaults };
  const options = withSamplingDefaults({ ...generationOptions(body), logprobs }, defaults);
  const jobs = body.prompt.map((prompt) =>
    jobOf((one) => model.complete(one), { ...options, prompt }, body.stop_token_ids),
  );
  const format: ChoiceFormat = {
    idPrefix: "cmpl",
    object: "text_completion",
    chunkObject: "text_completion",
    writer() {
      const logprobsOf = logprobs === undefined ? () => null : completionLogprobs();
      return (events, text) => ({ text, logprobs: logprobsOf(tokensOf(events)) });
    },
  };
  return replyWithChoices(call, jobs, body, format);
}
