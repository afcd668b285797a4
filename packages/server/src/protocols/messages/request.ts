// Anthropic's Messages request. Its clients add fields with each release, so unknown ones are ignored.
import type { ChatRequest, Message } from "@luce/qwen";
import * as z from "zod";
import {
  effort,
  jsonObject,
  list,
  nonEmptyList,
  nullsAbsent,
  parts,
  samplingFields,
  TEXT_ONLY,
  textContent,
  tokenCount,
  unsupported,
} from "../fields.ts";

/** Claude Code starts its system text with this line, which changes with each request and would defeat the cache. */
const BILLING_LINE = /^\s*x-anthropic-billing-header:.*\s*/i;

const text = z.object({ type: z.literal("text"), text: z.string() });
const joinedText = textContent("\n\n", "text");

const userBlock = z.discriminatedUnion(
  "type",
  [
    text,
    z.object({
      type: z.literal("tool_result"),
      tool_use_id: z.string(),
      content: joinedText.nullish(),
      is_error: z.boolean().nullish(),
    }),
  ],
  { error: `expected "text" or "tool_result"; ${TEXT_ONLY}` },
);

const assistantBlock = z.discriminatedUnion(
  "type",
  [
    text,
    z.object({ type: z.literal("thinking"), thinking: z.string() }),
    z.object({ type: z.literal("redacted_thinking") }),
    z.object({ type: z.literal("tool_use"), id: z.string(), name: z.string(), input: jsonObject }),
  ],
  { error: 'expected "text", "thinking" or "tool_use"; tools that run on the server are not supported' },
);

const textOf = (blocks: readonly { type: string; text?: string }[]): string =>
  blocks.flatMap(({ text }) => text || []).join("\n\n");

function userMessages(blocks: z.output<typeof userBlock>[]): Message[] {
  const results = blocks
    .filter((block) => block.type === "tool_result")
    .map(
      ({ tool_use_id, content, is_error }): Message => ({
        role: "tool",
        content: `${is_error ? "Error: " : ""}${content ?? ""}`,
        toolCallId: tool_use_id,
      }),
    );
  const content = textOf(blocks);
  return results.length > 0 && !content ? results : [...results, { role: "user", content }];
}

function assistantMessage(blocks: z.output<typeof assistantBlock>[]): Message {
  return {
    role: "assistant",
    content: textOf(blocks),
    reasoning: blocks.flatMap((block) => (block.type === "thinking" ? block.thinking : [])).join("\n\n"),
    toolCalls: blocks
      .filter((block) => block.type === "tool_use")
      .map(({ id, name, input }) => ({ id, name, arguments: JSON.stringify(input) })),
  };
}

const message = z.discriminatedUnion(
  "role",
  [
    z
      .object({ role: z.literal("user"), content: parts("text", userBlock) })
      .transform(({ content }) => userMessages(content)),
    z
      .object({ role: z.literal("assistant"), content: parts("text", assistantBlock) })
      .transform(({ content }) => [assistantMessage(content)]),
    z.object({ role: z.literal("system"), content: joinedText }).transform((system): Message[] => [system]),
  ],
  { error: "expected user, assistant or system" },
);

const tool = nullsAbsent(
  z.object({
    type: z
      .literal("custom", { error: "only your own tools are supported, not those that Anthropic defines or runs" })
      .optional(),
    name: z.string(),
    description: z.string().optional(),
    input_schema: jsonObject,
    strict: z.boolean().optional(),
  }),
).transform(({ name, description, input_schema, strict }) => ({ name, description, parameters: input_schema, strict }));

const parallelField = { disable_parallel_tool_use: z.boolean().nullish() };
const format = z.object({ type: z.literal("json_schema"), schema: jsonObject });

const shape = {
  ...samplingFields,
  messages: nonEmptyList(message),
  system: joinedText.optional(),
  max_tokens: tokenCount.optional(),
  stop_sequences: list(z.string()).optional(),
  tools: list(tool).optional(),
  tool_choice: z
    .discriminatedUnion("type", [
      z.object({ type: z.enum(["auto", "any", "none"]), ...parallelField }),
      z.object({ type: z.literal("tool"), name: z.string(), ...parallelField }),
    ])
    .optional(),
  thinking: z.object({ type: z.string(), budget_tokens: z.int().min(0).nullish() }).optional(),
  output_config: z.object({ effort: effort.nullish(), format: format.nullish() }).optional(),
  output_format: format.optional(),
  container: unsupported(),
  mcp_servers: unsupported([]),
};
export const countBody = nullsAbsent(z.object(shape));
export const messagesBody = nullsAbsent(z.object({ ...shape, max_tokens: tokenCount }));

export function chatRequestOf(body: z.output<typeof countBody>): ChatRequest {
  const { tool_choice: choice, thinking, output_config: output } = body;
  const system = body.system?.replace(BILLING_LINE, "");
  const messages = body.messages.flat();
  const last = messages.at(-1)!;
  const prefilled = last.role === "assistant" && !last.toolCalls?.length ? messages.pop() : undefined;
  const thinks = thinking !== undefined && thinking.type !== "disabled";
  return {
    messages: system ? [{ role: "system", content: system }, ...messages] : messages,
    answerStart: prefilled?.content,
    maxTokens: body.max_tokens,
    temperature: body.temperature,
    topP: body.top_p,
    topK: body.top_k,
    stop: body.stop_sequences,
    tools: body.tools,
    toolChoice: choice?.type === "tool" ? { name: choice.name } : choice?.type === "any" ? "required" : choice?.type,
    parallelToolCalls: !choice?.disable_parallel_tool_use,
    thinking: thinks && (output?.effort ?? true),
    thinkingBudget: (thinks ? thinking.budget_tokens : undefined) ?? undefined,
    format: output?.format ?? body.output_format,
  };
}
