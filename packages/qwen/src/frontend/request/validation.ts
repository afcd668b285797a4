// Validates requests. A null counts as an absent field.
import { inspect } from "node:util";
import { z } from "zod";
import type { JsonSchema } from "../../api.ts";
import { RequestError } from "../../errors.ts";
import { isObject, isWithin } from "../json/values.ts";
import { textGrammar } from "./formats.ts";
import { jsonSchemaOf } from "./standard-schema.ts";
import { warnOfUnknown } from "./unknown-options.ts";

const MAX_STOPS = 64;
const MAX_STOP_LENGTH = 1024;
const MAX_LOGPROBS = 20;
const MAX_CHOICES = 128;
const MAX_BIASES = 16_384;
const MAX_MESSAGES = 20_000;
const MAX_TOOLS = 1024;
const MAX_SCHEMA_DEPTH = 64;
const MAX_SCHEMA_VALUES = 50_000;
const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

/** An object in which every field may be left out, or null. */
function optionalFields<Shape extends z.ZodRawShape>(shape: Shape) {
  const entries = Object.entries(shape).map(([key, field]) => [
    key,
    z.preprocess((value) => value ?? undefined, z.optional(field)).optional(),
  ]);
  return Object.fromEntries(entries) as { [Key in keyof Shape]: z.ZodOptional<Shape[Key]> };
}

const flag = z.boolean("must be true or false");
const text = z.string("must be a string");
const topCount = z.int(`must be a whole number from 0 to ${MAX_LOGPROBS}`).min(0).max(MAX_LOGPROBS);
const penalty = z.number("must be a number from -2 to 2").min(-2).max(2);
const jsonObject = (error: string) =>
  z
    .custom<JsonSchema>(isObject, error)
    .refine(
      (schema) => isWithin(schema, MAX_SCHEMA_DEPTH, MAX_SCHEMA_VALUES),
      `must have at most ${MAX_SCHEMA_VALUES} values, nested at most ${MAX_SCHEMA_DEPTH} deep`,
    );
const schemaIn = (field: "format" | "tools") =>
  z.preprocess((given: JsonSchema) => jsonSchemaOf(given, field), jsonObject("must be a JSON Schema, as an object"));
const schemaFormat = z.object({ schema: schemaIn("format") });
export const schemaRequest = z.object({ format: schemaFormat });

/** The length is checked first, so a huge list is refused without validating its items. */
function listOf<Item extends z.ZodType>(item: Item, least: number, most: number, name: string) {
  const error = `must be a list of ${least > 0 ? `${least} to` : "at most"} ${most} ${name}`;
  const fits = (value: unknown): boolean => Array.isArray(value) && value.length >= least && value.length <= most;
  return z.custom<z.input<Item>[]>(fits, error).pipe(z.array(item));
}

const options = z.object(
  optionalFields({
    maxTokens: z.int("must be a whole number from 1").min(1),
    temperature: z.number("must be a number from 0").min(0),
    topK: z.int("must be a whole number from 0").min(0),
    topP: z.number("must be a number above 0 and at most 1").gt(0).max(1),
    minP: z.number("must be a number from 0 to 1").min(0).max(1),
    seed: z.int("must be a safe integer"),
    presencePenalty: penalty,
    frequencyPenalty: penalty,
    repetitionPenalty: z.number("must be a number from 0.01 to 100").min(0.01).max(100),
    logitBias: z.record(
      z.string(),
      z.number("must be a number from -100 to 100").min(-100).max(100),
      "must be an object",
    ),
    format: z.union([z.literal("json"), schemaFormat], 'must be "json" or an object with a schema'),
    grammar: textGrammar,
    n: z.int(`must be a whole number from 1 to ${MAX_CHOICES}`).min(1).max(MAX_CHOICES),
    stop: listOf(
      z.string(`must be a string of 1 to ${MAX_STOP_LENGTH} characters`).min(1).max(MAX_STOP_LENGTH),
      0,
      MAX_STOPS,
      "strings",
    ),
    group: text,
    ignoreEos: flag,
    logprobs: topCount,
    signal: z.instanceof(AbortSignal, { error: "must be an AbortSignal" }),
  }),
);
export type CheckedOptions = z.infer<typeof options>;

/** A name is written unescaped, inside an XML tag or a JSON string. */
const toolName = z
  .string('must be 1 to 256 letters, digits or signs other than < > " and \\, with spaces only between them')
  .regex(/^(?![ '])(?:[^\p{C}\s<>"\\]| ){1,256}(?<! )$/u);
const toolCall = z.object(
  { id: text, name: text, arguments: z.string("must be JSON as a string") },
  "must be an object",
);
const tool = z.object(
  {
    name: toolName,
    ...optionalFields({
      description: text,
      parameters: schemaIn("tools"),
      strict: flag,
      grammars: z.record(text, textGrammar),
    }),
  },
  "must be an object with a name",
);

const image = z.object(
  {
    data: z.union([z.instanceof(Uint8Array), text], "must be a file's bytes, or the same in base64"),
    ...optionalFields({ at: z.int("must be a whole number from 0").min(0) }),
  },
  "must be an object with data",
);

const message = z
  .object(
    {
      role: z.enum(["system", "user", "assistant", "tool"], 'must be "system", "user", "assistant" or "tool"'),
      content: text,
      ...optionalFields({
        reasoning: text,
        toolCalls: listOf(toolCall, 0, MAX_MESSAGES, "calls"),
        toolCallId: text,
        images: listOf(image, 0, MAX_MESSAGES, "images"),
      }),
    },
    "must be an object with a role and content",
  )
  .refine(({ role, images = [] }) => images.length === 0 || role === "user" || role === "tool", {
    error: "must be a user's or a tool's to have images",
  });

export const chatRequest = options.extend({
  messages: listOf(message, 1, MAX_MESSAGES, "messages"),
  ...optionalFields({
    tools: listOf(tool, 0, MAX_TOOLS, "tools").refine(
      (tools) => new Set(tools.map(({ name }) => name)).size === tools.length,
      "must have distinct names",
    ),
    toolChoice: z.union(
      [z.enum(["auto", "none", "required"]), z.object({ name: text })],
      'must be "auto", "none", "required" or an object with a name',
    ),
    parallelToolCalls: flag,
    thinking: z.union([flag, z.enum(EFFORTS)], `must be true, false or one of ${EFFORTS.join(", ")}`),
    thinkingBudget: z.int("must be a whole number from 0").min(0),
    preserveThinking: flag,
    answerStart: text,
    templateVariables: jsonObject("must be an object"),
  }),
});
export type CheckedChat = z.infer<typeof chatRequest>;

export const completionRequest = options.extend({
  ...optionalFields({ promptLogprobs: topCount }),
  prompt: z.custom<string | unknown[]>(
    (prompt) => typeof prompt === "string" || Array.isArray(prompt),
    "must be a string or a list of token ids",
  ),
});

const brief = (value: unknown): string => inspect(value, { depth: 0, maxArrayLength: 4, maxStringLength: 40 });

/** Messages often carry an application's own fields, so only requests and tools are searched. */
function warnOfUnknownFields(schema: z.ZodObject, request: Record<string, unknown>): void {
  warnOfUnknown(request, Object.keys(schema.shape), "a request");
  if (!("tools" in schema.shape && Array.isArray(request.tools))) return;
  for (const each of request.tools.slice(0, MAX_TOOLS)) warnOfUnknown(each, Object.keys(tool.shape), "a tool");
}

export function checkRequest<Shape extends z.ZodObject>(schema: Shape, request: unknown): z.infer<Shape> {
  if (isObject(request)) warnOfUnknownFields(schema, request);
  const result = schema.safeParse(request, { reportInput: true });
  if (result.success) return result.data;
  const { path, message, input } = result.error.issues[0]!;
  if (path.length === 0) throw new RequestError("request", `the request must be an object, not ${brief(input)}`);
  throw new RequestError(String(path[0]), `${z.core.toDotPath(path)} ${message}, not ${brief(input)}`);
}

export function checkTokens(field: string, tokens: readonly unknown[], vocabulary: number): number[] {
  if (!Array.isArray(tokens)) throw new RequestError(field, `${field} must be a list of ids, not ${brief(tokens)}`);
  const at = tokens.findIndex((id) => !(Number.isInteger(id) && id >= 0 && id < vocabulary));
  if (at < 0) return tokens.slice();
  const message = `${field}[${at}] must be a token id from 0 to ${vocabulary - 1}, not ${brief(tokens[at])}`;
  throw new RequestError(field, message);
}

export function checkBias(bias: Readonly<Record<string, number>>, vocabulary: number): Map<number, number> {
  const entries = Object.entries(bias);
  if (entries.length > MAX_BIASES)
    throw new RequestError("logitBias", `logitBias has ${entries.length} tokens; give at most ${MAX_BIASES}`);
  const wrong = entries.find(([key]) => !/^\d+$/.test(key) || Number(key) >= vocabulary);
  if (wrong)
    throw new RequestError(
      "logitBias",
      `logitBias must have token ids from 0 to ${vocabulary - 1}, not ${brief(wrong[0])}`,
    );
  return new Map(entries.map(([key, shift]) => [Number(key), shift]));
}
