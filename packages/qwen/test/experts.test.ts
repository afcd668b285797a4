import { join } from "node:path";
import { engineContract } from "@luce/planner/contract";
import { expect, onTestFinished, test, vi } from "vitest";
import { pullModel } from "../src/index.ts";
import { openModel } from "../src/models/open.ts";
import { openExecutor } from "../src/tools/executor.ts";
import { contents, expectModelError } from "./support/models.ts";
import { writeTinyGguf } from "./support/tiny-gguf.ts";
import { scratchFolder, TINY_VOCABULARY, writeTinyModel } from "./support/tiny-models.ts";

const opened = async (path) => (await openModel(await path)).description;

function fusing(first, second) {
  return async ({ tensors }) => {
    for (let layer = 0; layer < 4; layer++) {
      const names = [first, second].map((name) => `blk.${layer}.ffn_${name}_exps.weight`);
      const [width, hidden, count] = tensors.get(names[0]).shape;
      const halves = await Promise.all(names.map((name) => tensors.get(name).read()));
      const size = 4 * width * hidden;
      const pieces = Array.from({ length: count }, (_, expert) =>
        halves.map((all) => all.subarray(expert * size, (expert + 1) * size)),
      );
      for (const name of names) tensors.delete(name);
      const read = async () => Buffer.concat(pieces.flat());
      tensors.set(`blk.${layer}.ffn_gate_up_exps.weight`, { type: "F32", shape: [width, 2 * hidden, count], read });
    }
  };
}

test("fused experts are the separate ones, with the gate first", async () => {
  const separate = await contents(await opened(writeTinyGguf("moe")));
  expect(await contents(await opened(writeTinyGguf("moe", fusing("gate", "up"))))).toEqual(separate);
  expect(await contents(await opened(writeTinyGguf("moe", fusing("up", "gate"))))).not.toEqual(separate);
});

test("a stack that lacks an expert is refused by name", async () => {
  const folder = writeTinyModel("moe", undefined, (tensors) => {
    const name = "model.language_model.layers.0.mlp.experts.down_proj";
    tensors.set(name, { shape: [9, 96, 32], values: tensors.get(name).values.slice(96 * 32) });
  });
  await expectModelError(openModel(folder), "blk.0.ffn_down_exps.weight has the shape [32,96,9]");
});

test("a quantised copy keeps its routers in F32, and its draft head", async () => {
  vi.stubEnv("HF_HOME", join(scratchFolder(), "hub"));
  onTestFinished(() => vi.unstubAllEnvs());
  const folder = writeTinyModel("moe");
  const { config, weights, draftHead } = await opened(pullModel(`${folder}:Q8_0`));
  expect(config).toEqual((await opened(folder)).config);
  expect([weights.get("blk.0.ffn_gate_inp.weight").type, draftHead.get("blk.3.ffn_up_exps.weight").type]).toEqual([
    "F32",
    "Q8_0",
  ]);
});

test.each(engineContract({ vocabulary: TINY_VOCABULARY, tolerance: 1e-3 }))("a mixture: $name", async ({ check }) => {
  const options = { device: "cpu", threads: 1, kvType: "F32", kvTokens: 8 * 192, maxSequences: 8 };
  const executor = await openExecutor(await opened(writeTinyModel("moe")), options);
  onTestFinished(() => executor.close());
  expect((await check(executor)).maxDifference).toBeLessThanOrEqual(1e-3);
});
