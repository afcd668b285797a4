import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { qualifyModel } from "../src/evidence.ts";
import { agreementOf } from "../src/tools/qualify/agreement.ts";
import { boundsFor } from "../src/tools/qualify/bounds.ts";
import { klOf } from "../src/tools/qualify/logits.ts";
import { expectModelError } from "./support/models.ts";
import { scratchFolder, writeTinyModel } from "./support/tiny-models.ts";

// A wrong kernel: Luce's attention, but not its unfused form, scales its scores wrongly for heads of one size.
const planted = vi.hoisted(() => ({ headSize: 0 }));
vi.mock("../../ggml/src/ops/attention.ts", async (original) => {
  const right = await original();
  const pagedAttention = (batch, pools, q) =>
    right.pagedAttention(batch, pools, !batch.unfusedSegments && q.shape[0] === planted.headSize ? q.scale(1.1) : q);
  return { ...right, pagedAttention };
});
// These take seconds and have their own suite in @luce/ggml.
vi.mock("@luce/ggml/checks", async (original) => ({ ...(await original()), tilingChecks: () => [] }));

const model = writeTinyModel("qwen3");
const saved = join(scratchFolder(), "reference.json");
const options = { device: "cpu", threads: 1 };
let first = null;

beforeAll(async () => {
  first = await qualifyModel(model, { ...options, saveReference: saved });
});

afterEach(() => {
  planted.headSize = 0;
});

test("the CPU qualifies against stock operations, on the whole workload", () => {
  expect(first).toMatchObject({ failures: [], repeatable: true, reference: expect.stringContaining("stock ggml") });
  expect(first.agreements).toMatchObject(
    [512, 16, 512].map((stepSize, way) => ({ stepSize, drafts: way === 2, requests: 20, tokens: 768 })),
  );
  for (const { deviation, kl, worstKl, klBound, wholeVocabulary } of first.agreements) {
    expect(deviation).toBeLessThan(1e-3);
    expect([wholeVocabulary, kl > 0, worstKl > 0, worstKl < klBound]).toEqual([true, true, true, true]);
  }
  const shapes = first.operations.map(({ operation, shape }) => `${operation} ${shape}`);
  expect(shapes).toContain("project F32+F32+F32 256+128+128×1×96, norm, 1 then 1 used, replayed");
  const lengths = JSON.parse(readFileSync(saved, "utf8")).requests.map(({ prompt }) => prompt.length);
  expect(lengths.slice(16)).toEqual([256, 256, 2048, 2048]);
});

test("a planted wrong kernel fails, by operation and shape, and end to end", async () => {
  planted.headSize = 64;
  const { failures, operations, agreements } = await qualifyModel(model, { ...options, reference: saved });
  expect(failures).toContainEqual(expect.stringMatching(/^pagedAttention 4\/2×64 F16, .*1@4095.*over 2e-5/));
  for (const { operation, shape, passed } of operations) {
    expect(passed, shape).toBe(!(operation === "pagedAttention" && shape.includes("×64 ")));
  }
  expect(agreements.map(({ passed }) => passed)).toEqual([false, false, false]);
  expect(agreements[0].firstDivergences.length).toBeGreaterThan(0);
  // A saved reference keeps the bounds that it was saved under.
  expect(agreements[0]).toMatchObject({ wholeVocabulary: false, deviationBound: 0.05, marginBound: 0.4 });
  expect(agreements[0].klBound).toBeUndefined();
});

test.each([
  [/is not a saved reference/, (file) => ({ ...file, format: "other" })],
  [/version 2, and Luce reads 1/, (file) => ({ ...file, version: 2 })],
  [/is for another model/, (file) => ({ ...file, model: { ...file.model, width: 1 } })],
  [/damaged at requests\[0\].prompt/, (file) => ({ ...file, requests: [{ prompt: [], answer: [] }] })],
  [/20 standard requests/, (file) => ({ ...file, requests: file.requests.slice(0, 18) })],
  [/20 standard requests/, (file) => ({ ...file, requests: file.requests.with(19, file.requests[16]) })],
  [/no token 999/, (file) => ({ ...file, requests: file.requests.with(0, { ...file.requests[0], prompt: [999] }) })],
  [/can't read the reference/, () => undefined],
])("a wrong reference is refused: %s", async (message, edit) => {
  const reference = `${saved}.edited`;
  writeFileSync(reference, JSON.stringify(edit(JSON.parse(readFileSync(saved, "utf8")))) ?? "");
  await expectModelError(qualifyModel(model, { ...options, reference }), message);
});

test("an abort ends it", async () => {
  const controller = new AbortController();
  const onStage = () => controller.abort(new Error("enough"));
  await expect(qualifyModel(model, { ...options, signal: controller.signal, onStage })).rejects.toThrow("enough");
});

test("agreement, worked by hand", () => {
  const wanted = { tokens: [5, 6], logprobs: [0.5, 0.25].map(Math.log) };
  const reference = { requests: [{ answer: [wanted, wanted] }] };
  const choices = (...pairs) => [pairs[0], ...pairs].map(([token, p]) => ({ token, logprob: Math.log(p) }));
  const [same, swapped] = [choices([5, 0.5], [6, 0.25]), choices([6, 0.5], [5, 0.25])];
  expect(agreementOf(reference, [[same, swapped]], 16, { deviation: 0.05 })).toMatchObject({
    exactRequests: 0,
    exactTokens: 1,
    firstDivergences: [{ request: 0, position: 1, token: 6, referenceToken: 5, margin: expect.closeTo(Math.LN2) }],
    kl: expect.closeTo(Math.LN2 / 8, 6),
    deviation: expect.closeTo(Math.LN2 / 2, 6),
    passed: false,
  });
  expect(agreementOf(reference, [[same, same]], 16, { deviation: 0.05 })).toMatchObject({
    kl: 0,
    exactRequests: 1,
    passed: true,
  });
  const notFinite = [{ token: 5, logprob: Number.NaN }, ...same.slice(1)];
  expect(agreementOf(reference, [[same, notFinite]], 16, { deviation: 0.05 }).passed).toBe(false);
});

test("the KL over the whole vocabulary, worked by hand", () => {
  const logits = (shift, ...probabilities) => Float32Array.from(probabilities, (p) => Math.log(p) + shift);
  expect(klOf(logits(900, 0.5, 0.25, 0.25), logits(-3, 0.25, 0.5, 0.25))).toBeCloseTo(Math.LN2 / 4, 4);
  expect(klOf(logits(0, 0.9, 0.1), logits(0, 0.5, 0.5))).toBeCloseTo(0.9 * Math.log(1.8) + 0.1 * Math.log(0.2), 6);
  expect(klOf(logits(0, 0.9, 0.1), logits(0, 0.9, 0.1))).toBe(0);
  for (const wrong of [0, Number.NaN, Number.POSITIVE_INFINITY])
    expect(klOf(logits(0, 0.9, 0.1), logits(0, 0.9, wrong))).toBeNaN();
});

test("wrong logits outside the likeliest tokens fail only where the KL has a bound, or if they are not finite", () => {
  const wanted = { tokens: [5], logprobs: [-1] };
  const reference = { requests: [{ answer: [wanted] }, { answer: [wanted] }] };
  const same = [[0, 1].map(() => ({ token: 5, logprob: -1 }))];
  const judge = (kl, wrong) => agreementOf(reference, [same, same], 16, { deviation: 0.05, kl }, [[0], [wrong]]);
  expect(judge(0.15, 0.2)).toMatchObject({ deviation: 0, kl: 0.1, worstKl: 0.2, passed: false });
  expect([judge(0.25, 0.2), judge(undefined, 0.2), judge(undefined, Number.NaN)].map(({ passed }) => passed)).toEqual([
    true,
    true,
    false,
  ]);
});

test("the KL has a bound only if every back end on both sides has been measured", () => {
  const weighing = (...types) => ({ config: {}, weights: new Map(types.map((type) => [type, { type }])) });
  const kls = [["F32"], ["F32", "BF16"], ["BF16", "Q8_0"]].map((types) => boundsFor(weighing(...types), ["cpu"]).kl);
  expect([kls[0] < kls[1], kls[1] < kls[2]]).toEqual([true, true]);
  expect(boundsFor({ ...weighing("BF16"), config: { experts: {} } }, ["cpu"])).toEqual({ deviation: 0.05, kl: 0.2 });
  for (const backends of [["cpu", "vulkan"], undefined]) {
    expect(boundsFor(weighing("Q8_0"), backends)).toEqual({ deviation: 0.25, kl: undefined });
  }
  expect(["Q8_0", "F32"].map((type) => boundsFor(weighing(type), ["cpu", "cuda"]).kl)).toEqual([0.11, undefined]);
});
