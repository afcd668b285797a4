// OpenAI's Responses request. Its clients add fields with each release, so unknown ones are ignored.
import type { ChatRequest, Message, ToolCall } from "@luce/qwen";
import * as z from "zod";
import {
  effort,
  jsonObject,
  nonEmptyList,
  nullsAbsent,
  samplingFields,
  textContent,
  tokenCount,
  unsupported,
} from "../fields.ts";
import { CUSTOM_PARAMETER, type FlatTool, flatName, toolList } from "./tools.ts";

const content = textContent("\n\n", "input_text", "output_text", "text");
const call = { call_id: z.string(), name: z.string(), namespace: z.string().optional() };

const item = z.preprocess(
  (value) => (Object(value).role ? { type: "message", ...Object(value) } : value),
  nullsAbsent(
    z.discriminatedUnion(
      "type",
      [
        z.object({ type: z.literal("message"), role: z.enum(["system", "developer", "user", "assistant"]), content }),
        z.object({
          type: z.literal("reasoning"),
          content: textContent("\n\n", "reasoning_text", "text").optional(),
          summary: textContent("\n\n", "summary_text").optional(),
        }),
        z.object({ type: z.literal("function_call"), ...call, arguments: z.string() }),
        z.object({ type: z.literal("custom_tool_call"), ...call, input: z.string() }),
        z.object({
          type: z.enum(["function_call_output", "custom_tool_call_output"]),
          call_id: z.string(),
          output: content,
        }),
      ],
      {
        error: "expected a message, reasoning, or a call or output of your own tools; nothing is stored or hosted here",
      },
    ),
  ),
);

const stateless = (what: string): z.ZodOptional<z.ZodNever> =>
  z.never({ error: `${what} are not stored; send the whole conversation as input` }).optional();

export const responsesBody = nullsAbsent(
  z.object({
    ...samplingFields,
    input: z.preprocess(
      (value) => (typeof value === "string" ? [{ role: "user", content: value }] : value),
      nonEmptyList(item),
    ),
    instructions: z.string().optional(),
    max_output_tokens: tokenCount.optional(),
    tools: toolList.default([]),
    tool_choice: z
      .union(
        [
          z.enum(["auto", "none", "required"]),
          z.object({ type: z.enum(["function", "custom"]), name: z.string(), namespace: z.string().optional() }),
        ],
        {
          error: 'expected "auto", "none", "required" or one of your own tools; hosted tools are not supported',
        },
      )
      .default("auto"),
    parallel_tool_calls: z.boolean().default(true),
    reasoning: nullsAbsent(z.object({ effort: effort.optional(), context: z.string().optional() })).optional(),
    text: nullsAbsent(
      z.object({
        format: z
          .discriminatedUnion("type", [
            z.object({ type: z.enum(["text", "json_object"]) }),
            z.looseObject({ type: z.literal("json_schema"), schema: jsonObject }),
          ])
          .default({ type: "text" }),
      }),
    ).prefault({}),
    metadata: jsonObject.default({}),
    previous_response_id: stateless("responses"),
    conversation: stateless("conversations"),
    prompt: stateless("prompts"),
    background: unsupported(false),
    truncation: unsupported("disabled"),
    top_logprobs: unsupported(0),
  }),
);
export type ResponsesBody = z.output<typeof responsesBody>;

type Answer = Omit<Extract<Message, { role: "assistant" }>, "toolCalls"> & { toolCalls?: ToolCall[] };

/** Converts input items to messages. An answer's items (reasoning, text, tool calls) join into one message. */
function messagesOf({ instructions, input }: ResponsesBody): Message[] {
  const messages: (Exclude<Message, { role: "assistant" }> | Answer)[] = instructions
    ? [{ role: "system", content: instructions }]
    : [];
  const answer = (fresh: boolean): Answer => {
    const last = messages.at(-1);
    if (last?.role === "assistant" && !fresh) return last;
    messages.push({ role: "assistant", content: "" });
    return answer(false);
  };
  for (const one of input) {
    if (one.type === "reasoning") answer(true).reasoning = one.content || one.summary;
    else if ("output" in one) messages.push({ role: "tool", content: one.output, toolCallId: one.call_id });
    else if (one.type !== "message") {
      const given = one.type === "function_call" ? one.arguments : JSON.stringify({ [CUSTOM_PARAMETER]: one.input });
      const turn = answer(false);
      turn.toolCalls ??= [];
      turn.toolCalls.push({ id: one.call_id, name: flatName(one.name, one.namespace), arguments: given });
    } else if (one.role !== "assistant")
      messages.push({ role: one.role === "user" ? "user" : "system", content: one.content });
    else {
      const turn = answer(false);
      turn.content += (turn.content && "\n\n") + one.content;
    }
  }
  return messages;
}

export function chatRequestOf(body: ResponsesBody, tools: readonly FlatTool[]): ChatRequest {
  const { tool_choice: choice, reasoning } = body;
  const { format } = body.text;
  return {
    messages: messagesOf(body),
    maxTokens: body.max_output_tokens,
    temperature: body.temperature,
    topP: body.top_p,
    topK: body.top_k,
    tools: tools.map(({ tool }) => tool),
    toolChoice: typeof choice === "string" ? choice : { name: flatName(choice.name, choice.namespace) },
    parallelToolCalls: body.parallel_tool_calls,
    thinking: reasoning?.effort,
    preserveThinking: reasoning?.context === "all_turns" || undefined,
    format:
      format.type === "json_schema" ? { schema: format.schema } : format.type === "json_object" ? "json" : undefined,
  };
}
