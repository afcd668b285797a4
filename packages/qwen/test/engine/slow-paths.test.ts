import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { libraryFolder } from "../../../ggml/src/native.ts";
import { withDraftModel } from "../../src/drafters/registry.ts";
import { openModel } from "../../src/models/open.ts";
import { openChecked } from "../../src/runtime/self-check.ts";
import { describeSlowPaths } from "../../src/runtime/slow-paths.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { randomModel } from "../support/random-model.ts";
import { writeTinyModel } from "../support/tiny-models.ts";

afterEach(() => vi.unstubAllEnvs());

const layers = ["attention", "attention"];
const dense = await randomModel("Q8_0", false, { layers });
const mixture = await randomModel("Q8_0", false, { layers, experts: true, head: true });
const tiny = (await openModel(writeTinyModel("hybrid"))).description;
const planner = { mixedPrefillTokens: 8, longMixedPrefillTokens: 8, idlePrefillTokens: 8 };

async function noticesOf(model, options) {
  const notices = [];
  const small = { threads: 1, kvTokens: 64, maxSequences: 1, planner, speculation: false, prefixCache: false };
  await (await startEngine(model, { ...small, ...options, onNotice: (notice) => notices.push(notice) })).close();
  return notices;
}

/** The lines for a stage that has the whole model, without loading it. */
async function linesOf(model, { products, fused = true, ...info } = {}) {
  await using device = (await openChecked({ device: "emulator", threads: 1, products })).device;
  const stage = { device, fused, info: { device: "GPU", ...info }, tensors: { layers: [0, 1] } };
  return await describeSlowPaths([stage], withDraftModel(model), {});
}

/** Changes the type or shape of the weights whose names match, or leaves them out. */
function changed(model, pattern, change) {
  const edit = (weights) =>
    weights &&
    new Map(
      [...weights].flatMap(([name, weight]) => {
        if (!pattern.test(name)) return [[name, weight]];
        return change ? [[name, { ...weight, ...change }]] : [];
      }),
    );
  return { ...model, weights: edit(model.weights), draftHead: edit(model.draftHead) };
}

test.each(["cpu", "emulator"])("a model that takes every fast path on the %s gets no notice", async (device) => {
  expect(await noticesOf(dense, { device })).toEqual([]);
});

test.each([
  ["packed types, mixed", changed(changed(mixture, /_exps/, { type: "IQ3_S" }), /attn_k\./, { type: "F32" }), []],
  [
    "a type without a kernel",
    changed(dense, /ffn_(up|down)/, { type: "IQ1_M" }),
    [
      "GPU: decoding takes a separate product of ggml's for each of 4 weights (ffn_up, ffn_down), because Luce has no kernel for IQ1_M weights",
    ],
  ],
  ["an embedding table of that type", changed(dense, /token_embd/, { type: "IQ1_M" }), []],
  ["a tied LM head", changed(dense, /^output\./), [/for token_embd.weight, because other operations read it too/]],
  [
    "gates that can't join their neighbours' product",
    await randomModel("Q8_0", false),
    [/separate product .* \(ssm_alpha, ssm_beta\), because its height, 2, is not a multiple of 8/],
  ],
  [
    "the MTP block's experts in a type without a kernel",
    changed(mixture, /blk.2.ffn_up_exps/, { type: "IQ1_M" }),
    [/slower for blk.2.ffn_up_exps.weight, because .* IQ1_M weights, so each step widens the experts that it uses/],
  ],
  [
    "experts that the kernels don't take",
    changed(changed(mixture, /blk.1.ffn_up_exps/, { type: "TQ1_0" }), /blk.1.ffn_down_exps/, { type: "IQ1_M" }),
    [/no graph replay and no expert cache, for blk.1.ffn_up_exps.weight, because Luce has no kernel for TQ1_0/],
  ],
  [
    "a shared expert of another width",
    { ...mixture, config: { ...mixture.config, experts: { ...mixture.config.experts, sharedWidth: 512 } } },
    [/the shared expert takes products of its own, because its width, 512,/],
  ],
])("the lines for %s", async (_, model, wanted) => {
  expect(await linesOf(model)).toEqual(
    wanted.map((line) => (line instanceof RegExp ? expect.stringMatching(line) : line)),
  );
});

test.each([
  [{ products: "ggml" }, /all products are ggml's, with no graph replay and no expert cache, because .* turned off/],
  [{ products: "ggml", dropped: ["project"] }, /all products are ggml's, .* because Luce's project failed the check/],
  [{ fused: false, dropped: ["causalConv"] }, /sampling are ggml's, .* because Luce's causalConv failed the check/],
  [{ experts: { held: 2, of: 8 } }, /experts that only the host holds, because the model doesn't fit/],
  [{ streamed: { layers: 2 } }, /weights of 2 layers on the host, because the model doesn't fit/],
])("a stage with %j gets one line", async (stage, line) => {
  expect(await linesOf(mixture, stage)).toEqual([expect.stringMatching(line)]);
});

test("the generic kernels are named where there are faster ones", async () => {
  vi.stubEnv("LUCE_KERNELS", "generic");
  expect(await linesOf(dense)).toEqual([expect.stringContaining("because LUCE_KERNELS is generic")]);
});

test.each([
  [{ device: "cpu", fusion: false }, /^CPU: attention, .* because fusion is turned off$/],
  [{ device: "emulator", kvType: "F32" }, /^emulator: attention, .* no kernels for F32 KV with attention heads of 64/],
  [{ device: "cpu,emulator", split: [1, 1] }, /^CPU: it computes 1 of the layers, .* because it is named as a device$/],
])("loading with %j says what that costs", async (options, line) => {
  expect(await noticesOf(dense, options)).toEqual([expect.stringMatching(line)]);
});

test("another back end gets a line, and one for all that it declines", async () => {
  vi.stubEnv("LUCE_PICKY_DECLINES", "GATED_DELTA_NET SSM_CONV");
  expect(await noticesOf(tiny, { device: join(libraryFolder, "libpicky-backend.so") })).toEqual([
    "Picky0: all operations are ggml's, in a new graph for each step, because Luce's kernels don't run on it",
    "Picky0: the CPU computes its deltaNet, ssmConv, because its back end declines that",
  ]);
});

test("weights that a back end can't use are said to be widened", async () => {
  await using device = (await openChecked({ device: "cpu", threads: 1 })).device;
  vi.spyOn(device, "supports").mockImplementation((type) => ({ product: type !== "Q2_K", lookup: true }));
  const stage = { device, fused: true, info: { device: "CPU" }, tensors: { layers: [0, 1] } };
  expect(await describeSlowPaths([stage], changed(dense, /^output\./, { type: "Q2_K" }), {})).toEqual([
    "CPU: F16 is stored for output.weight, because the back end can't use Q2_K",
  ]);
});
