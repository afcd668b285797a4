// Whole models on the code that AMD's cards run, in the emulator.
import { openDevice } from "@luce/ggml";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { withDraftModel } from "../../src/drafters/registry.ts";
import { openSource } from "../../src/hub/locate.ts";
import { ImageEncoder } from "../../src/runtime/image-encoder.ts";
import { budgetOf } from "../../src/runtime/memory.ts";
import { openRunner } from "../../src/runtime/open.ts";
import { mmprojParts, pixelsOf, rowsError, writeMmproj } from "../images/support.ts";
import { randomPrompt } from "../support/cache-scenario.ts";
import { blockScenario, openPair } from "../support/dflash-scenario.ts";
import { draftScenario, largestDifference, mtpScenario } from "../support/draft-scenario.ts";
import { inF32, randomModel } from "../support/random-model.ts";
import { expected, writeTinyGguf } from "../support/tiny-gguf.ts";

const planner = { mixedPrefillTokens: 128, longMixedPrefillTokens: 128, idlePrefillTokens: 128 };
const options = { device: "emulator", threads: 1, kvTokens: 512, maxSequences: 3, planner, speculation: true };

describe.each(["gfx906", "gfx1151", "gfx1201"])("on %s", { timeout: 300_000 }, (card) => {
  beforeEach(() => vi.stubEnv("LUCE_EMULATOR_CARD", card));
  afterEach(() => vi.unstubAllEnvs());

  test("a hybrid's MTP head has the CPU's logits, and rejected drafts leave no trace", async () => {
    const model = await randomModel("Q4_K", false, { head: true });
    await using runner = await openRunner(withDraftModel(model), options);
    await using cpu = await openRunner(withDraftModel(inF32(model)), { ...options, device: "cpu" });
    const [got, wanted] = await Promise.all([runner, cpu].map((one) => mtpScenario(one, randomPrompt(40, 1), [])));
    // gfx906 takes prompts in 8-bit integers.
    const bound = card === "gfx906" ? 0.15 : 0.02;
    for (const [pass, logits] of wanted.entries()) expect(largestDifference(got[pass], logits)).toBeLessThan(bound);
    expect(await draftScenario(runner, 2)).toBeLessThan(0.02);
  });

  test("a DFlash draft proposes what the reference does", async () => {
    const { text, blocks } = expected("tiny-dflash").second;
    const { description } = await openPair("second");
    await using runner = await openRunner(withDraftModel(description), options);
    const texts = blocks.map(({ anchor }) => text.slice(0, anchor + 1));
    const got = await blockScenario(runner, description.dflash, texts);
    expect(got.map(({ drafts }) => drafts)).toEqual(blocks.map(({ drafts }) => drafts));
  });

  test("an image's rows are those of Transformers", async () => {
    const mmproj = await writeMmproj(mmprojParts(), "F16");
    const { tower } = (await openSource(await writeTinyGguf("hybrid"), { mmproj })).model.description;
    await using device = await openDevice({ device: "emulator", threads: 1 });
    expect(rowsError(await new ImageEncoder(device, tower).encode(await pixelsOf(1)), 1)).toBeLessThan(0.02);
  });
});

test.each([
  ["a carve-out is used as a discrete card's memory is", false, 95],
  ["of memory that it shares, the host keeps 15%", true, 81.6],
])("on an integrated GPU, %s", async (_, shared, gibibytes) => {
  const device = {
    info: { backend: "hip", unifiedMemory: true },
    memory: async () => ({ free: 120 * 2 ** 30, total: 120 * 2 ** 30 }),
    integratedMemory: async () => ({ free: 96 * 2 ** 30, shared }),
  };
  expect((await budgetOf(device, undefined)) / 2 ** 30).toBeCloseTo(gibibytes);
});
