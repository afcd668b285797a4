// Compares an answer from the soak with a solo run: the same request on a model that runs nothing else.
import type { Model } from "@luce/qwen";
import type { Answer } from "./client.ts";
import { type Repeatable, TOP_LOGPROBS } from "./repeatable.ts";

export interface Comparison {
  /** The tokens compared: all up to the first that differs, after which the two runs have different contexts. */
  readonly tokens: number;
  readonly equal: boolean;
  /** The mean difference between the two runs' log-probabilities of the soak's tokens. */
  readonly difference: number;
}

/**
 * Rounding depends on the packing, so a near-tie may go either way. A token that differs is therefore judged by the
 * log-probability that the solo run gives it, and a greedy one also by how far that is from the best.
 */
export async function compareWithSolo(model: Model, original: Repeatable, answer: Answer): Promise<Comparison> {
  const request = { ...original, logprobs: TOP_LOGPROBS };
  const differences: number[] = [];
  let equal = true;
  for await (const event of "prompt" in request ? model.complete(request) : model.chat(request)) {
    if (event.type !== "text") continue;
    const [token, logprob] = [answer.tokens[differences.length]!, answer.logprobs[differences.length]!];
    const { top } = event.logprobs!;
    const solo = [event.logprobs!, ...top].find((one) => one.token === token)?.logprob;
    // A token that is not among the likeliest is at most as likely as the last of them.
    const logprobGap = solo === undefined ? Math.max(0, logprob - top.at(-1)!.logprob) : Math.abs(logprob - solo);
    const greedyMargin = request.temperature === 0 ? top[0]!.logprob - (solo ?? top.at(-1)!.logprob) : 0;
    differences.push(Math.max(logprobGap, greedyMargin / 2));
    equal = event.token === token;
    if (!equal) break;
  }
  if (equal && differences.length !== answer.tokens.length)
    return { tokens: differences.length, equal: false, difference: Infinity };
  const total = differences.reduce((sum, one) => sum + one, 0);
  return { tokens: differences.length, equal, difference: total / differences.length };
}
