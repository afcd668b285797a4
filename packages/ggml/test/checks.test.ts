import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { compareRows } from "../src/checks/compare.ts";
import { tilingShapes } from "../src/checks/tiling.ts";
import { modelChecks, runChecks, selfCheck, smallChecks, tilingChecks } from "../src/checks.ts";
import { listDevices, openDevice } from "../src/index.ts";
import { libraryFolder } from "../src/native.ts";

const present = listDevices().map(({ name }) => name);
const decoderOperations = [
  "attentionPrepare",
  "pagedAttention",
  "causalConv",
  "gatedDelta",
  "project",
  "mixtureOfExperts",
  "editLogits",
  "sample",
];

async function expectToPass(device, checks, filter) {
  const results = await Array.fromAsync(runChecks(device, checks, { filter, threads: 1 }));
  expect(results.length).toBeGreaterThan(0);
  expect(results.filter(({ passed }) => !passed)).toEqual([]);
  return results;
}

describe.each([...present, "emulator"])("small shapes on %s", (name) => {
  test.each([...decoderOperations, "fullAttention", "blockConv"])("%s", { timeout: 600_000 }, async (operation) => {
    await using device = await openDevice({ device: name, threads: name === "emulator" ? 1 : 2 });
    const results = await expectToPass(device, smallChecks(device), new RegExp(`^${operation} `));
    if (!device.kernels) return;
    const routes = {
      project: ["Luce narrow", "Luce wide", "Luce int8 rotated", "ggml"],
      mixtureOfExperts: ["Luce", "Luce, with the CPU", "ggml"],
    }[operation] ?? ["Luce"];
    expect(results.map(({ route }) => route)).toEqual(expect.arrayContaining(routes));
  });
});

test("Hopper's kernels on the emulator", { timeout: 600_000 }, async () => {
  vi.stubEnv("LUCE_EMULATOR_CARD", "hopper");
  onTestFinished(() => vi.unstubAllEnvs());
  await using device = await openDevice({ device: "emulator", threads: 1 });
  const results = await expectToPass(device, smallChecks(device), /^(pagedAttention|mixture|project .*(136|feed))/);
  const routes = ["Luce F16 tiles", "Luce F16 tiles, fetched", "Luce int8 rotated"];
  expect(results.map(({ route }) => route)).toEqual(expect.arrayContaining(routes));
});

test("with products in F16, no check takes 8-bit integers", { timeout: 600_000 }, async () => {
  await using device = await openDevice({ device: "emulator", threads: 1, products: "f16" });
  const results = await expectToPass(device, smallChecks(device), /^(project Q[48]_. 136|mixture.*(50,|40 then 9))/);
  expect(results.filter(({ route }) => route.includes("int8"))).toEqual([]);
  expect(Math.max(...results.map(({ error }) => error))).toBeLessThan(1e-5);
});

test.each(["emulator"])("FP8 products on the %s stay within their bound, and a CPU refuses them", async (name) => {
  await using device = await openDevice({ device: name, threads: 1, products: "fp8" });
  const results = await expectToPass(device, smallChecks(device), /^project .*(×(257|260|300)×|feed-forward)/);
  const rounded = results.filter(({ route }) => route === "Luce FP8");
  expect(rounded.length).toBeGreaterThan(5);
  for (const { error } of rounded) expect(error).toBeGreaterThan(1e-4);
  await expect(openDevice({ device: "cpu", products: "fp8" })).rejects.toThrow("need Luce's kernels on a Hopper GPU");
});

// With its kernels off, the emulator is a back end that runs stock ggml only.
test.each([...present.filter((name) => name !== "CPU"), "emulator"])("the unfused form on %s", async (name) => {
  await using device = await openDevice({ device: name, threads: 1, kernels: false });
  const results = await expectToPass(device, smallChecks(device));
  expect(new Set(results.map(({ route }) => route))).toEqual(new Set(["ggml"]));
});

test.each(present)("quantised products at the edges of the tiling on %s", async (name) => {
  await using device = await openDevice({ device: name, threads: 1 });
  const results = await expectToPass(device, tilingChecks(device, 12));
  const stock = results.filter(({ operation }) => operation === "mulMat");
  expect(stock).toHaveLength(20);
  if (name === "CPU") for (const { route } of stock) expect(route).toBe("ggml, 8-bit input");
});

test.each(present)("a model's shapes on %s", async (name) => {
  await using device = await openDevice({ device: name, threads: 1 });
  const rope = { base: 1e7, dimensions: 16, pairing: "halves" };
  const checks = modelChecks({
    attention: { heads: 3, kvHeads: 1, headSize: 64, kvType: "F16", normed: true, rope },
    delta: { keyHeads: 1, valueHeads: 3, headSize: 128 },
    products: [{ input: "swiglu", width: 512, matrices: [{ type: "Q4_K", height: 256 }], residual: true }],
    mixtures: [{ width: 256, hidden: 256, experts: 4, picks: 2, types: { gate: "Q4_K", up: "Q4_K", down: "Q6_K" } }],
    vocabulary: 3000,
  });
  const results = await expectToPass(device, checks);
  expect([...new Set(results.map(({ operation }) => operation))]).toEqual(decoderOperations);
});

test("the tiling shapes follow the multiprocessor count", () => {
  expect(tilingShapes(82).map(({ height, rows, width }) => `${height}×${rows}×${width}`)).toEqual([
    "5120×512×256",
    "5000×512×256",
    "4096×512×256",
    "5121×512×256",
    "5120×512×1024",
  ]);
  for (let count = 20; count <= 304; count++) {
    const tiles = tilingShapes(count).map(({ height }) => 4 * Math.ceil(height / 128));
    const filled = tiles.map((used) => used / (count * Math.ceil(used / count)));
    expect(filled.map((share) => share >= 0.85)).toEqual([true, true, false, true, true]);
    expect(2 * count - tiles[3]).toBeOneOf([0, 2]);
  }
});

test("a seed repeats, another differs, and a filter picks by name", async () => {
  await using device = await openDevice({ device: "cpu", threads: 1 });
  const errors = async (seed) => {
    const results = runChecks(device, smallChecks(device), { seed, filter: /^project Q4_K 40×/g, threads: 1 });
    return (await Array.fromAsync(results)).map(({ error }) => error);
  };
  expect(await errors(1)).toHaveLength(3);
  expect(await errors(1)).toEqual(await errors(1));
  expect(await errors(1)).not.toEqual(await errors(2));
});

test("a self-check without memory finds no kernel wrong", async () => {
  vi.stubEnv("LUCE_PICKY_LARGEST_BUFFER", "64");
  onTestFinished(() => vi.unstubAllEnvs());
  await using device = await openDevice({ device: join(libraryFolder, "libpicky-backend.so"), threads: 1 });
  const results = await selfCheck(device);
  expect(results.length).toBeGreaterThan(5);
  expect(new Set(results.map(({ notRun }) => notRun))).toEqual(new Set(["full"]));
});

test("a wrong result is told from a check that threw", async () => {
  await using device = await openDevice({ device: "cpu", threads: 1 });
  const checks = [async () => ({ route: "Luce", error: 1, bound: 0, detail: "row 0" }), () => new Float32Array(-1)].map(
    (run) => ({ operation: "sample", shape: "", run }),
  );
  const results = await Array.fromAsync(runChecks(device, checks, { threads: 1 }));
  expect(results.map(({ passed, notRun }) => [passed, notRun])).toEqual([
    [false, undefined],
    [false, "other"],
  ]);
});

test("a check that can't run fails with the reason", async () => {
  const device = await openDevice({ device: "cpu", threads: 1 });
  await device.close();
  const { value } = await runChecks(device, smallChecks(device).slice(0, 1), { threads: 1 }).next();
  expect(value).toMatchObject({ operation: "attentionPrepare", passed: false, detail: "device CPU is closed" });
});

test.each([
  ["equal rows", [1, 2, 3, 4], [1, 2, 3, 4], 0],
  ["a small wrong row beside a large right one", [1e6, 1e6, 3, 5], [1e6, 1e6, 3, 4], 1 / 25],
  ["NaN in a result", [1, NaN, 3, 4], [1, 2, 3, 4], Infinity],
  ["memory left alone", [NaN, NaN, 3, 4], [NaN, NaN, 3, 4], 0],
  ["a stray write", [NaN, 0, 3, 4], [NaN, NaN, 3, 4], Infinity],
  ["a short result", [1, 2], [1, 2, 3, 4], Infinity],
])("the error of %s", (_, got, wanted, error) => {
  expect(compareRows("row", Float32Array.from(got), Float32Array.from(wanted), 2).error).toBe(error);
});
