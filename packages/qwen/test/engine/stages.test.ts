import { engineContract } from "@luce/planner/contract";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openModel } from "../../src/models/open.ts";
import { deviceLists } from "../../src/runtime/devices.ts";
import { driverBytes } from "../../src/runtime/memory.ts";
import { workingBytes } from "../../src/runtime/needs.ts";
import { place } from "../../src/runtime/placement.ts";
import { Runner } from "../../src/runtime/runner.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { openExecutor } from "../../src/tools/executor.ts";
import { cacheScenario, differenceOf, randomPrompt, respond } from "../support/cache-scenario.ts";
import { DEVICES } from "../support/devices.ts";
import { answerTogether, meanDifference, mixedRequests, tokensOf } from "../support/mixed-load.ts";
import { inF32, randomModel } from "../support/random-model.ts";
import { TINY_VOCABULARY, writeTinyModel } from "../support/tiny-models.ts";

const tiny = async (kind) => (await openModel(writeTinyModel(kind))).description;
const hybrid = await tiny("hybrid");
const defaults = { device: "cpu", threads: 1, kvType: "F32", kvTokens: 1024, maxSequences: 8 };
const steps = (rows) => ({ mixedPrefillTokens: rows, longMixedPrefillTokens: rows, idlePrefillTokens: rows });

async function start(model, options) {
  const engine = await startEngine(model, { ...defaults, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

test.each([
  ["hybrid", { device: "cpu,cpu" }],
  ["hybrid", { device: "cpu,cpu", split: [1, 5], pipeline: false }],
  ["hybrid", { device: "cpu,cpu,cpu", split: [2, 1, 3], planner: steps(32), kvTokens: 320 }],
  ["hybrid", { device: "cpu,cpu", fusion: false }],
  ["qwen3", { device: "cpu,cpu" }],
  ["moe", { device: "cpu,cpu" }],
])("the %s model gives one device's tokens with %j", async (kind, options) => {
  const model = await tiny(kind);
  const [split, alone] = await Promise.all(
    [options, {}].map(async (own) => answerTogether(await start(model, own), mixedRequests())),
  );
  expect(tokensOf(split)).toEqual(tokensOf(alone));
  for (const [index, answer] of split.entries()) expect(differenceOf(answer, alone[index])).toBeLessThan(1e-3);
});

test.each(engineContract({ vocabulary: TINY_VOCABULARY, tolerance: 1e-3 }))(
  "on two devices: $name",
  async ({ check }) => {
    const executor = await openExecutor(hybrid, { ...defaults, device: "cpu,cpu", kvTokens: 8 * 192 });
    onTestFinished(() => executor.close());
    expect((await check(executor)).maxDifference).toBeLessThanOrEqual(1e-3);
  },
);

test("cache hits on two devices, with snapshots on the host, equal cold runs on one", async () => {
  const sizes = { kvTokens: 512, maxSequences: 4, snapshotMemory: 200_000, hostSnapshotMemory: 900_000 };
  const [warm, cold] = [
    await start(hybrid, { ...sizes, device: "cpu,cpu" }),
    await start(hybrid, { prefixCache: false }),
  ];
  const { difference, hits } = await cacheScenario(warm, cold, 40);
  expect(hits).toBeGreaterThan(10);
  expect(difference).toBeLessThan(1e-3);
});

test.each([
  [true, { rows: 3, inFlight: 2 }],
  [false, { rows: 6, inFlight: 1 }],
])("with pipeline %s, six decoding requests go as %j", async (pipeline, wanted) => {
  const { step } = Runner.prototype;
  const seen = [];
  let inFlight = 0;
  const spy = vi.spyOn(Runner.prototype, "step").mockImplementation(function (segments) {
    seen.push({ rows: segments.length, inFlight: ++inFlight });
    return step.call(this, segments).finally(() => inFlight--);
  });
  onTestFinished(() => spy.mockRestore());
  const engine = await start(hybrid, { device: "cpu,cpu", pipeline, speculation: false });
  await answerTogether(
    engine,
    Array.from({ length: 6 }, (_, seed) => ({ prompt: randomPrompt(4, seed), maxTokens: 12 })),
  );
  expect(seen.slice(3, 10)).toEqual(new Array(7).fill(wanted));
});

test.each([
  [{ device: "cpu,cpu", split: [3, 2] }, "must share out 6 layers"],
  [{ device: "cpu,cpu", split: [6, 0] }, "at least one to each of 2 devices"],
  [{ device: "cpu", split: [3, 3] }, "each of 1 devices"],
  [{ device: "cpu,nowhere" }, 'no device "nowhere"'],
  [{ device: new Array(7).fill("cpu").join() }, "too many for a model of 6 layers"],
])("%j is refused", (options, message) => expect(start(hybrid, options)).rejects.toThrow(message));

describe("placement", () => {
  const layers = (bytes, experts) => Array.from({ length: 10 }, () => ({ bytes, experts }));
  const dense = { layers: layers(10, 0), first: 5, last: 20, common: 0, lastExperts: 0, expertCount: 0 };
  const mixture = { ...dense, layers: layers(2, 100), expertCount: 50 };
  const [cpu, gpu] = [{ room: Infinity, caches: false }, (room) => ({ room, caches: true })];

  test.each([
    ["one GPU that fits", dense, [gpu(125)], [[10]]],
    ["one that doesn't", dense, [gpu(124)], undefined],
    ["two alike, with fewer layers beside the head", dense, [gpu(70), gpu(70)], [[6], [4]]],
    ["a large and a small one", dense, [gpu(160), gpu(55)], [[9], [1]]],
    ["what a GPU can't hold on the CPU", dense, [cpu, gpu(65)], [[6], [4]]],
    ["a GPU too small for the head", dense, [cpu, gpu(29)], undefined],
    ["as many experts as fit", mixture, [gpu(45 + 410)], [[10, 20]]],
    [
      "a cache on each GPU",
      mixture,
      [gpu(215), gpu(230)],
      [
        [5, 20],
        [5, 20],
      ],
    ],
    ["no cache where the kernels lack", mixture, [{ room: 455, caches: false }], undefined],
  ])("%s", (_, needs, sites, wanted) => {
    const shares = place(needs, sites);
    expect(
      shares?.map(({ layers, cachedExperts }) => (cachedExperts ? [layers.length, cachedExperts] : [layers.length])),
    ).toEqual(wanted);
  });
});

const gpus = [...DEVICES.filter((name) => name !== "CPU"), "emulator"];

describe.each(gpus)("a model that %s can't hold", { timeout: 300_000 }, (device) => {
  const small = {
    kvType: "F16",
    kvTokens: 64,
    maxSequences: 1,
    planner: steps(8),
    speculation: false,
    prefixCache: false,
  };
  const withRoom = (model, bytes) => ({
    ...small,
    device,
    memory: Math.ceil(bytes + workingBytes(model.config, 71, 33, 4) + driverBytes({ info: { backend: device } })),
  });
  const request = { prompt: randomPrompt(6, 1), maxTokens: 4 };

  test("leaves its first layers to the CPU if it is dense", async () => {
    const model = await randomModel();
    const engine = await start(model, withRoom(model, 3e6));
    expect(engine.info.stages).toMatchObject([
      { device: "CPU", layers: 1 },
      { device, firstLayer: 1 },
    ]);
    expect(
      differenceOf(await respond(engine, request), await respond(await start(model, small), request)),
    ).toBeLessThan(2e-2);
  });

  test("keeps some of its experts there if it has any, and counts the hits", async () => {
    const model = await randomModel("Q8_0", true, { experts: true });
    const engine = await start(model, withRoom(model, 3.2e6));
    expect(engine.info.stages).toMatchObject([{ device, layers: 2, experts: { held: 4, of: 8 } }]);
    const longer = { prompt: randomPrompt(30, 1), maxTokens: 8 };
    expect(
      meanDifference([await respond(engine, longer)], [await respond(await start(model, small), longer)]),
    ).toBeLessThan(0.05);
    await vi.waitFor(() => expect(engine.activity().experts.picks).toBeGreaterThan(60));
    const { picks, hits } = engine.activity().experts;
    expect(hits / picks).toBeGreaterThan(0.1);
    expect(hits / picks).toBeLessThan(0.8);
  });

  test("still caches its experts if one stack has a type that can't be packed", async () => {
    const [usual, rare] = await Promise.all(
      ["Q8_0", "IQ1_M"].map((type) => randomModel(type, true, { experts: true })),
    );
    const name = "blk.1.ffn_up_exps.weight";
    const model = { ...usual, weights: new Map(usual.weights).set(name, rare.weights.get(name)) };
    const engine = await start(model, withRoom(model, 3e6));
    expect(engine.info.stages).toMatchObject([{ device, layers: 2, experts: { held: 4, of: 8 } }]);
    const onCpu = await start(inF32(model), { ...small, device: "cpu" });
    expect(meanDifference([await respond(engine, request)], [await respond(onCpu, request)])).toBeLessThan(0.05);
  });
});

test("an integrated GPU joins a discrete one only if it is named", () => {
  const present = [false, false, true].map((unifiedMemory, at) => ({
    name: `ROCm${at}`,
    backend: "hip",
    unifiedMemory,
  }));
  const lists = (...wanted) => deviceLists({ info: present[0] }, wanted, present).map(String);
  for (const wanted of ["auto", "hip"]) expect(lists(wanted)).toEqual(["ROCm0", "ROCm0,ROCm1", "ROCm0,ROCm1,cpu"]);
  expect(lists("ROCm0", "ROCm2")).toEqual(["ROCm0,ROCm2"]);
});
