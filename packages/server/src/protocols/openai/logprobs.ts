import { isUtf8 } from "node:buffer";
import type { Logprob } from "@luce/qwen";
import type { TextEvent } from "./choices.ts";

/** JSON has no -Infinity, and this is what OpenAI sends for a token that is out of the question. */
const LOWEST = -9999;

const finiteLogprob = ({ logprob }: Logprob): number => Math.max(logprob, LOWEST);

/** Parts of characters are spelled in bytes, or they would all be the same replacement character. */
function spell({ text, bytes }: Logprob): string {
  if (isUtf8(bytes)) return text;
  return `bytes:${Buffer.from(bytes).toString("hex").replace(/../g, "\\x$&")}`;
}

export function chatLogprobs(tokens: readonly TextEvent[]): object {
  const entry = (one: Logprob): object => ({ token: spell(one), logprob: finiteLogprob(one), bytes: [...one.bytes] });
  const reports = tokens.flatMap(({ logprobs }) => logprobs ?? []);
  return { content: reports.map((one) => ({ ...entry(one), top_logprobs: one.top.map(entry) })), refusal: null };
}

/** Makes the writer for one completion. Offsets count characters from the start of the answer, across chunks. */
export function completionLogprobs(): (tokens: readonly TextEvent[]) => object {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let characters = 0;
  const advance = ({ bytes }: Logprob): number => {
    const offset = characters;
    characters += [...decoder.decode(bytes, { stream: true })].length;
    return offset;
  };
  return (tokens) => {
    const reports = tokens.flatMap(({ logprobs }) => logprobs ?? []);
    return {
      tokens: reports.map(spell),
      token_logprobs: reports.map(finiteLogprob),
      top_logprobs: reports.map((chosen) =>
        Object.fromEntries([...chosen.top, chosen].map((one) => [spell(one), finiteLogprob(one)])),
      ),
      text_offset: reports.map(advance),
    };
  };
}
