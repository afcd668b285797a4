// How each block of an answer is written as an output item, and as the events inside that item.
import type { Block } from "@luce/qwen";
import { CUSTOM_PARAMETER, type FlatTool } from "./tools.ts";

type Event = { type: string } & Record<string, unknown>;

export interface ItemFormat {
  readonly idPrefix: string;
  /** Without `text`, the item has just opened. */
  item(text?: string): object;
  readonly opening: readonly Event[];
  delta(text: string): Event[];
  closing(text: string): Event[];
}

function textFormat(kind: "reasoning" | "text"): ItemFormat {
  const isText = kind === "text";
  const type = isText ? "output_text" : "reasoning_text";
  const at = { content_index: 0, ...(isText && { logprobs: [] }) };
  const part = (text: string): object => ({ type, text, ...(isText && { annotations: [], logprobs: [] }) });
  const head = isText ? { type: "message", role: "assistant" } : { type: "reasoning", summary: [] };
  return {
    idPrefix: isText ? "msg" : "rs",
    item: (text) => ({ ...head, content: text === undefined ? [] : [part(text)] }),
    opening: [{ type: "content_part.added", content_index: 0, part: part("") }],
    delta: (delta) => [{ type: `${type}.delta`, ...at, delta }],
    closing: (text) => [
      { type: `${type}.done`, ...at, text },
      { type: "content_part.done", content_index: 0, part: part(text) },
    ],
  };
}

/** A custom tool's input: the call's one argument under whatever name, or the raw text if the JSON was cut short. */
function customInput(json: string): string {
  try {
    const given = JSON.parse(json);
    const input = given[CUSTOM_PARAMETER] ?? Object.values(given)[0] ?? "";
    return typeof input === "string" ? input : JSON.stringify(input);
  } catch {
    return json;
  }
}

export function itemFormat(block: Block, tools: readonly FlatTool[]): ItemFormat {
  if (block.kind !== "toolCall") return textFormat(block.kind);
  const { name = block.name, namespace, custom } = tools.find(({ tool }) => tool.name === block.name) ?? {};
  const call = { call_id: block.id, name, namespace };
  if (!custom) {
    return {
      idPrefix: "fc",
      item: (text = "") => ({ type: "function_call", ...call, arguments: text }),
      opening: [],
      delta: (delta) => [{ type: "function_call_arguments.delta", delta }],
      closing: (text) => [{ type: "function_call_arguments.done", name, arguments: text }],
    };
  }
  return {
    idPrefix: "ctc",
    item: (text) => ({ type: "custom_tool_call", ...call, input: text ? customInput(text) : "" }),
    opening: [],
    delta: () => [],
    closing: (text) => [
      { type: "custom_tool_call_input.delta", delta: customInput(text) },
      { type: "custom_tool_call_input.done", input: customInput(text) },
    ],
  };
}
