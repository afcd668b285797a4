// Anthropic's Messages request.
import type { ChatRequest, Message, Tool } from "@luce/qwen";
import * as z from "zod";
import type { Call } from "../call.ts";
import { constraintOf } from "../constraints.ts";
import { joinParts, parts, requireReadable } from "../content.ts";
import { withChatDefaults } from "../defaults.ts";
import {
  checkBody,
  defaultType,
  fields,
  jsonObject,
  list,
  nonEmptyList,
  oneOf,
  skipped,
  unsupported,
  variants,
} from "../fields.ts";
import { answerFormat } from "../openai/fields.ts";
import { samplingFields, samplingOf } from "../sampling.ts";
import { effort, thinkingFields, thinkingOf } from "../thinking.ts";
import { distinctTools, toolSchema } from "../tools.ts";
import { keepVerbatim } from "../verbatim.ts";
import { turn } from "./blocks.ts";

/** Claude Code starts its system text with this line, which changes with each request and would defeat the cache. */
const BILLING_LINE = /^\s*x-anthropic-billing-header:.*\s*/i;

const ownTool = fields({
  name: z.string(),
  description: z.string().optional(),
  input_schema: toolSchema,
  strict: z.boolean().optional(),
}).transform(({ input_schema, ...tool }): Tool => ({ ...tool, parameters: input_schema }));

/** Agents offer Anthropic's tools beside their own. A request with no others, such as a web search, depends on them. */
const tools = list(defaultType("custom", variants("type", { custom: ownTool }, skipped("tool of type"))))
  .refine((given) => given.length === 0 || given.some(Boolean), {
    error: "only your own tools are supported, not those that Anthropic defines or runs",
  })
  .transform((given) => given.filter((tool) => tool !== undefined));

const toolChoice = fields({
  type: oneOf(["auto", "any", "none", "tool"]),
  name: z.string().optional(),
  disable_parallel_tool_use: z.boolean().optional(),
}).refine(({ type, name }) => type !== "tool" || name, { path: ["name"], error: "expected a tool's name" });

const format = variants("type", { json_schema: fields({ schema: jsonObject }) });

const messagesBody = fields({
  ...samplingFields,
  ...thinkingFields,
  messages: nonEmptyList(turn),
  system: parts.default([]),
  stop_sequences: list(z.string()).optional(),
  tools: tools.optional(),
  tool_choice: toolChoice.optional(),
  output_config: fields({ effort, format: format.optional() }).optional(),
  output_format: format.optional(),
  response_format: answerFormat.optional(),
  n: unsupported(1),
  mcp_servers: unsupported([]),
});
type MessagesBody = z.output<typeof messagesBody>;

/** A last assistant message is one to go on from. */
function conversationOf(body: MessagesBody): Pick<ChatRequest, "messages" | "answerStart"> {
  requireReadable(body.messages.at(-1)!.question ?? [], `messages[${body.messages.length - 1}].content`);
  const content = joinParts(body.system).replace(BILLING_LINE, "");
  const system: Message[] = content ? [{ role: "system", content }] : [];
  const messages = [...system, ...body.messages.flatMap((one) => one.messages)];
  const last = messages.at(-1)!;
  if (last.role !== "assistant" || last.toolCalls?.length) return { messages };
  return { messages: messages.slice(0, -1), answerStart: last.content };
}

export function readMessages(call: Call): { body: MessagesBody; request: ChatRequest } {
  keepVerbatim(call, ["messages", "*", "content", "*", "input"]);
  const body = checkBody(call, messagesBody);
  const { tool_choice: choice, output_config: output } = body;
  const request: ChatRequest = {
    ...samplingOf({ ...body, stop: body.stop_sequences ?? body.stop }),
    ...thinkingOf({ ...body, reasoning_effort: output?.effort ?? body.reasoning_effort }),
    ...conversationOf(body),
    tools: distinctTools(call, body.tools),
    toolChoice: choice?.type === "tool" ? { name: choice.name! } : choice?.type === "any" ? "required" : choice?.type,
    parallelToolCalls: !choice?.disable_parallel_tool_use,
    ...constraintOf(body, output?.format ?? body.output_format ?? body.response_format),
  };
  return { body, request: withChatDefaults(request, { thinking: false, ...call.defaults }) };
}
