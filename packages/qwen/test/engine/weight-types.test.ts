import { dequantize, tensorType } from "@luce/ggml";
import { describe, expect, test } from "vitest";
import { openExecutor } from "../../src/tools/executor.ts";
import { DEVICES } from "../support/devices.ts";
import { randomModel } from "../support/random-model.ts";

/** All of ggml's types, but for integers, F64, and the two that only ever hold the inputs of products. */
const TYPES = Array.from({ length: 256 }, (_, id) => {
  try {
    return tensorType(id);
  } catch {
    return undefined;
  }
}).filter((type) => type && !/^(I\d+|F64|Q8_[1K])$/.test(type));

async function inF32({ config, weights }) {
  const entries = [...weights].map(async ([name, { type, shape, read }]) => {
    const bytes = new Uint8Array(dequantize(type, await read()).buffer);
    return [name, { type: "F32", shape, read: async () => bytes }];
  });
  return { config, weights: new Map(await Promise.all(entries)) };
}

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
    const [got, wanted] = [await logitsOf(model, device), await logitsOf(await inF32(model), "cpu")];
    // ggml rounds the input of each quantised product to 8 bits. Misread weights would give an error near 1.
    expect(energy(got.map((logit, index) => logit - wanted[index])) / energy(wanted)).toBeLessThan(1e-2);
  });
});
