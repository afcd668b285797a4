// @ts-nocheck: scripts import this file, and tests need no annotations.
import { seededIntegers, TINY_VOCABULARY } from "./tiny-models.ts";

export function randomPrompt(length, seed) {
  const next = seededIntegers(seed);
  return Array.from({ length }, () => next() % TINY_VOCABULARY);
}

export function respond(engine, request) {
  const sampling = { temperature: 0, topK: 0, topP: 1, minP: 0, seed: 0 };
  return Array.fromAsync(
    engine.generate({ maxTokens: 4, sampling, stopTokens: new Set(), topLogprobs: 8, ...request }),
  );
}

/** The largest difference between the log-probabilities of two answers, up to where their tokens part. */
export function differenceOf(answer, other) {
  const parted = answer.findIndex(({ token }, at) => token !== other[at].token);
  const compared = parted < 0 ? answer : answer.slice(0, parted + 1);
  return Math.max(
    ...compared.flatMap(({ top }, at) =>
      top.map(({ logprob }, rank) => Math.abs(logprob - other[at].top[rank].logprob)),
    ),
  );
}

/** Three long prompts, then each again: with one snapshot on the device, two of the hits come from the host. */
export async function spillScenario(engine, cold) {
  const prompts = [0, 1, 2].map((seed) => ({ prompt: randomPrompt(300, seed) }));
  let [difference, hits] = [0, 0];
  for (const asked of prompts) await respond(engine, asked);
  for (const asked of prompts) {
    const answer = await respond(engine, asked);
    hits += Number(answer[0].cachedTokens > 0);
    difference = Math.max(difference, differenceOf(answer, await respond(cold, asked)));
  }
  return { difference, hits };
}

/** Four clients send prompts that branch off earlier prompts and answers. Each is then run on `cold`. */
export async function cacheScenario(engine, cold, requests) {
  const next = seededIntegers(7);
  const texts = [randomPrompt(100, 1), randomPrompt(170, 2)];
  const done = [];
  const queue = new Array(requests).keys();
  const client = async () => {
    for (const index of queue) {
      const earlier = texts.at(-1 - (next() % Math.min(texts.length, 6)));
      const kept = earlier.slice(0, earlier.length > 220 || next() % 3 === 0 ? 64 + (next() % 3) * 35 : undefined);
      const asked = {
        prompt: [...kept, ...randomPrompt(1 + (next() % 40), index)],
        marks: [kept.length],
        maxTokens: 1 + (next() % 40),
      };
      const answer = await respond(engine, asked);
      texts.push([...asked.prompt, ...answer.map(({ token }) => token)]);
      done.push({ asked, answer });
    }
  };
  await Promise.all(Array.from({ length: 4 }, client));
  let difference = 0;
  for (const { asked, answer } of done)
    difference = Math.max(difference, differenceOf(answer, await respond(cold, asked)));
  return { difference, hits: done.filter(({ answer }) => answer[0].cachedTokens > 0).length };
}
