import { expect, test } from "vitest";
import { TokenKind } from "../../src/formats/vocabulary.ts";
import { answerEvents } from "../../src/frontend/output/events.ts";
import { PLAIN_TEXT } from "../../src/frontend/output/syntax.ts";
import { Tokenizer } from "../../src/frontend/text/tokenizer.ts";

test.each(["tag", "control"])("reasoning ends at the token of kind %s, and not at its spelling", async (kind) => {
  const tokens = ["a", "</", "think", ">", "b", "</think>", "c", "<|im_end|>"];
  const kinds = tokens.map(
    (token) => ({ "</think>": TokenKind[kind], "<|im_end|>": TokenKind.control })[token] ?? TokenKind.normal,
  );
  const tokenizer = new Tokenizer({ pipeline: "qwen35", tokens, kinds, merges: [], addBos: false });
  async function* sampled() {
    for (const token of tokens.keys()) yield { token, cachedTokens: 0, finish: token === 7 ? "stop" : undefined };
  }
  const options = { syntax: { ...PLAIN_TEXT, reasoning: "open" }, stop: [], logprobs: false, promptTokens: 1 };
  const events = await Array.fromAsync(answerEvents(sampled(), tokenizer, options));
  const textOf = (wanted) => events.map(({ type, text }) => (type === wanted ? text : "")).join("");
  expect([textOf("reasoning"), textOf("text")]).toEqual(["a</think>b", "c"]);
});
