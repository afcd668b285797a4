// OpenAI's Responses request.
import type { ChatRequest, Message } from "@luce/qwen";
import * as z from "zod";
import type { Call } from "../call.ts";
import { constraintOf } from "../constraints.ts";
import { requireReadable } from "../content.ts";
import { withChatDefaults } from "../defaults.ts";
import { checkBody, chosen, fieldError, fields, jsonObject, list, skipped, unsupported, variants } from "../fields.ts";
import { answerFormat } from "../openai/fields.ts";
import { toolMode, toolsOf } from "../openai/tools.ts";
import { samplingFields, samplingOf, tokenLimit } from "../sampling.ts";
import { thinkingFields, thinkingOf } from "../thinking.ts";
import { distinctTools } from "../tools.ts";
import { keepVerbatim } from "../verbatim.ts";
import { type Item, inputItem, messagesOf } from "./input.ts";
import { conversationItems } from "./stored.ts";
import { type FlatTool, flatName, flattenTools, toolList } from "./tools.ts";

const named = fields({ name: z.string(), namespace: z.string().optional() }).transform(({ name, namespace }) => ({
  name: flatName(name, namespace),
}));
const allowedTool = variants("type", { function: named, custom: named }, skipped("tool of type"));
const namedChoice = variants(
  "type",
  {
    function: named,
    custom: named,
    allowed_tools: fields({ mode: toolMode, tools: list(allowedTool) }).transform(({ mode, tools }) => ({
      mode,
      names: tools.flatMap((tool) => tool?.name ?? []),
    })),
  },
  "expected one of your own tools; hosted tools are not supported",
);

const notStored = (what: string): z.ZodOptional<z.ZodNever> =>
  z.never({ error: `${what} are not stored; send all as input, or use previous_response_id` }).optional();

const responsesBody = fields({
  ...samplingFields,
  ...thinkingFields,
  input: z
    .preprocess((value) => (typeof value === "string" ? [{ role: "user", content: value }] : value), list(inputItem))
    .default([]),
  instructions: z.string().optional(),
  max_output_tokens: tokenLimit.optional(),
  tools: toolList.default([]),
  tool_choice: chosen((value) => (typeof value === "string" ? toolMode : namedChoice)).default("auto"),
  parallel_tool_calls: z.boolean().default(true),
  text: fields({ format: answerFormat.optional() }).optional(),
  response_format: answerFormat.optional(),
  n: unsupported(1),
  metadata: jsonObject.default({}),
  store: z.boolean().default(true),
  previous_response_id: z.string().optional(),
  continue_final_message: z.boolean().optional(),
  conversation: notStored("conversations"),
  prompt: notStored("prompts"),
  background: unsupported(false),
  top_logprobs: unsupported(0),
});
export type ResponsesBody = z.output<typeof responsesBody>;

export interface ResponsesRequest {
  readonly body: ResponsesBody;
  /** The whole conversation, without the instructions, which hold for one response only. */
  readonly items: readonly Item[];
  readonly tools: readonly FlatTool[];
  readonly request: ChatRequest;
}

/** As in vLLM, the model goes on from a last assistant message whose status says that it is not complete. */
function conversationOf(body: ResponsesBody, items: readonly Item[]): Pick<ChatRequest, "messages" | "answerStart"> {
  const system: Message[] = body.instructions ? [{ role: "system", content: body.instructions }] : [];
  const messages = [...system, ...messagesOf(items)];
  const last = messages.at(-1);
  if (!last) throw fieldError("input", "expected at least one item");
  const given = body.input.at(-1);
  const message = given?.kind === "message" ? given : undefined;
  // Agents send the images of a tool's result in a user's message after it.
  if (message?.role === "user" && messages.at(-2)?.role !== "tool") {
    requireReadable(message.content, `input[${body.input.length - 1}].content`);
  }
  const goesOn = last.role === "assistant" && !last.toolCalls && (body.continue_final_message ?? message?.unfinished);
  return goesOn ? { messages: messages.slice(0, -1), answerStart: last.content } : { messages };
}

export function readResponses(call: Call): ResponsesRequest {
  keepVerbatim(call, ["input", "*", "arguments"]);
  const body = checkBody(call, responsesBody);
  const items = conversationItems(call.store, body.previous_response_id, body.input);
  const declared = flattenTools(body.tools);
  // An item may add a tool that is known already.
  const added = flattenTools(items.flatMap((item) => (item.kind === "tools" ? item.tools : [])));
  const others = new Map(added.map((one) => [one.tool.name, one]));
  for (const { tool } of declared) others.delete(tool.name);
  const tools = [...declared, ...others.values()];
  const updated = items.flatMap((item) => (item.kind === "effort" && item.effort) || []).at(-1);
  const request = {
    ...samplingOf(body, body.max_output_tokens),
    ...thinkingOf({ ...body, reasoning_effort: updated ?? body.reasoning_effort }),
    ...conversationOf(body, items),
    ...toolsOf(
      distinctTools(
        call,
        tools.map(({ tool }) => tool),
      ),
      body.tool_choice,
    ),
    parallelToolCalls: body.parallel_tool_calls,
    ...constraintOf(body, body.text?.format ?? body.response_format),
  };
  return { body, items, tools, request: withChatDefaults(request, call.defaults) };
}
