// The messages of an Anthropic request, whose blocks become a model's messages.
import type { Message, ToolCall } from "@luce/qwen";
import * as z from "zod";
import { contentOf, joinParts, listOfParts, otherPart, PART_KINDS, type Part, parts, toolResult } from "../content.ts";
import { fields, ignored, skipped, variants } from "../fields.ts";
import { argumentsText } from "../verbatim.ts";

export interface Turn {
  readonly messages: readonly Message[];
  /** A user's content before it was joined, unless it comes with tools' results. */
  readonly question?: readonly Part[] | undefined;
}

const result = fields({
  tool_use_id: z.string(),
  content: toolResult.default([]),
  is_error: z.boolean().optional(),
}).transform(({ tool_use_id, content: given, is_error }): Message => {
  const prefix = is_error ? "Error: " : "";
  const { content, images } = contentOf(given);
  const shifted = images?.map((image) => ({ ...image, at: prefix.length + image.at! }));
  return { role: "tool", content: prefix + content, toolCallId: tool_use_id, ...(shifted && { images: shifted }) };
});

const userBlock = variants("type", { ...PART_KINDS, tool_result: result }, otherPart);

/** What is skipped is redacted thinking, and the work of tools that ran on Anthropic's servers. */
const assistantBlock = variants(
  "type",
  {
    text: PART_KINDS.text,
    compaction: fields({ content: z.string().default("") }).transform(({ content }): Part => ({ text: content })),
    thinking: fields({ thinking: z.string(), signature: ignored }),
    tool_use: fields({
      id: z.string(),
      name: z.string(),
      input: argumentsText.default("{}"),
      caller: ignored,
    }).transform(({ id, name, input }): ToolCall => ({ id, name, arguments: input })),
  },
  skipped("block"),
);

const textOf = (given: readonly Part[]): string => joinParts(given.filter(({ text }) => text));

const user = fields({ content: listOfParts(userBlock) }).transform(({ content: blocks }): Turn => {
  const results = blocks.filter((block) => "role" in block);
  const own = blocks.filter((block) => "text" in block);
  const said = own.filter(({ text }) => text);
  return {
    messages: results.length > 0 && said.length === 0 ? results : [...results, { role: "user", ...contentOf(said) }],
    question: results.length > 0 ? undefined : own,
  };
});

const assistant = fields({ content: listOfParts(assistantBlock).default([]) }).transform(({ content }): Turn => {
  const blocks = content.filter((block) => block !== undefined);
  const message: Message = {
    role: "assistant",
    content: textOf(blocks.filter((block) => "text" in block)),
    reasoning: blocks.flatMap((block) => ("thinking" in block ? block.thinking : [])).join("\n\n"),
    toolCalls: blocks.filter((block) => "arguments" in block),
  };
  return { messages: [message] };
});

const system = fields({ content: parts }).transform(
  ({ content }): Turn => ({ messages: [{ role: "system", content: joinParts(content) }] }),
);

export const turn = variants("role", { user, assistant, system }, "expected user, assistant or system");
