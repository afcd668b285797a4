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

/** The events of one part of text, whose `type` also names them. */
function partEvents(type: "output_text" | "reasoning_text"): Pick<ItemFormat, "opening" | "delta" | "closing"> {
  const at = { content_index: 0 };
  const logprobs = type === "output_text" && { logprobs: [] };
  const extra = logprobs && { annotations: [], ...logprobs };
  return {
    opening: [{ type: "content_part.added", ...at, part: { type, text: "", ...extra } }],
    delta: (delta) => [{ type: `${type}.delta`, ...at, ...logprobs, delta }],
    closing: (text) => [
      { type: `${type}.done`, ...at, ...logprobs, text },
      { type: "content_part.done", ...at, part: { type, text, ...extra } },
    ],
  };
}

const MESSAGE: ItemFormat = {
  idPrefix: "msg",
  item: (text) => ({
    type: "message",
    role: "assistant",
    content: text === undefined ? [] : [{ type: "output_text", text, annotations: [], logprobs: [] }],
  }),
  ...partEvents("output_text"),
};

/** Reasoning is its own summary, which is all that some clients read. */
const SUMMARY: ItemFormat = {
  idPrefix: "rs",
  item: (text) => ({
    type: "reasoning",
    summary: text === undefined ? [] : [{ type: "summary_text", text }],
    content: text === undefined ? [] : [{ type: "reasoning_text", text }],
  }),
  opening: [{ type: "reasoning_summary_part.added", summary_index: 0, part: { type: "summary_text", text: "" } }],
  delta: (delta) => [{ type: "reasoning_summary_text.delta", summary_index: 0, delta }],
  closing: (text) => [
    { type: "reasoning_summary_text.done", summary_index: 0, text },
    { type: "reasoning_summary_part.done", summary_index: 0, part: { type: "summary_text", text } },
  ],
};

const RAW = partEvents("reasoning_text");
const SUMMARY_AND_RAW: ItemFormat = {
  ...SUMMARY,
  opening: [...RAW.opening, ...SUMMARY.opening],
  delta: (text) => [...RAW.delta(text), ...SUMMARY.delta(text)],
  closing: (text) => [...RAW.closing(text), ...SUMMARY.closing(text)],
};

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

/** A client that asks for a summary gets no events of raw reasoning beside it, since it might show both. */
export function itemFormat(block: Block, tools: readonly FlatTool[], summaryAsked: boolean): ItemFormat {
  if (block.kind !== "toolCall") return block.kind === "text" ? MESSAGE : summaryAsked ? SUMMARY : SUMMARY_AND_RAW;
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
