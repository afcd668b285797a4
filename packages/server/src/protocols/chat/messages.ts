// The messages of a Chat request.
import type { Message } from "@luce/qwen";
import * as z from "zod";
import { contentOf, joinParts, listOfParts, otherPart, PART_KINDS, type Part, parts, toolResult } from "../content.ts";
import { defaultType, fields, ignored, list, unsupported, variants } from "../fields.ts";
import { argumentsText } from "../verbatim.ts";

export const ONLY_FUNCTIONS = 'only tools of type "function" are supported on this route';

export interface ChatMessage {
  readonly message: Message;
  /** A user's content, before it was joined. */
  readonly parts?: readonly Part[];
  /** The client has marked this answer as one to go on from. */
  readonly unfinished?: boolean | undefined;
}

const functionCall = fields({
  id: z.string().default(""),
  index: ignored,
  // Some clients keep the arguments parsed.
  function: fields({ name: z.string(), arguments: argumentsText.default("{}") }),
}).transform(({ id, function: called }) => ({ id, ...called }));

const answerPart = variants(
  "type",
  {
    ...PART_KINDS,
    thinking: fields({ thinking: z.string(), signature: ignored }),
    reasoning: fields({ text: z.string() }).transform(({ text }) => ({ thinking: text })),
  },
  otherPart,
);

const system = fields({ content: parts.default([]) }).transform(
  ({ content }): ChatMessage => ({ message: { role: "system", content: joinParts(content, "") } }),
);

/** A user's message needs content, but vLLM and llama-server take a null for none. */
const emptyIfNull = (value: unknown): unknown =>
  Object(value).content === null ? { ...Object(value), content: [] } : value;

const user = z
  .preprocess(emptyIfNull, fields({ content: parts }))
  .transform(({ content }): ChatMessage => ({ message: { role: "user", ...contentOf(content, "") }, parts: content }));

const assistant = fields({
  content: listOfParts(answerPart).default([]),
  refusal: z.string().optional(),
  reasoning_content: z.string().optional(),
  reasoning: z.string().optional(),
  tool_calls: list(defaultType("function", variants("type", { function: functionCall }, ONLY_FUNCTIONS))).optional(),
  // DeepSeek's and Qwen's marks for an answer to go on from.
  prefix: z.boolean().optional(),
  partial: z.boolean().optional(),
  function_call: unsupported(),
}).transform((given): ChatMessage => {
  const thoughts = given.content.flatMap((part) => ("thinking" in part ? part.thinking : []));
  const text = joinParts(
    given.content.filter((part) => "text" in part),
    "",
  );
  const reasoning = given.reasoning_content || given.reasoning || thoughts.join("\n\n") || undefined;
  return {
    message: { role: "assistant", content: text || (given.refusal ?? ""), reasoning, toolCalls: given.tool_calls },
    unfinished: given.prefix || given.partial,
  };
});

const tool = fields({ content: toolResult.default([]), tool_call_id: z.string().optional() }).transform(
  ({ content, tool_call_id }): ChatMessage => ({
    message: { role: "tool", ...contentOf(content, ""), toolCallId: tool_call_id },
  }),
);

export const chatMessage = variants(
  "role",
  { system, developer: system, user, assistant, tool },
  "expected system, developer, user, assistant or tool",
);
