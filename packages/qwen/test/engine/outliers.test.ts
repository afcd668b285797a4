import { join } from "node:path";
import { writeSyntheticModel } from "@luce/bench";
import { expect, test } from "vitest";
import { openModel } from "../../src/models/open.ts";
import { openRunner } from "../../src/runtime/open.ts";
import { GREEDY } from "../../src/runtime/segment.ts";
import { KvManager } from "../../src/scheduler/kv-manager.ts";
import { randomPrompt } from "../support/cache-scenario.ts";
import { scratchFolder } from "../support/tiny-models.ts";

const size = (values) => Math.hypot(...values);

test("with planted outliers, rotated products give logits near those in F16", { timeout: 120_000 }, async () => {
  const path = join(scratchFolder(), "model.gguf");
  await writeSyntheticModel({ shape: "tiny", quant: "Q4_K_M", outliers: true, path });
  const { description } = await openModel(path);
  const logitsWith = async (options) => {
    await using runner = await openRunner(description, { threads: 1, kvTokens: 64, maxSequences: 1, ...options });
    const step = new KvManager(runner).place([{ id: 0, position: 0, tokens: randomPrompt(30, 1), draws: [GREEDY] }]);
    return new Float32Array((await runner.step(step, { logits: true })).logits, 0, runner.config.vocabulary);
  };
  const wanted = await logitsWith({ device: "emulator", products: "f16" });
  const got = await logitsWith({ device: "emulator" });
  // Rounding alone gives 0.023. If the outliers set their rows' scales, it is 0.051.
  expect(size(got.map((logit, token) => logit - wanted[token])) / size(wanted)).toBeLessThan(0.035);
});
