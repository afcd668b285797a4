// What a draft proposes, against the reference implementation, and which drafts are refused.
import { quantize } from "@luce/ggml";
import { expect, test } from "vitest";
import { withDraftModel } from "../../src/drafters/registry.ts";
import { disk } from "../../src/formats/files.ts";
import { openModel, withDFlash } from "../../src/models/open.ts";
import { openRunner } from "../../src/runtime/open.ts";
import { DEVICES } from "../support/devices.ts";
import { blockScenario, openPair, writeDraftGguf } from "../support/dflash-scenario.ts";
import { largestDifference } from "../support/draft-scenario.ts";
import { expectModelError } from "../support/models.ts";
import { writeTinyDraft } from "../support/tiny-dflash.ts";
import { expected, f32Weight, writeTinyGguf } from "../support/tiny-gguf.ts";
import { writeTinyModel } from "../support/tiny-models.ts";

const reference = expected("tiny-dflash");
const defaults = { device: "cpu", threads: 1, kvType: "F32", kvTokens: 512, maxSequences: 3, speculation: true };

async function expectReference(kind, { description }, options, bound = 1e-3) {
  const { text, blocks } = reference[kind];
  await using runner = await openRunner(withDraftModel(description), { ...defaults, ...options });
  const texts = blocks.map(({ anchor }) => text.slice(0, anchor + 1));
  const got = await blockScenario(runner, description.dflash, texts);
  expect(got.map(({ drafts }) => drafts)).toEqual(blocks.map(({ drafts }) => drafts));
  for (const [index, { lastLogits }] of blocks.entries())
    expect(largestDifference(lastLogits, got[index].lastLogits)).toBeLessThan(bound);
  return runner.sizes;
}

test.each(
  ["first", "second", "huge"].flatMap((kind) =>
    [{}, { fusion: false }, { device: "cpu,cpu" }].map((way) => [kind, way]),
  ),
)("the %s draft proposes what the reference does, %j", async (kind, options) => {
  await expectReference(kind, await openPair(kind), options);
});

test.each(["first", "second"])("so does the %s draft in one pool, from llama.cpp's GGUF", async (kind) => {
  const pair = await openPair(kind, await writeDraftGguf(kind));
  const { shared } = await expectReference(kind, pair, { kvTokens: undefined, contextLength: 256 });
  expect(shared).toBeDefined();
});

test.each([...DEVICES, "emulator"])(
  "activations past the range of F16 change no proposal on %s",
  { timeout: 300_000 },
  async (device) => {
    expect(reference.huge.largestActivation).toBeGreaterThan(100 * 65_504);
    const inF16 = ({ shape, read }) => ({
      type: "F16",
      shape,
      read: async () => quantize("F16", new Float32Array((await read()).buffer), shape[0]),
    });
    const path = await writeDraftGguf("huge", ({ tensors }) => {
      for (const [name, weight] of tensors) if (weight.shape.length === 2) tensors.set(name, inF16(weight));
    });
    const planner = { idlePrefillTokens: 128, mixedPrefillTokens: 128, longMixedPrefillTokens: 128 };
    await expectReference("huge", await openPair("huge", path), { device, kvType: "F16", planner }, 0.1);
  },
);

test.each([
  [
    ({ config }) => Object.assign(config, { hidden_size: 128 }),
    /tiny-draft-second is not a draft for tiny-moe: .*hidden size of 128, and tiny-moe has 96/,
  ],
  [
    ({ config }) => Object.assign(config, { vocab_size: 300 }),
    /not a draft for tiny-moe: .*300 tokens, and tiny-moe has 288/,
  ],
  [
    ({ config }) => Object.assign(config, { num_target_layers: 64 }),
    /not a draft for tiny-moe: .*64 layers, and tiny-moe has 3/,
  ],
  [({ config }) => Object.assign(config.dflash_config, { mask_token_id: 288 }), /not a draft for tiny-moe/],
  [({ config }) => Object.assign(config.dflash_config, { output_multiplier: 2 }), /logitScale .*no such scale/],
  [({ config }) => Object.assign(config.dflash_config, { conv_group_size: 7 }), /groups of 7 channels/],
  [({ config }) => Object.assign(config, { sliding_window: 4 }), /a window of 4/],
  [({ tensors }) => tensors.delete("candidate_selector.successor_codebook"), /lacks the tensor selector_successor/],
  [({ tensors }) => tensors.set("markov_head.markov_w1.weight", tensors.get("fc.weight")), /DSpark/],
])("a folder that doesn't belong or can't be computed is refused, case %#", async (edit, message) => {
  await expectModelError(openPair("second", writeTinyDraft("second", undefined, edit)), message);
});

test("a GGUF that doesn't belong is refused, as is a draft that is given as a model, and the reverse", async () => {
  const draft = await writeDraftGguf("first");
  const moe = await openModel(writeTinyModel("moe"));
  const refuses = (path, message) => expectModelError(withDFlash(moe, path, disk), message);
  await refuses(draft, /dflash-first.gguf is not a draft for tiny-moe: .*6 layers or more, and tiny-moe has 3/);
  await refuses(
    await writeDraftGguf("second", ({ tensors }) => tensors.set("d2t", f32Weight([8]))),
    /reduced vocabulary/,
  );
  await refuses(await writeTinyGguf("moe"), /not a DFlash draft: its architecture is qwen35moe/);
  await refuses(writeTinyModel("qwen3"), /not a DFlash draft/);
  await expectModelError(openModel(draft), /is a DFlash draft/);
  await expectModelError(openModel(writeTinyDraft("first")), /is a DFlash draft/);
});
