import { join } from "node:path";
import { writeSyntheticModel } from "@luce/bench";
import { expect, test } from "vitest";
import { collect, loadModel } from "../src/index.ts";
import { expected } from "./support/tiny-gguf.ts";
import { scratchFolder } from "./support/tiny-models.ts";

const mean = (values) => values.reduce((a, b) => a + b) / values.length;
const massOf = (logprobs) => logprobs.reduce((sum, logprob) => sum + Math.exp(logprob), 0);

/** The mean probability of the eight likeliest tokens in greedy answers, and the share of tokens that repeat the last. */
async function measure(options) {
  const path = join(scratchFolder(), "model.gguf");
  await writeSyntheticModel({ quant: "Q8_0", path, ...options });
  await using model = await loadModel(path, { device: "cpu", threads: 1, kvTokens: 512, speculation: false });
  const request = { maxTokens: 12, temperature: 0, logprobs: 8, ignoreEos: true };
  const answers = [300, 400, 500, 600].map((token) => collect(model.complete({ ...request, prompt: [token, 999] })));
  const positions = (await Promise.all(answers)).flatMap(({ logprobs }) => logprobs);
  return {
    mass: mean(positions.map(({ top }) => massOf(top.map(({ logprob }) => logprob)))),
    repeats: mean(positions.map(({ token }, at) => Number(token === positions[at - 1]?.token))),
  };
}

const real = mean(
  expected("smollm-reference").requests.flatMap(({ answer }) => answer.map(({ logprobs }) => massOf(logprobs))),
);

test.each([{ shape: "tiny-moe" }, { shape: "smollm2-135m", layers: 2 }])(
  "%j is as peaked as the real SmolLM2, and doesn't just repeat a token",
  async (options) => {
    const { mass, repeats } = await measure({ ...options, peaked: true });
    expect(Math.abs(mass - real)).toBeLessThan(0.08);
    expect(repeats).toBeLessThan(0.2);
  },
);

test("without the option, eight tokens hold almost nothing", async () => {
  expect((await measure({ shape: "tiny-moe" })).mass).toBeLessThan(0.02);
});
