import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { loadModel } from "../src/index.ts";
import { logitsAt } from "./support/logits.ts";
import { gather, sha256 } from "./support/models.ts";
import { expected, writeTinyGguf } from "./support/tiny-gguf.ts";
import { writeTinyModel } from "./support/tiny-models.ts";

describe.each(["hybrid", "moe", "qwen3"])("the tiny %s model", (kind) => {
  const { cases, gguf } = expected(`tiny-${kind}`);
  const converted = async () => {
    const path = await writeTinyGguf(kind);
    expect(sha256(readFileSync(path))).toBe(gguf.sha256);
    return path;
  };

  test.each([
    ["safetensors", () => writeTinyModel(kind)],
    ["the converter's GGUF", converted],
  ])("has Transformers' logits from %s", async (_, write) => {
    const sequences = cases.map(({ tokens, logits }) => ({ tokens, ends: Object.keys(logits).map((at) => +at + 1) }));
    const rows = await logitsAt(await write(), sequences, { kvType: "F32" });
    cases.forEach(({ tokens, logits }, id) => {
      Object.entries(logits).forEach(([at, reference], step) => {
        const error = Math.max(...reference.map((value, token) => Math.abs(value - rows[id][step][token])));
        expect(error, `position ${at} of ${tokens.length}`).toBeLessThan(1e-3);
      });
    });
  });

  test("reports Transformers' log-probabilities through loadModel", async () => {
    const stages = new Set();
    const onProgress = ({ stage, name }) => stages.add(`${stage} ${name}`);
    await using model = await loadModel(writeTinyModel(kind), {
      device: "cpu",
      kvType: "F32",
      kvTokens: 1024,
      onProgress,
    });
    expect([...stages]).toEqual([`load tiny-${kind}`]);
    const check = async ({ tokens, logits }) => {
      const reference = logits[tokens.length - 1];
      const logTotal = Math.log(reference.reduce((sum, logit) => sum + Math.exp(logit), 0));
      const { pieces } = await gather(model.complete({ prompt: tokens, maxTokens: 1, temperature: 0, logprobs: 5 }));
      expect(pieces[0].token).toBe(reference.indexOf(Math.max(...reference)));
      expect(pieces[0].logprobs.top).toHaveLength(5);
      for (const { token, logprob } of [pieces[0].logprobs, ...pieces[0].logprobs.top]) {
        expect(Math.abs(logprob - (reference[token] - logTotal))).toBeLessThan(1e-3);
      }
    };
    await Promise.all(cases.map(check));
  });
});
