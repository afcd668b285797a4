import type { Model } from "@luce/qwen";
import * as z from "zod";
import { checkBody, fields, unsupported } from "../fields.ts";
import { type ChoiceFormat, replyWithChoices, textOf, tokensOf } from "../openai/choices.ts";
import { common, generationOptions, topCount } from "../openai/fields.ts";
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
  ...common.shape,
  prompt: prompts,
  logprobs: topCount.optional(),
  best_of: unsupported(1),
  echo: unsupported(false),
  suffix: unsupported(""),
}).refine(({ prompt, n = 1 }) => n === 1 || prompt.length * n <= MAX_PROMPTS, {
  path: ["n"],
  error: `ask for at most ${MAX_PROMPTS} answers in one request`,
});

export async function completions(model: Model, json: unknown, signal: AbortSignal): Promise<Reply> {
  const body = checkBody(json, schema);
  const { logprobs } = body;
  const options = { ...generationOptions(body), maxTokens: body.max_tokens ?? DEFAULT_MAX_TOKENS, logprobs };
  const jobs = body.prompt.map((prompt) => (signal: AbortSignal) => model.complete({ ...options, prompt, signal }));
  const format: ChoiceFormat = {
    idPrefix: "cmpl",
    object: "text_completion",
    chunkObject: "text_completion",
    writer() {
      const logprobsOf = logprobs === undefined ? () => null : completionLogprobs();
      return (events) => ({ text: textOf(events, "text"), logprobs: logprobsOf(tokensOf(events)) });
    },
  };
  return replyWithChoices(model, jobs, body, format, signal);
}
