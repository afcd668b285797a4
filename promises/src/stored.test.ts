import assert from "node:assert/strict";
import { copyFileSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { test } from "node:test";
import { markdownReport, readEvidence } from "@luce/bench";
import { openDevice } from "@luce/ggml";
import { modelChecks, runChecks } from "@luce/ggml/checks";
import { saveTuning } from "@luce/ggml/tuning";
import { loadModel, pullModel } from "@luce/qwen";
import { qualifyModel } from "@luce/qwen/evidence";
import { restoreQuantisedCopy } from "./quantised-copy.ts";
import { conversation, conversationPrompt, restoreConversation } from "./saved-conversation.ts";
import { folder, sample } from "./tiny-model.ts";

const readJson = (path: string) => JSON.parse(readFileSync(path, "utf8"));

test("benchmark evidence opens whole, and gives a report", async () => {
  const path = sample(`evidence/${readdirSync(sample("evidence"))[0]}`);
  const file = await readEvidence(path);
  const { version: _, ...stored } = readJson(path);
  assert.partialDeepStrictEqual(file.evidence, stored);
  assert.match(markdownReport([file]), /\| 156 \| 137 \| 0\.92×/);
});

test("a tuning file keeps all its entries when another card is added", async () => {
  copyFileSync(sample("tuning.json"), process.env.LUCE_TUNING_FILE!);
  const path = await saveTuning("Another card", [{ type: "Q8_0", width: 64, height: 64, narrowRows: 8, tiles: [] }]);
  assert.partialDeepStrictEqual(readJson(path).devices, readJson(sample("tuning.json")).devices);
});

test("a tuning file chooses the routes of products on the emulator", async () => {
  async function routes(): Promise<string> {
    await using device = await openDevice({ device: "emulator", threads: 1 });
    const checks = modelChecks({
      products: [{ width: 256, matrices: [{ type: "Q4_K", height: 24 }], maxRows: 32 }],
      attention: {
        headSize: 64,
        heads: 2,
        kvHeads: 1,
        kvType: "F16",
        normed: true,
        rope: { base: 1e6, dimensions: 64, pairing: "halves" },
      },
      vocabulary: 288,
    });
    const results = await Array.fromAsync(runChecks(device, checks, { filter: /^project/, threads: 1 }));
    return results.map(({ route }) => route).join();
  }
  rmSync(process.env.LUCE_TUNING_FILE!, { force: true });
  assert.doesNotMatch(await routes(), /wide/);
  copyFileSync(sample("tuning.json"), process.env.LUCE_TUNING_FILE!);
  assert.match(await routes(), /narrow.*wide/);
});

test("a quantised copy is reused and loads", async () => {
  const path = restoreQuantisedCopy();
  const stages = new Set<string>();
  await using model = await loadModel(`${folder}:Q8_0`, {
    onProgress: ({ stage }) => stages.add(stage),
    kvTokens: 256,
  });
  assert.deepEqual([...stages], ["load"]);
  assert.equal(await pullModel(`${folder}:Q8_0`), path);
  const prompt = await model.tokenizeChat({ messages: [{ role: "user", content: "é" }] });
  assert.deepEqual(prompt, [256, ...Buffer.from("user\né"), 257, 10, 256, ...Buffer.from("assistant\n")]);
});

test("the quantised copy still agrees with its saved reference", async () => {
  const options = { device: "cpu", threads: 1, reference: sample("reference.json") };
  const { failures, agreements } = await qualifyModel(restoreQuantisedCopy(), options);
  assert.deepEqual(failures, []);
  assert.ok(agreements.length >= 2);
  for (const { requests, tokens } of agreements) assert.deepEqual([requests, tokens], [20, 768]);
});

test("benchmark evidence of version 2 opens whole, and gives a report", async () => {
  const path = sample(`evidence-v2/${readdirSync(sample("evidence-v2"))[0]}`);
  const file = await readEvidence(path);
  const { version: _, ...stored } = readJson(path);
  assert.partialDeepStrictEqual(file.evidence, stored);
  assert.match(markdownReport([file]), /\| 743 \| 686 \| 0\.92×/);
});

test("a conversation in a cache folder is resumed", async () => {
  const cacheDir = restoreConversation();
  await using model = await loadModel(folder, { device: "cpu", threads: 1, kvTokens: 1024, cacheDir });
  const request = { prompt: conversationPrompt, maxTokens: 1, temperature: 0, logprobs: 16 };
  const events = await Array.fromAsync(model.complete(request));
  assert.partialDeepStrictEqual(events.at(-1), { usage: { cachedTokens: conversation.cachedTokens } });
  const { top } = events.find((event) => event.type === "text")!.logprobs!;
  for (const [token, logprob] of conversation.logprobs)
    assert.ok(Math.abs(top.find((one) => one.token === token)!.logprob - logprob) < 0.01, `token ${token}`);
});
