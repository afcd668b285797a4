import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { choosePlacements } from "../../src/runtime/devices.ts";
import { driverBytes } from "../../src/runtime/memory.ts";
import { workingBytes } from "../../src/runtime/needs.ts";
import { place } from "../../src/runtime/placement.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { differenceOf, randomPrompt, respond } from "../support/cache-scenario.ts";
import { DEVICES } from "../support/devices.ts";
import { randomModel } from "../support/random-model.ts";

afterEach(() => vi.unstubAllEnvs());

describe("placement", () => {
  const layers = Array.from({ length: 10 }, () => ({ bytes: 10, experts: 0, streamable: 6 }));
  const needs = { layers, first: 0, last: 20, common: 0, lastExperts: 0, expertCount: 0, streamingBuffers: 18 };
  const [cpu, gpu] = [{ room: Infinity, caches: false }, (room) => ({ room, caches: false, streams: true })];

  test.each([
    ["nothing if all fits", [gpu(120)], [[10, undefined]]],
    ["enough for the buffers too, spread evenly", [gpu(119)], [[10, [0, 2, 5, 7]]]],
    ["every layer if it must", [gpu(78)], [[10, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]]],
    ["nothing if that is not enough", [gpu(77)], undefined],
    [
      "all that it can before the CPU gets layers",
      [cpu, gpu(66)],
      [
        [3, undefined],
        [7, [3, 4, 5, 6, 7, 8, 9]],
      ],
    ],
  ])("a GPU streams %s", (_, devices, wanted) => {
    expect(place(needs, devices)?.map(({ layers, streamedLayers }) => [layers.length, streamedLayers])).toEqual(wanted);
  });
});

const gpus = [...DEVICES.filter((name) => name !== "CPU"), "emulator"];
const model = await randomModel("Q4_K", true, { layers: ["attention", "delta", ...new Array(3).fill("attention")] });
const bytesOf = (pattern) =>
  Promise.all([...model.weights].flatMap(([name, { read }]) => (pattern.test(name) ? read() : []))).then((all) =>
    all.reduce((sum, { length }) => sum + length, 0),
  );
const [embedding, feedForward] = [await bytesOf(/token_embd/), await bytesOf(/^blk\.0\.ffn_(gate|up|down)/)];
const request = { prompt: randomPrompt(18, 1), maxTokens: 3 };
const planner = { mixedPrefillTokens: 18, longMixedPrefillTokens: 18, idlePrefillTokens: 18 };
const small = { threads: 1, kvTokens: 64, maxSequences: 1, planner, speculation: false, prefixCache: false };

async function start(options, own = model) {
  const notices = [];
  // These models' gates are too small to be packed, wherever they lie.
  const onNotice = (notice) => notice.includes("ssm_alpha") || notices.push(notice);
  const engine = await startEngine(own, { ...small, ...options, onNotice });
  onTestFinished(() => engine.close());
  return { engine, notices, stages: engine.info.stages };
}

/** Room for all but half of one layer's feed-forward weights. The pools are two pages and one slot. */
async function tooLittle(device) {
  const pools = 4 * 128 * 2 * 128 * 2 + 4 * (2 * 128 * 128 + 3 * 512);
  const weights = (await bytesOf(/./)) - embedding - feedForward / 2;
  return Math.ceil(
    weights + pools + workingBytes(model.config, 81, 33, 4) + driverBytes({ info: { backend: device } }),
  );
}

describe.each(gpus)("a dense model that %s can't hold", { timeout: 120_000 }, (device) => {
  const answers = new Map();
  async function residentAnswer() {
    if (!answers.has(device)) answers.set(device, await respond((await start({ device })).engine, request));
    return answers.get(device);
  }

  test("is streamed across the bus, and gives the same bits", async () => {
    const { engine, stages } = await start({ device, memory: await tooLittle(device), cpuShare: 0 });
    expect(stages).toMatchObject([{ layers: 5, streamed: { layers: 4, hostBytes: 4 * feedForward } }]);
    expect(stages[0].weightBytes).toBe((await bytesOf(/./)) - embedding - feedForward);
    expect(differenceOf(await respond(engine, request), await residentAnswer())).toBe(0);
  });

  test.each([0.5, undefined])("is decoded partly by the CPU with a cpuShare of %s", async (cpuShare) => {
    const { engine } = await start({ device, memory: await tooLittle(device), cpuShare });
    const difference = differenceOf(await respond(engine, request), await residentAnswer());
    expect(difference).toBeLessThan(0.1);
    if (cpuShare) expect(difference).toBeGreaterThan(0);
  });
});

describe("where page-locked memory is scarce", { timeout: 120_000 }, () => {
  const device = "emulator";

  test("the embedding table stays on the device", async () => {
    vi.stubEnv("LUCE_EMULATOR_LOCKABLE", "0");
    const { stages, notices } = await start({ device });
    expect(stages).toMatchObject([{ weightBytes: await bytesOf(/./) }]);
    expect(notices).toEqual([expect.stringMatching(/refuses .* page-locked .* embedding table stays on the device/)]);
  });

  test("the CPU takes the layers that would be streamed", async () => {
    vi.stubEnv("LUCE_EMULATOR_LOCKABLE", String(2 * feedForward));
    const { engine, stages, notices } = await start({ device, memory: await tooLittle(device) });
    expect(stages.map(({ device, streamed }) => [device, streamed])).toEqual([
      ["CPU", undefined],
      [device, undefined],
    ]);
    expect(notices).toEqual([
      expect.stringMatching(/the CPU computes the layers that don't fit/),
      expect.stringMatching(/^CPU: it computes \d of the layers, .* because the GPU has no room/),
    ]);
    const onCpu = await respond((await start({ device: "cpu" })).engine, request);
    expect(differenceOf(await respond(engine, request), onCpu)).toBeLessThan(0.15);
  });

  test("the CPU takes the layers whose experts would be cached", async () => {
    vi.stubEnv("LUCE_EMULATOR_LOCKABLE", "0");
    const mixture = await randomModel("Q8_0", false, { experts: true });
    const memory = Math.ceil(3.2e6 + workingBytes(mixture.config, 81, 33, 4));
    const { stages, notices } = await start({ device, memory }, mixture);
    expect(stages.map(({ device, experts }) => [device, experts])).toEqual([
      ["CPU", undefined],
      [device, undefined],
    ]);
    expect(notices).toEqual([
      expect.stringMatching(/the CPU computes the layers that don't fit/),
      expect.stringMatching(/^CPU: it computes \d of the layers/),
    ]);
  });

  test("snapshots spill to ordinary memory", async () => {
    vi.stubEnv("LUCE_EMULATOR_LOCKABLE", String(2 * embedding));
    const { engine, notices } = await start({ device, prefixCache: true, hostSnapshotMemory: 1e6 });
    expect(engine.info.hostSnapshots).toBeGreaterThan(0);
    expect(notices).toEqual([expect.stringMatching(/snapshots spill to ordinary memory/)]);
  });
});

test.each([-0.1, 2, Number.NaN])("a cpuShare of %s is refused", (cpuShare) =>
  expect(start({ device: "cpu", cpuShare })).rejects.toThrow("it must be from 0 to 1"),
);

test("room for a tower makes more layers stream, but only one that was asked for makes the first", async () => {
  const memory = await tooLittle("emulator");
  const streamed = async (memory, bytes, required) => {
    const reserve = { bytes: async () => bytes, required };
    await using opened = new AsyncDisposableStack();
    const { placements } = await choosePlacements(model, { ...small, device: "emulator", memory, reserve }, 81, opened);
    return placements[0].streamedLayers?.length ?? 0;
  };
  expect(await streamed(memory, feedForward, false)).toBe((await streamed(memory, 0, false)) + 1);
  expect(await streamed(memory + feedForward, feedForward, false)).toBe(0);
  expect(await streamed(memory + feedForward, feedForward, true)).toBeGreaterThan(0);
});
