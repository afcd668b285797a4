import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { productCheck } from "../src/checks/product.ts";
import { runChecks } from "../src/checks.ts";
import { openDevice } from "../src/index.ts";
import { choose } from "../src/tune-product.ts";
import { readTuning } from "../src/tuning/file.ts";
import { allRows } from "../src/tuning/table.ts";
import { saveTuning, tuneProduct } from "../src/tuning.ts";

let folder = "";
const path = () => join(folder, "a folder", "tuning.json");
beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), "luce-"));
  vi.stubEnv("LUCE_TUNING_FILE", path());
});
afterEach(() => rm(folder, { recursive: true }));

const entry = (height, narrowRows, tiles = []) => ({ type: "Q4_K", width: 256, height, narrowRows, tiles });

test("saving keeps other cards and shapes, and replaces the same shape", async () => {
  expect(await readTuning("A")).toEqual([]);
  await saveTuning("A", [entry(8, 64), entry(16, 64)]);
  await saveTuning("B", [entry(8, 192)]);
  expect(await saveTuning("A", [entry(8, 128)])).toBe(path());
  expect(await readTuning("A")).toEqual([entry(16, 64), entry(8, 128)]);
  expect(await readTuning("B")).toEqual([entry(8, 192)]);
});

const VERSION_1 = `{"format": "luce-tuning", "version": 1, "devices": {"A": {"products": [
  {"type": "Q4_K", "width": 256, "height": 8, "narrowRows": 128, "tiles": [{"rows": 32, "warps": 16}]}]}}}`;

test.each([VERSION_1, `\ufeff${VERSION_1.replace("\n", "\r\n")}`])("a file of version 1 opens", async (text) => {
  await writeFile(await saveTuning("A", []), text);
  expect(await readTuning("A")).toEqual([entry(8, 128, [{ rows: 32, warps: 16 }])]);
});

test.each([
  ["cut off", VERSION_1.slice(0, 70), /JSON/],
  ["of a later version", VERSION_1.replace('"version": 1', '"version": 2'), /at version/],
  ["with a wrong value", VERSION_1.replace("128", "-1"), /narrowRows/],
])("a file that is %s is named, and left as it is", async (_, text, reason) => {
  await writeFile(await saveTuning("A", []), text);
  await expect(readTuning("A")).rejects.toThrow(`${path()} is not a tuning file`);
  await expect(saveTuning("A", [])).rejects.toThrow(reason);
  expect(await readFile(path(), "utf8")).toBe(text);
});

test("the choice takes clear gains only, and the last size that the narrow route wins", () => {
  const narrow = (rows, microseconds, warps) => ({ rows, route: "narrow", microseconds, warps });
  const wide = (rows, microseconds) => ({ rows, route: "wide", microseconds });
  const tiles = [narrow(8, 100), narrow(8, 99, 8), narrow(32, 100), narrow(32, 101, 8), narrow(32, 90, 16)];
  const routes = [narrow(64, 10), wide(64, 30), narrow(128, 20), wide(128, 31), narrow(192, 33), wide(192, 32)];
  expect(choose([...tiles, ...routes])).toEqual({ narrowRows: 128, tiles: [{ rows: 32, warps: 16 }] });
  expect(choose([narrow(64, 30), wide(64, 10)]).narrowRows).toBe(48);
});

test("tiles that still win at 2,048 rows keep every size, and the file holds that", async () => {
  const at = (rows, narrow, wide) =>
    Object.entries({ narrow, wide }).map(([route, microseconds]) => ({ rows, route, microseconds }));
  expect(choose([...at(16, 9, 5), ...at(2048, 90, 50)]).narrowRows).toBe(8);
  expect(choose([...at(1024, 40, 50), ...at(2048, 90, 80)]).narrowRows).toBe(1024);
  const hint = choose([...at(1024, 40, 50), ...at(2048, 70, 80)]);
  await saveTuning("A", [{ ...entry(8, 0), ...hint }]);
  expect((await readTuning("A"))[0].narrowRows).toBeGreaterThan(1e6);
});

describe("on the emulator", () => {
  const matrices = [{ type: "Q4_K", height: 24 }];

  async function routes(options, sizes) {
    await using device = await openDevice({ device: "emulator", threads: 1, ...options });
    const checks = sizes.map((rows) => productCheck({ width: 256, rows, matrices }));
    const results = await Array.fromAsync(runChecks(device, checks, { threads: 1 }));
    expect(results.filter(({ passed }) => !passed)).toEqual([]);
    return results.map(({ route }) => route);
  }

  test("the stored table picks the route, and every tile is right, one that doesn't exist too", async () => {
    expect(await routes({}, [40, 41])).toEqual(["Luce narrow", "Luce narrow"]);
    const tiles = [8, 16, 24, 32].map((rows, index) => ({ rows, warps: [8, 16, 7, 16][index] }));
    await saveTuning("GPU kernels on the CPU", [entry(24, 40, tiles)]);
    expect(await routes({}, [3, 16, 20, 32, 40, 41])).toEqual([...Array(5).fill("Luce narrow"), "Luce wide"]);
  });

  test("on a Radeon, tuning times tiles against the BLAS library, and the table moves the route", async () => {
    vi.stubEnv("LUCE_EMULATOR_CARD", "gfx1151");
    onTestFinished(() => vi.unstubAllEnvs());
    await using device = await openDevice({ device: "emulator", threads: 1 });
    const { timings } = await tuneProduct(device, { width: 256, matrices, maxRows: 32 });
    expect(timings.map(({ rows, route }) => `${rows} ${route}`)).toEqual([
      "16 narrow",
      "16 wide",
      "32 narrow",
      "32 wide",
    ]);
    expect(await routes({}, [300])).toEqual(["Luce wide"]);
    await saveTuning("GPU kernels on the CPU", [entry(24, allRows)]);
    expect(await routes({}, [300])).toEqual(["Luce narrow"]);
  });

  test("products can be left to ggml", async () => {
    expect(await routes({ products: "ggml" }, [3, 300])).toEqual(["ggml", "ggml"]);
  });

  test("tuning times each candidate, and passes over a product with one route", async () => {
    await using device = await openDevice({ device: "emulator", threads: 1 });
    const { tuning, timings } = await tuneProduct(device, { width: 256, matrices, maxRows: 8 });
    expect(tuning).toMatchObject({ type: "Q4_K", width: 256, height: 24 });
    expect(timings.map(({ warps }) => warps)).toEqual([undefined, 8, 16]);
    expect(timings.every(({ microseconds }) => microseconds > 0)).toBe(true);
    expect(await tuneProduct(device, { width: 256, matrices: [{ type: "IQ1_S", height: 8 }] })).toBeUndefined();
  });
});
