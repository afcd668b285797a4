import type { ChatRequest } from "@luce/qwen";
import * as z from "zod";
import type { Call } from "../call.ts";
import { requireReadable } from "../content.ts";
import { withChatDefaults } from "../defaults.ts";
import {
  checkBody,
  chosen,
  defaultType,
  fieldError,
  fields,
  list,
  nonEmptyList,
  unsupported,
  variants,
} from "../fields.ts";
import { commonFields, generationOptions, topCount } from "../openai/fields.ts";
import { functionFields, toolMode, toolsOf } from "../openai/tools.ts";
import { thinkingFields, thinkingOf } from "../thinking.ts";
import { distinctTools } from "../tools.ts";
import { keepVerbatim } from "../verbatim.ts";
import { chatMessage, ONLY_FUNCTIONS } from "./messages.ts";

const functionTool = fields({ function: fields(functionFields) }).transform((one) => one.function);
const tool = defaultType("function", variants("type", { function: functionTool }, ONLY_FUNCTIONS));

const namedChoice = variants(
  "type",
  {
    function: functionTool.transform(({ name }) => ({ name })),
    allowed_tools: fields({ allowed_tools: fields({ mode: toolMode, tools: list(tool) }) }).transform(
      ({ allowed_tools: { mode, tools } }) => ({ mode, names: tools.map(({ name }) => name) }),
    ),
  },
  ONLY_FUNCTIONS,
);

const chatBody = fields({
  ...commonFields,
  ...thinkingFields,
  messages: nonEmptyList(chatMessage),
  logprobs: z.boolean().optional(),
  top_logprobs: topCount.optional(),
  tools: list(tool).optional(),
  tool_choice: chosen((value) => (typeof value === "string" ? toolMode : namedChoice)).optional(),
  parallel_tool_calls: z.boolean().optional(),
  // llama-server also takes the name of what goes on.
  continue_final_message: z
    .literal([true, false, "content"], { error: 'expected true, false or "content"; reasoning can\'t be continued' })
    .optional(),
  add_generation_prompt: z.boolean().optional(),
  include_reasoning: z.boolean().optional(),
  functions: unsupported([]),
  function_call: unsupported("none", "auto"),
  modalities: unsupported(["text"]),
  audio: unsupported(),
  web_search_options: unsupported(),
}).refine((body) => body.logprobs || !body.top_logprobs, {
  path: ["top_logprobs"],
  error: "this needs logprobs to be true",
});
type ChatBody = z.output<typeof chatBody>;

function conversationOf(body: ChatBody): Pick<ChatRequest, "messages" | "answerStart"> {
  const messages = body.messages.map(({ message }) => message);
  const { message: last, parts = [], unfinished } = body.messages.at(-1)!;
  // A tool's message can't hold an image, so agents send it in a user's message after the result.
  if (messages.at(-2)?.role !== "tool") requireReadable(parts, `messages[${messages.length - 1}].content`);
  if (last.role === "assistant" && (body.continue_final_message || unfinished)) {
    if (last.toolCalls?.length) throw fieldError("continue_final_message", "an answer with tool calls can't go on");
    return { messages: messages.slice(0, -1), answerStart: last.content };
  }
  if (body.add_generation_prompt === false) {
    throw fieldError("add_generation_prompt", "false needs continue_final_message and a last assistant message");
  }
  return { messages };
}

export function readChat(call: Call): { body: ChatBody; request: ChatRequest } {
  keepVerbatim(call, ["messages", "*", "tool_calls", "*", "function", "arguments"]);
  const body = checkBody(call, chatBody);
  const request = {
    ...generationOptions(body),
    ...thinkingOf(body),
    ...conversationOf(body),
    ...toolsOf(distinctTools(call, body.tools), body.tool_choice),
    logprobs: body.n_probs || (body.logprobs ? (body.top_logprobs ?? 0) : undefined),
    parallelToolCalls: body.parallel_tool_calls,
  };
  return { body, request: withChatDefaults(request, call.defaults) };
}
