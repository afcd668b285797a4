// Checks what callers send. A null counts as an absent field.
import { inspect } from "node:util";
import { z } from "zod";
import { RequestError } from "./errors.ts";

const MAX_STOPS = 64;
const MAX_STOP_LENGTH = 1024;
const MAX_LOGPROBS = 20;

const options = z.object({
  maxTokens: z.int("must be a whole number from 1").min(1).nullish(),
  temperature: z.number("must be a number from 0").min(0).nullish(),
  topK: z.int("must be a whole number from 0").min(0).nullish(),
  topP: z.number("must be a number above 0 and at most 1").gt(0).max(1).nullish(),
  minP: z.number("must be a number from 0 to 1").min(0).max(1).nullish(),
  seed: z.int("must be a safe integer").nullish(),
  stop: z
    .array(
      z.string(`must be a string of 1 to ${MAX_STOP_LENGTH} characters`).min(1).max(MAX_STOP_LENGTH),
      `must be a list of at most ${MAX_STOPS} strings`,
    )
    .max(MAX_STOPS)
    .nullish(),
  ignoreEos: z.boolean("must be true or false").nullish(),
  logprobs: z.int(`must be a whole number from 0 to ${MAX_LOGPROBS}`).min(0).max(MAX_LOGPROBS).nullish(),
  signal: z.instanceof(AbortSignal, { error: "must be an AbortSignal" }).nullish(),
});
export type CheckedOptions = z.infer<typeof options>;

const message = z.object(
  {
    role: z.enum(["system", "user", "assistant"], 'must be "system", "user" or "assistant"'),
    content: z.string("must be a string"),
  },
  "must be an object with a role and content",
);

export const chatRequest = options.extend({
  messages: z.array(message, "must be a list of at least one message").min(1),
});

export const completionRequest = options.extend({
  prompt: z.custom<string | unknown[]>(
    (prompt) => typeof prompt === "string" || Array.isArray(prompt),
    "must be a string or a list of token ids",
  ),
});

const brief = (value: unknown): string => inspect(value, { depth: 0, maxArrayLength: 4, maxStringLength: 40 });

export function checkRequest<T>(schema: z.ZodType<T>, request: unknown): T {
  const result = schema.safeParse(request, { reportInput: true });
  if (result.success) return result.data;
  const { path, message, input } = result.error.issues[0]!;
  if (path.length === 0) throw new RequestError("request", `the request must be an object, not ${brief(input)}`);
  throw new RequestError(String(path[0]), `${z.core.toDotPath(path)} ${message}, not ${brief(input)}`);
}

export function checkTokens(field: string, tokens: readonly unknown[], vocabulary: number): number[] {
  if (!Array.isArray(tokens)) throw new RequestError(field, `${field} must be a list of ids, not ${brief(tokens)}`);
  return Array.from(tokens, (id, i) => {
    if (Number.isInteger(id) && id >= 0 && id < vocabulary) return id;
    throw new RequestError(field, `${field}[${i}] must be a token id from 0 to ${vocabulary - 1}, not ${brief(id)}`);
  });
}
