// @ts-nocheck: scripts import this file, and tests need no annotations.
// An exact engine's answers alone, beside those that it gives in other circumstances.
import { isDeepStrictEqual } from "node:util";
import { startEngine } from "../../src/scheduler/start.ts";
import { randomPrompt, respond } from "./cache-scenario.ts";
import { answerTogether } from "./mixed-load.ts";

export const slicesOf = (size) => ({ mixedPrefillTokens: size, longMixedPrefillTokens: size, idlePrefillTokens: size });
export const bitsOf = (answer) => answer.map(({ token, logprob, top }) => ({ token, logprob, top }));

/**
 * Yields each circumstance's name and stages, and the prompts whose answers differ. `lengths` are those of the prompts,
 * `crowd` short ones run beside them, and each of `setUps` overrides the options.
 */
export async function* exactScenario(model, scenario) {
  const { options, lengths, maxTokens = 12, crowd = 0, slices = [], setUps = [] } = scenario;
  const sampling = { temperature: 0.8, topK: 20, topP: 0.95, minP: 0, seed: 3 };
  const penalties = { repetition: 1.1, presence: 0.1, frequency: 0.01 };
  const requests = lengths.map((length, index) => ({
    ...{ prompt: randomPrompt(length, length), maxTokens },
    ...(index % 2 && { sampling, penalties }),
  }));
  const bystanders = Array.from({ length: crowd }, (_, index) => ({
    prompt: randomPrompt(1 + (index % 9), index),
    maxTokens: 1 + (index % (3 * maxTokens)),
  }));
  const plain = { exact: true, prefixCache: false, speculation: false, onNotice() {} };
  const start = (more) => startEngine(model, { ...plain, ...options, ...more });
  const alone = [];
  const outcome = (name, { info }, answers, from = 0) => ({
    name,
    stages: info.stages,
    differing: answers.flatMap((answer, index) =>
      isDeepStrictEqual(bitsOf(answer), bitsOf(alone[index].slice(from))) ? [] : `the prompt of ${lengths[index]}`,
    ),
  });

  const engine = await start({});
  try {
    for (const request of requests) alone.push(await respond(engine, request));
    const together = await answerTogether(engine, [...bystanders, ...requests]);
    yield outcome("in a crowd", engine, together.slice(crowd));
    // Seeds and penalties count the answer's own tokens, so only the first request, which is greedy, can go on like this.
    const half = Math.floor(maxTokens / 2);
    const prompt = [...requests[0].prompt, ...alone[0].slice(0, half).map(({ token }) => token)];
    const rest = await respond(engine, { prompt, maxTokens: maxTokens - half });
    yield outcome("with decoded tokens in the prompt", engine, [rest], half);
  } finally {
    await engine.close();
  }
  const others = [
    ...slices.map((size) => [`in slices of ${size}`, { planner: slicesOf(size) }]),
    ...setUps.map((setUp) => [`with ${JSON.stringify(setUp)}`, setUp]),
  ];
  for (const [name, more] of others) {
    const other = await start(more);
    yield outcome(name, other, await answerTogether(other, requests).finally(() => other.close()));
  }
}
