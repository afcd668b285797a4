// How each token of one answer is sampled.
import { LogitEdits } from "@luce/ggml";
import type { Draw } from "../runtime/segment.ts";
import type { TokenRequest } from "./request.ts";

const NO_PENALTIES = { repetition: 1, presence: 0, frequency: 0 };

function scramble(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

/** In [0, 1), from the seed and the token's index in the answer alone, so batching and preemption can't change it. */
function uniformAt(seed: number, index: number): number {
  const key = scramble(scramble(Math.floor(seed / 2 ** 32) ^ 0x6c756365) ^ seed);
  return (scramble(key + Math.imul(index + 1, 0x9e3779b9)) >>> 8) / 2 ** 24;
}

export function drawAt({ sampling, topLogprobs, forced }: TokenRequest, index: number): Draw {
  return { ...sampling, uniform: uniformAt(sampling.seed, index), alternatives: topLogprobs, token: forced?.[index] };
}

/** Gives nothing for a request with no penalty and no bias. */
export function logitEditsFor(request: TokenRequest, prompt: readonly number[]): LogitEdits | undefined {
  const { penalties = NO_PENALTIES, bias = new Map() } = request;
  const any = bias.size > 0 || penalties.repetition !== 1 || penalties.presence || penalties.frequency;
  return any ? new LogitEdits(penalties, bias, prompt) : undefined;
}
