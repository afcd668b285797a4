// Prompts with embedding rows and RoPE positions of their own, against Transformers.
import { expect, onTestFinished, test } from "vitest";
import { openModel } from "../../src/models/open.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { randomPrompt, respond } from "../support/cache-scenario.ts";
import { expected } from "../support/tiny-gguf.ts";
import { writeTinyModel } from "../support/tiny-models.ts";

const { description } = await openModel(writeTinyModel("hybrid"));
const { tokens, embeddings, ropePositions, answer: wanted } = expected("tiny-positions");
const rows = Float32Array.from(embeddings.sixtyFourths, (value) => value / 64);
const prompt = {
  tokens,
  embeddings: [{ start: embeddings.start, rows }],
  ropePositions: Int32Array.from(ropePositions),
};
const steps = (size) => ({ mixedPrefillTokens: size, longMixedPrefillTokens: size, idlePrefillTokens: size });

async function start(options) {
  const sizes = { device: "cpu", threads: 1, kvType: "F32", kvTokens: 1024, maxSequences: 4 };
  const engine = await startEngine(description, { ...sizes, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

/** The largest difference from Transformers' log-probabilities, rank by rank. */
async function errorOf(engine, asked) {
  const answer = await respond(engine, { prompt: asked, maxTokens: wanted.length });
  const errors = wanted.flatMap(({ logprobs }, at) =>
    logprobs.map((value, rank) => value - answer[at].top[rank].logprob),
  );
  return { error: Math.max(...errors.map(Math.abs)), cached: answer[0].cachedTokens };
}

test.each([{}, { fusion: false }, { planner: steps(7) }, { planner: steps(1) }, { device: "cpu,cpu" }])(
  "a prompt with a grid of embeddings has Transformers' log-probabilities beside another request, %j",
  async (options) => {
    const engine = await start(options);
    const [, { error }] = await Promise.all([respond(engine, { prompt: randomPrompt(9, 1) }), errorOf(engine, prompt)]);
    expect(error).toBeLessThan(1e-3);
  },
);

test("with height and width swapped, it does not", async () => {
  const [time, height, width] = [0, 1, 2].map((axis) =>
    ropePositions.slice(axis * tokens.length, (axis + 1) * tokens.length),
  );
  const swapped = { ...prompt, ropePositions: Int32Array.from([...time, ...width, ...height]) };
  expect((await errorOf(await start({}), swapped)).error).toBeGreaterThan(5e-3);
});

test("the prefix cache compares keys, so other embeddings under the same tokens never hit", async () => {
  const engine = await start({});
  const keyed = (key) => ({
    ...prompt,
    cacheKeys: Int32Array.from(tokens).fill(key, embeddings.start, embeddings.start + 12),
  });
  await errorOf(engine, { ...keyed(-1), embeddings: [{ start: embeddings.start, rows: rows.toReversed() }] });
  const [first, again] = [await errorOf(engine, keyed(-2)), await errorOf(engine, keyed(-2))];
  expect([first.cached, again.cached]).toEqual([0, tokens.length - 1]);
  expect(Math.max(first.error, again.error)).toBeLessThan(1e-3);
});
