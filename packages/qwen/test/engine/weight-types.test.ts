import { tensorType } from "@luce/ggml";
import { describe, expect, test } from "vitest";
import { withDraftModel } from "../../src/drafters/registry.ts";
import { openRunner } from "../../src/runtime/open.ts";
import { expertsAreGrouped } from "../../src/runtime/weights.ts";
import { openExecutor } from "../../src/tools/executor.ts";
import { randomPrompt } from "../support/cache-scenario.ts";
import { DEVICES } from "../support/devices.ts";
import { largestDifference, mtpScenario } from "../support/draft-scenario.ts";
import { inF32, randomModel } from "../support/random-model.ts";

/** All of ggml's types, but for integers, F64, and the two that only ever hold the inputs of products. */
const TYPES = Array.from({ length: 256 }, (_, id) => {
  try {
    return tensorType(id);
  } catch {
    return undefined;
  }
}).filter((type) => type && !/^(I\d+|F64|Q8_[1K])$/.test(type));

/** After a prompt, and after one more token. */
async function logitsOf(description, device) {
  const executor = await openExecutor(description, { device, threads: 1, kvTokens: 64, maxSequences: 1 });
  const prompt = await executor.run([{ id: 1, from: 0, tokens: [...Array(20).keys()], wantLogits: true }]);
  const decode = await executor.run([{ id: 1, from: 20, tokens: [99], wantLogits: true }]);
  await executor.close();
  return [...prompt.get(1), ...decode.get(1)];
}

const energy = (values) => values.reduce((sum, value) => sum + value * value, 0);

test("the types under test include each family", () => {
  expect(TYPES).toEqual(expect.arrayContaining(["BF16", "Q4_0", "Q2_K", "IQ1_M", "IQ4_XS", "TQ1_0", "MXFP4"]));
});

describe.each(DEVICES)("on %s", (device) => {
  test.each(TYPES)("%s weights give the logits of their values in F32", async (type) => {
    const model = await randomModel(type, false);
    const [got, wanted] = [await logitsOf(model, device), await logitsOf(inF32(model), "cpu")];
    // ggml rounds the input of each quantised product to 8 bits. Misread weights would give an error near 1.
    expect(energy(got.map((logit, index) => logit - wanted[index])) / energy(wanted)).toBeLessThan(1e-2);
  });
});

test.each([...DEVICES.filter((name) => name !== "CPU"), "emulator"])(
  "on %s, the MTP block's experts stay with Luce's kernels whatever their types",
  { timeout: 300_000 },
  async (gpu) => {
    const shape = { experts: true, head: true, layers: ["attention"] };
    const [usual, ...others] = await Promise.all(
      ["Q8_0", "IQ1_M", "IQ2_S"].map((type) => randomModel(type, false, shape)),
    );
    const stacks = ["up", "down"].map((name) => `blk.1.ffn_${name}_exps.weight`);
    const changed = stacks.map((name, at) => [name, others[at].draftHead.get(name)]);
    const model = { ...usual, draftHead: new Map([...usual.draftHead, ...changed]) };
    const planner = { mixedPrefillTokens: 8, longMixedPrefillTokens: 8, idlePrefillTokens: 8 };
    const options = { threads: 1, kvTokens: 256, maxSequences: 1, planner, speculation: true };
    await using runner = await openRunner(withDraftModel(model), { ...options, device: gpu });
    await using cpu = await openRunner(withDraftModel(inF32(model)), { ...options, device: "cpu" });
    expect(expertsAreGrouped(runner.stages[0].tensors.weights)).toBe(true);
    const [got, wanted] = await Promise.all([runner, cpu].map((one) => mtpScenario(one, randomPrompt(6, 1), [])));
    for (const [pass, logits] of wanted.entries()) expect(largestDifference(got[pass], logits)).toBeLessThan(5e-2);
  },
);
