import { randomUUID } from "node:crypto";
import type { Model } from "@luce/qwen";
import * as z from "zod";
import type { Call } from "../call.ts";
import { withSamplingDefaults } from "../defaults.ts";
import { checkBody, fieldError, fields, unsupported } from "../fields.ts";
import { jobOf } from "../jobs.ts";
import { type ChoiceFormat, replyWithChoices } from "../openai/choices.ts";
import { choiceCount, commonFields, generationOptions, topCount } from "../openai/fields.ts";
import { completionLogprobs } from "../openai/logprobs.ts";
import type { Reply } from "../reply.ts";

/** OpenAI's default on this route. */
const DEFAULT_MAX_TOKENS = 16;
const MAX_PROMPTS = 256;
/** A reply holds all of its log-probabilities at once, each as an object. */
const MAX_PROMPT_LOGPROBS = 2 ** 20;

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
  // Some clients send Chat's true or false.
  logprobs: z
    .preprocess((value) => (value === true ? 0 : value === false ? undefined : value), topCount.optional())
    .optional(),
  suffix: unsupported(""),
}).refine((body) => choiceCount(body) === 1 || body.prompt.length * choiceCount(body) <= MAX_PROMPTS, {
  path: ["n"],
  error: `ask for at most ${MAX_PROMPTS} answers in one request`,
});

async function requireFewLogprobs(model: Model, given: readonly Prompt[], perToken: number): Promise<void> {
  let count = 0;
  for (const prompt of given) {
    count += perToken * (typeof prompt === "string" ? await model.tokenize(prompt) : prompt).length;
    if (count <= MAX_PROMPT_LOGPROBS) continue;
    throw fieldError("echo", `this asks for over ${MAX_PROMPT_LOGPROBS} log-probabilities; send fewer prompts at once`);
  }
}

export async function completions(call: Call): Promise<Reply> {
  const { model } = call;
  const body = checkBody(call, schema);
  const logprobs = body.n_probs || body.logprobs;
  const promptLogprobs = body.echo ? logprobs : undefined;
  if (promptLogprobs !== undefined)
    await requireFewLogprobs(model, body.prompt, choiceCount(body) * (promptLogprobs + 1));
  const defaults = { maxTokens: DEFAULT_MAX_TOKENS, ...call.defaults };
  const options = withSamplingDefaults({ ...generationOptions(body), logprobs, promptLogprobs }, defaults);
  const group = body.prompt.length > 1 ? randomUUID() : undefined;
  const jobs = body.prompt.map((prompt) =>
    jobOf((one) => model.complete(one), { ...options, prompt, group }, body.stop_token_ids),
  );
  const format: ChoiceFormat = {
    idPrefix: "cmpl",
    object: "text_completion",
    chunkObject: "text_completion",
    writer(job) {
      const logprobsOf = logprobs === undefined ? () => null : completionLogprobs();
      const prompt = body.echo ? body.prompt[job]! : "";
      let unsent = typeof prompt === "string" ? prompt : model.detokenize(prompt);
      return (events, text) => {
        const choice = { text: unsent + text, logprobs: logprobsOf(events) };
        unsent = "";
        return choice;
      };
    },
  };
  return replyWithChoices(call, jobs, body, format);
}
