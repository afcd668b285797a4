import { engineContract } from "@luce/planner/contract";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { openModel } from "../../src/models/open.ts";
import { openExecutor } from "../../src/tools/executor.ts";
import { DEVICES } from "../support/devices.ts";
import { randomModel, VOCABULARY } from "../support/random-model.ts";
import { writeTinyModel } from "../support/tiny-models.ts";

const pools = { contextLength: 192, kvTokens: 8 * 192, maxSequences: 8, threads: 1 };
const tiny = async (kind) => (await openModel(writeTinyModel(kind))).description;

// F32 on the CPU is held to 1e-3. Elsewhere, values are rounded to F16 or to 8 bits, and may round either way.
const setUps = [
  ...["hybrid", "qwen3"].map((kind) => ({ device: "CPU", model: kind, load: tiny, kvType: "F32", tolerance: 1e-3 })),
  ...DEVICES.flatMap((device) => [
    { device, model: "F32", load: randomModel, kvType: "F16", tolerance: device === "CPU" ? 1e-3 : 2e-2 },
    { device, model: "Q4_K", load: randomModel, kvType: "Q8_0", tolerance: 0.15 },
  ]),
].flatMap((setUp) => [true, false].map((fusion) => ({ ...setUp, fusion })));

describe.each(setUps)("$model on $device, $kvType KV, fusion $fusion", ({ model, load, tolerance, ...options }) => {
  let executor = null;
  beforeAll(async () => {
    executor = await openExecutor(await load(model), { ...pools, ...options });
  });
  afterAll(() => executor.close());

  test.each(engineContract({ vocabulary: VOCABULARY, tolerance }))("$name", async ({ check }) => {
    expect((await check(executor)).maxDifference).toBeLessThanOrEqual(tolerance);
  });
});

test.each(DEVICES)("Luce's operations on %s give the logits of stock ones on the CPU", async (device) => {
  const logits = [];
  for (const options of [{ device }, { device: "cpu", fusion: false }]) {
    const executor = await openExecutor(await randomModel(), { ...pools, ...options });
    await executor.run([{ id: 1, from: 0, tokens: [...Array(100).keys()], wantLogits: false }]);
    logits.push((await executor.run([{ id: 1, from: 100, tokens: [7], wantLogits: true }])).get(1));
    await executor.close();
  }
  const differences = logits[0].map((logit, token) => Math.abs(logit - logits[1][token]));
  expect(Math.max(...differences)).toBeLessThan(device === "CPU" ? 1e-3 : 2e-2);
});

test("a step that is wrong or too large is refused, and the next one runs", async () => {
  const executor = await openExecutor(await tiny("qwen3"), { device: "cpu", threads: 1, kvTokens: 64 });
  const run = (tokens) => executor.run([{ id: 1, from: 0, tokens, wantLogits: true }]);
  await expect(run([VOCABULARY])).rejects.toThrow(`token ${VOCABULARY} is not in the vocabulary`);
  await expect(run(Array(65).fill(1))).rejects.toThrow("more pages or slots than are free");
  expect((await run([1, 2])).get(1)).toHaveLength(VOCABULARY);
  await executor.close();
});
