// The input items of a Responses request, and the messages that they make.
import type { Message, ToolCall } from "@luce/qwen";
import * as z from "zod";
import { contentOf, imagePart, joinParts, leftOut, type Part, parts, toolResult } from "../content.ts";
import { fields, ignored, isObject, oneOf, passOver, variants } from "../fields.ts";
import { effort } from "../thinking.ts";
import { argumentsText } from "../verbatim.ts";
import { CUSTOM_PARAMETER, flatName, toolList } from "./tools.ts";

/** An item of a conversation. It is plain JSON, so that it can be stored. */
export type Item =
  | { kind: "message"; role: "system" | "user" | "assistant"; content: Part[]; unfinished?: boolean }
  | { kind: "reasoning"; text: string }
  | { kind: "call"; call: ToolCall }
  | { kind: "result"; callId: string | undefined; content: Part[] }
  | { kind: "tools"; tools: z.output<typeof toolList> }
  | { kind: "effort"; effort: z.output<typeof effort> };

export interface Reference {
  kind: "reference";
  id: string;
}

const head = { id: ignored, status: z.string().toLowerCase().optional() };
const called = { ...head, call_id: z.string().default(""), name: z.string(), namespace: z.string().optional() };

function callOf(given: { call_id: string; name: string; namespace?: string | undefined }, json: string): Item {
  return { kind: "call", call: { id: given.call_id, name: flatName(given.name, given.namespace), arguments: json } };
}

const message = fields({
  ...head,
  role: oneOf(["system", "developer", "user", "assistant"]),
  content: parts.default([]),
}).transform(
  ({ role, content, status }): Item => ({
    kind: "message",
    role: role === "developer" ? "system" : role,
    content,
    unfinished: status === "in_progress" || status === "incomplete",
  }),
);

const result = fields({ ...head, call_id: z.string().optional(), output: toolResult.default([]) }).transform(
  ({ call_id, output }): Item => ({ kind: "result", callId: call_id, content: output }),
);

const addedTools = fields({ ...head, role: ignored, call_id: ignored, tools: toolList }).transform(
  ({ tools }): Item => ({ kind: "tools", tools }),
);

/** The client runs some of OpenAI's own tools, such as `shell`. Their calls and results read as a function's do. */
const otherItem = z.looseObject({ type: z.string() }).transform((given): Item | undefined => {
  const { type, call_id: id, id: _id, status: _status, ...rest } = given;
  if (typeof id !== "string" || type === "tool_search_call") return passOver("item of type", type);
  if (type.endsWith("_call")) return callOf({ call_id: id, name: type.replace(/_call$/, "") }, JSON.stringify(rest));
  if (type === "computer_call_output") return { kind: "result", callId: id, content: [imagePart(type, rest.output)] };
  const text = typeof rest.output === "string" ? rest.output : JSON.stringify(rest);
  return { kind: "result", callId: id, content: [{ text }] };
});

const typedItem = variants(
  "type",
  {
    message,
    reasoning: fields({ ...head, content: parts.default([]), summary: parts.default([]) }).transform(
      ({ content, summary }): Item => ({ kind: "reasoning", text: joinParts(content) || joinParts(summary) }),
    ),
    function_call: fields({ ...called, arguments: argumentsText.default("{}") }).transform((call) =>
      callOf(call, call.arguments),
    ),
    custom_tool_call: fields({ ...called, input: z.string() }).transform((call) =>
      callOf(call, JSON.stringify({ [CUSTOM_PARAMETER]: call.input })),
    ),
    function_call_output: result,
    custom_tool_call_output: result,
    additional_tools: addedTools,
    tool_search_output: addedTools,
    configuration_update: fields({ ...head, reasoning: fields({ effort }).optional() }).transform(
      ({ reasoning }): Item => ({ kind: "effort", effort: reasoning?.effort }),
    ),
    // Only OpenAI can decrypt what it has compacted.
    compaction: z.unknown().transform((): Item => {
      const { text } = leftOut("compaction", "An encrypted summary of the conversation so far");
      return { kind: "message", role: "user", content: [{ text }] };
    }),
    item_reference: fields({ id: z.string() }).transform(({ id }): Reference => ({ kind: "reference", id })),
  },
  otherItem,
);

/** A message and a reference may leave out their `type`. An item that is passed over parses as undefined. */
export const inputItem: z.ZodType<Item | Reference | undefined> = z.preprocess(
  (value) =>
    isObject(value)
      ? { ...value, type: value.type ?? (value.id && !value.role ? "item_reference" : "message") }
      : value,
  typedItem,
);

type Answer = Omit<Extract<Message, { role: "assistant" }>, "toolCalls"> & { toolCalls?: ToolCall[] };

/** An answer's items (reasoning, text, tool calls) join into one message. */
export function messagesOf(items: readonly Item[]): Message[] {
  const messages: (Exclude<Message, { role: "assistant" }> | Answer)[] = [];
  const answer = (fresh: boolean): Answer => {
    const last = messages.at(-1);
    if (last?.role === "assistant" && !fresh) return last;
    messages.push({ role: "assistant", content: "" });
    return answer(false);
  };
  for (const item of items) {
    if (item.kind === "reasoning") answer(true).reasoning = item.text;
    else if (item.kind === "result")
      messages.push({ role: "tool", ...contentOf(item.content), toolCallId: item.callId });
    else if (item.kind === "call") {
      const turn = answer(false);
      turn.toolCalls ??= [];
      turn.toolCalls.push(item.call);
    } else if (item.kind !== "message") continue;
    else if (item.role === "user") messages.push({ role: "user", ...contentOf(item.content) });
    else if (item.role === "system") messages.push({ role: "system", content: joinParts(item.content) });
    else {
      const turn = answer(false);
      turn.content += (turn.content && "\n\n") + joinParts(item.content);
    }
  }
  return messages;
}
