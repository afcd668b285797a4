import type { ChatRequest, Message } from "@luce/qwen";
import * as z from "zod";
import {
  effort,
  fields,
  ignored,
  jsonObject,
  list,
  nonEmptyList,
  nullsAbsent,
  textContent,
  tokenCount,
  unsupported,
} from "../fields.ts";
import { common, generationOptions, topCount } from "../openai/fields.ts";

const content = textContent("", "text");
const ofFunction = z.literal("function", { error: 'only tools of type "function" are supported on this route' });

const toolCall = z
  .object({
    id: z.string().default(""),
    type: ofFunction.optional(),
    function: nullsAbsent(
      z.object({
        name: z.string(),
        // Some clients keep the arguments parsed.
        arguments: z.union([z.string(), jsonObject.transform((value) => JSON.stringify(value))]).default("{}"),
      }),
    ),
  })
  .transform(({ id, function: called }) => ({ id, ...called }));

// Clients send answers back with whatever their library added, so unknown fields of a message are ignored.
const message = nullsAbsent(
  z.discriminatedUnion(
    "role",
    [
      z
        .object({ role: z.enum(["system", "developer"]), content })
        .transform(({ content }): Message => ({ role: "system", content })),
      z.object({ role: z.literal("user"), content }),
      z
        .object({
          role: z.literal("assistant"),
          content: content.default(""),
          reasoning_content: z.string().optional(),
          reasoning: z.string().optional(),
          tool_calls: list(toolCall).optional(),
          function_call: unsupported(),
          audio: unsupported(),
        })
        .transform(
          ({ role, content, reasoning_content, reasoning, tool_calls }): Message => ({
            role,
            content,
            reasoning: reasoning_content || reasoning,
            toolCalls: tool_calls,
          }),
        ),
      z
        .object({ role: z.literal("tool"), content: content.default(""), tool_call_id: z.string().optional() })
        .transform(({ role, content, tool_call_id }): Message => ({ role, content, toolCallId: tool_call_id })),
    ],
    { error: "expected system, developer, user, assistant or tool" },
  ),
);

export const functionFields = {
  name: z.string(),
  description: z.string().optional(),
  parameters: jsonObject.optional(),
  strict: z.boolean().optional(),
};
const tool = z
  .object({ type: ofFunction, function: nullsAbsent(z.object(functionFields)) })
  .transform((one) => one.function);

const toolChoice = z.union(
  [
    z.enum(["auto", "none", "required"]),
    z
      .object({ type: z.literal("function"), function: z.object({ name: z.string() }) })
      .transform((one) => one.function),
  ],
  { error: 'expected "auto", "none", "required" or one function' },
);

export const chatBody = fields({
  ...common.shape,
  messages: nonEmptyList(message),
  max_completion_tokens: tokenCount.optional(),
  logprobs: z.boolean().optional(),
  top_logprobs: topCount.optional(),
  tools: list(tool).optional(),
  tool_choice: toolChoice.optional(),
  parallel_tool_calls: z.boolean().optional(),
  reasoning_effort: effort.optional(),
  // Qwen's own API takes these three as top-level fields; vLLM takes the first two in `chat_template_kwargs`.
  enable_thinking: z.boolean().optional(),
  preserve_thinking: z.boolean().optional(),
  thinking_budget: z.int().min(0).optional(),
  chat_template_kwargs: nullsAbsent(
    z
      .object({ enable_thinking: z.boolean().optional(), preserve_thinking: z.boolean().optional() })
      .catchall(z.union([z.string(), z.number(), z.boolean()], { error: "expected text, a number, true or false" })),
  ).optional(),
  functions: unsupported([]),
  function_call: unsupported("none", "auto"),
  modalities: unsupported(["text"]),
  audio: unsupported(),
  web_search_options: unsupported(),
  store: unsupported(false),
  metadata: ignored,
  prediction: ignored,
  prompt_cache_key: ignored,
  prompt_cache_options: ignored,
  prompt_cache_retention: ignored,
  safety_identifier: ignored,
  service_tier: ignored,
  verbosity: ignored,
  // vllm-router adds these, with these values.
  continue_final_message: unsupported(false),
  separate_reasoning: unsupported(true),
  stream_reasoning: unsupported(true),
  include_reasoning: unsupported(true),
}).refine((body) => body.logprobs || !body.top_logprobs, {
  path: ["top_logprobs"],
  error: "this needs logprobs to be true",
});

export function chatRequestOf(body: z.output<typeof chatBody>): ChatRequest {
  const {
    enable_thinking = body.enable_thinking,
    preserve_thinking = body.preserve_thinking,
    ...variables
  } = body.chat_template_kwargs ?? {};
  return {
    ...generationOptions(body),
    messages: body.messages,
    maxTokens: body.max_completion_tokens ?? body.max_tokens,
    logprobs: body.logprobs ? (body.top_logprobs ?? 0) : undefined,
    tools: body.tools,
    toolChoice: body.tool_choice,
    parallelToolCalls: body.parallel_tool_calls,
    thinking: enable_thinking === false ? false : (body.reasoning_effort ?? enable_thinking),
    thinkingBudget: body.thinking_budget,
    preserveThinking: preserve_thinking,
    templateVariables: body.chat_template_kwargs && variables,
  };
}
