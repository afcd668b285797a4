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
    ["safetensors", () => writeTinyModel(kind), {}],
    ["the converter's GGUF", converted, {}],
    ["safetensors by the exact routes", () => writeTinyModel(kind), { exact: true }],
  ])("has Transformers' logits from %s", async (_, write, options) => {
    const sequences = cases.map(({ tokens, logits }) => ({ tokens, ends: Object.keys(logits).map((at) => +at + 1) }));
    const rows = await logitsAt(await write(), sequences, { kvType: "F32", ...options });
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

  test.each([{ fusion: true }, { fusion: false, maxSequences: 2, speculation: false }])(
    "reports Transformers' log-probabilities of a prompt's own tokens, also when it is cached, with %j",
    async (options) => {
      await using model = await loadModel(writeTinyModel(kind), {
        device: "cpu",
        threads: 1,
        kvType: "F32",
        kvTokens: 1024,
        ...options,
      });
      const check = async ({ tokens, logits }) => {
        const request = { prompt: tokens, maxTokens: 2, temperature: 0 };
        const plain = await Array.fromAsync(model.complete(request));
        const events = await Array.fromAsync(model.complete({ ...request, promptLogprobs: 1 }));
        const scored = events.slice(1, 1 + tokens.length);
        expect(scored.map(({ type, token }) => [type, token])).toEqual(tokens.map((token) => ["promptToken", token]));
        expect(scored[0].logprobs).toBeUndefined();
        expect(events.slice(1 + tokens.length, -1)).toEqual(plain.slice(1, -1));
        for (const [at, row] of Object.entries(logits).filter(([at]) => +at + 1 < tokens.length)) {
          const { token, logprob, top } = scored[+at + 1].logprobs;
          expect(logprob).toBeCloseTo(row[token] - Math.log(row.reduce((sum, logit) => sum + Math.exp(logit), 0)), 3);
          expect(top.map((likeliest) => likeliest.token)).toEqual([row.indexOf(Math.max(...row))]);
        }
      };
      await Promise.all(cases.slice(options.fusion ? 0 : 1).map(check));
    },
  );
});
