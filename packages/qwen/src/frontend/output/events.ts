// Detokenizes and parses the engine's tokens into a request's events.
import type { GenerationEvent, Logprob, Usage } from "../../api.ts";
import type { SampledToken, TokenLogprob } from "../../scheduler/request.ts";
import { type Tokenizer, utf8Decoder } from "../text/tokenizer.ts";
import { AnswerParser } from "./parser.ts";
import { StopStringFilter } from "./stop-strings.ts";
import type { AnswerSyntax } from "./syntax.ts";
import { isTag } from "./tags.ts";

export interface AnswerOptions {
  readonly syntax: AnswerSyntax;
  /** Stop strings apply to the answer's text, not to reasoning or calls. */
  readonly stop: readonly string[];
  readonly logprobs: boolean;
  readonly promptTokens: number;
}

export async function* answerEvents(
  tokens: AsyncIterable<SampledToken>,
  tokenizer: Tokenizer,
  { syntax, stop, logprobs, promptTokens }: AnswerOptions,
): AsyncGenerator<GenerationEvent, void> {
  const decoder = utf8Decoder();
  const parser = new AnswerParser(syntax, (tag) => tokenizer.addedId(tag) !== undefined);
  const stops = new StopStringFilter(stop);
  const describe = ({ token, logprob }: TokenLogprob): Logprob => ({
    token,
    logprob,
    text: tokenizer.decode([token]),
    bytes: tokenizer.bytes(token),
  });
  const usage: { -readonly [Key in keyof Usage]: number } = {
    promptTokens,
    cachedTokens: 0,
    completionTokens: 0,
    reasoningTokens: 0,
  };
  let called = false;
  let cut = true;

  for await (const sampled of tokens) {
    const { token, top, finish } = sampled;
    if (sampled.inPrompt) {
      const own = describe(sampled);
      yield { type: "promptToken", token, text: own.text, logprobs: { ...own, top: top.map(describe) } };
      continue;
    }
    const isSilent = tokenizer.isControl(token) && !isTag(tokenizer.decode([token]));
    const bytes = finish === "stop" || isSilent ? new Uint8Array() : tokenizer.bytes(token);
    const pieces = parser.push(
      decoder.decode(bytes, { stream: !finish }),
      finish && (finish === "stop" ? "whole" : "cut"),
    );
    usage.cachedTokens = sampled.cachedTokens;
    usage.completionTokens++;
    if (pieces[0]?.type === "reasoning") usage.reasoningTokens = usage.completionTokens;

    const reasoning = pieces.filter(({ type }) => type === "reasoning");
    const calls = pieces.filter(({ type }) => type.startsWith("toolCall"));
    const answerText = pieces.map((piece) => (piece.type === "text" ? piece.text : "")).join("");
    const text = stops.push(answerText, finish !== undefined || calls.length > 0);
    const withLogprobs = logprobs && { logprobs: { ...describe(sampled), top: top.map(describe) } };
    // The rest of a call that began with an earlier token goes before this token's text.
    const starting = calls.findIndex(({ type }) => type === "toolCallStart");
    const later = starting < 0 ? [] : calls.splice(starting);
    const events = [
      ...reasoning,
      ...calls,
      { type: "text", text, token, ...withLogprobs },
      ...(stops.stoppedBy ? [] : later),
    ];
    called ||= events.some(({ type }) => type === "toolCall");
    yield* events as GenerationEvent[];
    cut = !(stops.stoppedBy || parser.done || finish === "stop");
    if (!cut) break;
  }
  const reason = cut ? "length" : called ? "toolCalls" : "stop";
  yield { type: "finish", reason, ...(stops.stoppedBy && { stopString: stops.stoppedBy }), usage };
}
