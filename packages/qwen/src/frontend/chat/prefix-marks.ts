import type { Tokenizer } from "../text/tokenizer.ts";

/** Enough for the role and the tag after it, even at one byte for each token. */
const HEADER_TOKENS = 24;

/**
 * Where the prefix cache should snapshot, as later prompts may diverge there: after the system text and tools, around
 * the last question (templates rewrite the turns after it once another comes), and before the assistant's header.
 */
export function conversationMarks(prompt: readonly number[], tokenizer: Tokenizer): number[] {
  const opener = tokenizer.addedId("<|im_start|>");
  const starts = [...prompt.keys()].filter((at) => prompt[at] === opener);
  const headerAt = (start: number): string => tokenizer.decode(prompt.slice(start + 1, start + 1 + HEADER_TOKENS));
  const question = starts.findLastIndex((start) => /^user\n(?!<tool_response>)/.test(headerAt(start)));
  const afterSystem = starts.find((start) => !headerAt(start).startsWith("system"));
  return [afterSystem, starts[question], starts[question + 1], starts.at(-1)].filter((mark): mark is number => !!mark);
}
