import { isUtf8 } from "node:buffer";
import type { GenerationEvent, Logprob } from "@luce/qwen";
import type { TextEvent } from "./choices.ts";

/** JSON has no -Infinity, and this is what OpenAI sends for a token with no probability. */
const MIN_LOGPROB = -9999;

const finiteLogprob = ({ logprob }: Logprob): number => Math.max(logprob, MIN_LOGPROB);

/** A token that is part of a UTF-8 character is written as bytes, or all such tokens would read as U+FFFD. */
function tokenText({ text, bytes }: Logprob): string {
  if (isUtf8(bytes)) return text;
  return `bytes:${Buffer.from(bytes).toString("hex").replace(/../g, "\\x$&")}`;
}

export function chatLogprobs(tokens: readonly TextEvent[]): object {
  const entry = (one: Logprob): object => ({
    token: tokenText(one),
    logprob: finiteLogprob(one),
    bytes: [...one.bytes],
  });
  const reports = tokens.flatMap(({ logprobs }) => logprobs ?? []);
  return { content: reports.map((one) => ({ ...entry(one), top_logprobs: one.top.map(entry) })), refusal: null };
}

/**
 * Makes the writer for one completion. Offsets count characters from the start of its text, across chunks. Nothing
 * predicts the first token of an echoed prompt, which gets nulls.
 */
export function completionLogprobs(): (events: readonly GenerationEvent[]) => object {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let characters = 0;
  const advance = (bytes: Uint8Array): number => {
    const offset = characters;
    characters += [...decoder.decode(bytes, { stream: true })].length;
    return offset;
  };
  const byText = (all: readonly Logprob[]): object =>
    Object.fromEntries(all.map((one) => [tokenText(one), finiteLogprob(one)]));
  return (events) => {
    const tokens = events.filter((event) => event.type === "text" || event.type === "promptToken");
    return {
      tokens: tokens.map(({ text, logprobs }) => (logprobs ? tokenText(logprobs) : text)),
      token_logprobs: tokens.map(({ logprobs }) => (logprobs ? finiteLogprob(logprobs) : null)),
      top_logprobs: tokens.map(({ logprobs }) => (logprobs ? byText([...logprobs.top, logprobs]) : null)),
      text_offset: tokens.map(({ text, logprobs }) => advance(logprobs?.bytes ?? Buffer.from(text))),
    };
  };
}
