// @ts-nocheck: scripts import this file, and tests need no annotations.
// Requests of many kinds at once, for comparing two set-ups of the engine.
import { randomPrompt, respond } from "./cache-scenario.ts";

/** Short and sliced prompts, greedy, sampled and penalised, of which two share a beginning. */
export function mixedRequests(maxTokens = 24) {
  const sampling = { temperature: 0.8, topK: 20, topP: 0.95, minP: 0, seed: 3 };
  const penalties = { repetition: 1.2, presence: 0.5, frequency: 0.2 };
  return [
    { prompt: randomPrompt(1, 1) },
    { prompt: randomPrompt(150, 2), penalties },
    { prompt: randomPrompt(9, 3), sampling },
    { prompt: [...randomPrompt(150, 2).slice(0, 100), 5, 6], sampling, penalties },
    { prompt: randomPrompt(70, 4), maxTokens: 5 },
  ].map((request) => ({ maxTokens, ...request }));
}

export function answerTogether(engine, requests) {
  return Promise.all(requests.map((request) => respond(engine, request)));
}

export const tokensOf = (answers) => answers.map((answer) => answer.map(({ token }) => token));

/** Of the log-probabilities of the chosen tokens, up to where two answers part. */
export function meanDifference(answers, others) {
  const differences = answers.flatMap((answer, index) => {
    const parted = answer.findIndex(({ token }, at) => token !== others[index][at].token);
    return answer
      .slice(0, parted < 0 ? undefined : parted + 1)
      .map(({ top }, at) => Math.abs(top[0].logprob - others[index][at].top[0].logprob));
  });
  return differences.reduce((a, b) => a + b) / differences.length;
}
