// An answer from the soak, beside the same request on a model that runs nothing else.
import type { Model } from "@luce/qwen";
import type { Answer } from "./client.ts";
import type { Repeatable } from "./requests.ts";

export interface Comparison {
  /** Those that were compared: all up to the first that differs, after which the two have different contexts. */
  readonly tokens: number;
  readonly equal: boolean;
  /** The mean, in log-probabilities of the soak's tokens. */
  readonly difference: number;
}

/**
 * Rounding depends on the packing, so a near-tie may go either way. A token that differs is therefore judged by the
 * log-probability that the solo run gives it, and a greedy one also by how far that is from the best.
 */
export async function compareWithSolo(model: Model, asked: Repeatable, answer: Answer): Promise<Comparison> {
  const { prompt, max_tokens: maxTokens, temperature, seed, logit_bias: logitBias } = asked;
  const request = { prompt, maxTokens, temperature, seed, logitBias, ignoreEos: true, logprobs: 20 };
  const differences: number[] = [];
  let equal = true;
  for await (const event of model.complete(request)) {
    if (event.type !== "text") continue;
    const [token, logprob] = [answer.tokens[differences.length]!, answer.logprobs[differences.length]!];
    const { top } = event.logprobs!;
    const solo = [event.logprobs!, ...top].find((one) => one.token === token)?.logprob;
    // A token that is not among the likeliest is at most as likely as the last of them.
    const apart = solo === undefined ? Math.max(0, logprob - top.at(-1)!.logprob) : Math.abs(logprob - solo);
    const behind = temperature === 0 ? top[0]!.logprob - (solo ?? top.at(-1)!.logprob) : 0;
    differences.push(Math.max(apart, behind / 2));
    equal = event.token === token;
    if (!equal) break;
  }
  const total = differences.reduce((sum, one) => sum + one, 0);
  return { tokens: differences.length, equal, difference: total / differences.length };
}
