import { type GenerationOptions, RequestError } from "@luce/qwen";
import * as z from "zod";
import { readJson } from "../http/body.ts";

export const tokenCount = z.int().min(1);
export const topCount = z.int().min(0).max(20);

/** A field with no bearing on the answer. */
export const ignored = z.unknown().optional();

/** A feature that Luce lacks. Clients send such fields unasked, so the values that mean "off" pass. */
export function unsupported(...off: unknown[]): z.ZodOptional<z.ZodUnknown> {
  const spellings = off.map((value) => JSON.stringify(value));
  const error = `this is not supported; leave it out${off.length > 0 ? ` or send ${spellings[0]}` : ""}`;
  return z
    .unknown()
    .refine((value) => spellings.includes(JSON.stringify(value)), { error })
    .optional();
}

/** An object in which null means absent. An unknown field is refused, since it may ask for what it would not get. */
export function fields<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape, z.core.$strict>>> {
  return z.preprocess(withoutNulls, z.strictObject(shape));
}

function withoutNulls(value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
}

/** What completions and chat completions have in common. */
export const common = z.object({
  max_tokens: tokenCount.optional(),
  temperature: z.number().min(0).optional(),
  top_p: z.number().gt(0).max(1).optional(),
  // vLLM's clients say -1 for off.
  top_k: z.int().min(-1).optional(),
  min_p: z.number().min(0).max(1).optional(),
  seed: z.int().optional(),
  stop: z.union([z.string(), z.array(z.string())], { error: "expected text or a list of texts" }).optional(),
  ignore_eos: z.boolean().optional(),
  return_token_ids: z.boolean().optional(),
  stream: z.boolean().optional(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).optional(),
  n: unsupported(1),
  frequency_penalty: unsupported(0),
  presence_penalty: unsupported(0),
  repetition_penalty: unsupported(1),
  logit_bias: unsupported({}),
  response_format: unsupported({ type: "text" }),
  model: ignored,
  user: ignored,
  cache_prompt: ignored,
});
export type CommonFields = z.output<typeof common>;

export function generationOptions(body: CommonFields): GenerationOptions {
  return {
    temperature: body.temperature,
    topP: body.top_p,
    topK: body.top_k === -1 ? 0 : body.top_k,
    minP: body.min_p,
    seed: body.seed,
    stop: [body.stop ?? []].flat().filter((text) => text !== ""),
    ignoreEos: body.ignore_eos,
  };
}

export async function readBody<Body>(request: Request, schema: z.ZodType<Body>): Promise<Body> {
  const { data, error } = schema.safeParse(await readJson(request));
  if (!error) return data;
  const issue = error.issues[0]!;
  const unknown = issue.code === "unrecognized_keys";
  const field = z.core.toDotPath(unknown ? [...issue.path, issue.keys[0]!] : issue.path);
  throw new RequestError(
    field,
    `${field || "the body"}: ${unknown ? "this is not a known field; leave it out" : issue.message}`,
  );
}
