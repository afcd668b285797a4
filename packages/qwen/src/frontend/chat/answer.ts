// From the engine's tokens to a request's events.
import type { GenerationEvent, Logprob, Usage } from "../../api.ts";
import type { SampledToken, TokenLogprob } from "../../scheduler/request.ts";
import { AnswerText } from "../text/answer.ts";
import { type Tokenizer, utf8Decoder } from "../text/tokenizer.ts";
import { AnswerParser, type AnswerShape } from "./parser.ts";

export interface AnswerOptions {
  readonly shape: AnswerShape;
  /** They end the answer's text, and don't apply to reasoning or calls. */
  readonly stop: readonly string[];
  readonly logprobs: boolean;
  readonly promptTokens: number;
}

export async function* answerEvents(
  tokens: AsyncIterable<SampledToken>,
  tokenizer: Tokenizer,
  { shape, stop, logprobs, promptTokens }: AnswerOptions,
): AsyncGenerator<GenerationEvent, void> {
  const decoder = utf8Decoder();
  const parser = new AnswerParser(shape);
  const answer = new AnswerText(stop);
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
    const bytes = finish === "stop" || tokenizer.isControl(token) ? new Uint8Array() : tokenizer.bytes(token);
    const pieces = parser.push(
      decoder.decode(bytes, { stream: !finish }),
      finish && (finish === "stop" ? "whole" : "cut"),
    );
    usage.cachedTokens = sampled.cachedTokens;
    usage.completionTokens++;
    if (pieces[0]?.type === "reasoning") usage.reasoningTokens = usage.completionTokens;

    const thoughts = pieces.filter(({ type }) => type === "reasoning");
    const calls = pieces.filter(({ type }) => type.startsWith("toolCall"));
    const said = pieces.map((piece) => (piece.type === "text" ? piece.text : "")).join("");
    const text = answer.push(said, finish !== undefined || calls.length > 0);
    const reports = logprobs && { logprobs: { ...describe(sampled), top: top.map(describe) } };
    // The rest of a call that began with an earlier token goes before this token's text.
    const starting = calls.findIndex(({ type }) => type === "toolCallStart");
    const later = starting < 0 ? [] : calls.splice(starting);
    const events = [
      ...thoughts,
      ...calls,
      { type: "text", text, token, ...reports },
      ...(answer.stoppedBy ? [] : later),
    ];
    called ||= events.some(({ type }) => type === "toolCall");
    yield* events as GenerationEvent[];
    cut = !(answer.stoppedBy || parser.done || finish === "stop");
    if (!cut) break;
  }
  const reason = cut ? "length" : called ? "toolCalls" : "stop";
  yield { type: "finish", reason, ...(answer.stoppedBy && { stopString: answer.stoppedBy }), usage };
}
