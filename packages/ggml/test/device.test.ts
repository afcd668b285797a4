import { readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { byteSize, DeviceError, dequantize, Graph, listDevices, openDevice, quantize } from "../src/index.ts";
import { compute, constant, largestDifference, random } from "./support.ts";

describe.each(listDevices().map(({ name }) => name))("%s", (name) => {
  const open = () => openDevice({ device: name, threads: 1 });

  test("views, broadcasts and lookups", async () => {
    await using device = await open();
    const run = (build) =>
      compute(device, (graph) => [build(graph.constant(Float32Array.of(1, 2, 3, 4, 5, 6), [3, 2]), graph)]);
    expect(await run((x) => x.swap(0, 1))).toEqual([1, 4, 2, 5, 3, 6]);
    expect(await run((x) => x.slice(0, 1, 2))).toEqual([2, 3, 5, 6]);
    expect(await run((x) => x.concat(x.sum(), 0))).toEqual([1, 2, 3, 6, 4, 5, 6, 15]);
    expect(await run((x, graph) => x.mul(constant(graph, [1, 0, -1])).scale(2, 1))).toEqual([3, 1, -5, 9, 1, -11]);
    expect(await run((x, graph) => x.getRows(graph.constant(Int32Array.of(1, 1))))).toEqual([4, 5, 6, 4, 5, 6]);
    expect(await run((x) => x.mulMat(x))).toEqual([14, 32, 32, 77]);
  });

  test("copies go through the host and back, in order, and stay inside their tensors", async () => {
    await using device = await open();
    const spec = { type: "F32", shape: [2, 3] };
    await using store = await device.allocate({
      pool: spec,
      spare: { ...spec, onHost: true },
      other: { type: "F16", shape: [2, 3] },
    });
    const { pool, spare, other } = store.tensors;
    const copy = (from, fromIndex, to, toIndex, count = 1) => ({ from, fromIndex, to, toIndex, count });
    await pool.write(Float32Array.of(1, 2, 3, 4, 5, 6));
    await device.copy([copy(pool, 0, spare, 1, 2), copy(pool, 2, pool, 0), copy(spare, 1, pool, 2)]);
    expect([...new Float32Array(await pool.read())]).toEqual([5, 6, 3, 4, 1, 2]);
    await expect(device.copy([copy(pool, 2, spare, 0, 2)])).rejects.toThrow(/index of a copy/);
    await expect(device.copy([copy(pool, 0, pool, 1, 2)])).rejects.toThrow(/overlaps/);
    await expect(device.copy([copy(pool, 0, other, 0)])).rejects.toThrow(/can't be copied/);
    expect(() => new Graph(device).use(spare)).toThrow(/onHost/);
  });

  test("runs keep their order, copy their feeds, and end before a disposal", async () => {
    await using device = await open();
    const store = await device.allocate({ total: { type: "F32", shape: [1] } });
    await store.tensors.total.write(Float32Array.of(0));
    const graph = new Graph(device);
    const [total, digit] = [graph.use(store.tensors.total), graph.input("F32", [1])];
    const next = total.scale(10).add(digit);
    total.assign(next);
    const program = graph.compile([next], { replayed: true });
    const reused = new Float32Array(1);
    const runs = [1, 2, 3].map((value) => program.run(digit.feed(reused.fill(value))));
    await Promise.all([program[Symbol.asyncDispose](), store[Symbol.asyncDispose](), device.close()]);
    expect((await Promise.all(runs)).map(([bytes]) => new Float32Array(bytes)[0])).toEqual([1, 12, 123]);
  });

  test("a program still runs after a larger one has moved the arena", async () => {
    await using device = await open();
    const graph = new Graph(device);
    const x = graph.input("F32", [2]);
    await using small = graph.compile([x.scale(2)], { replayed: true });
    const double = async (...values) => [...new Float32Array((await small.run(x.feed(Float32Array.from(values))))[0])];
    expect(await double(1, 2)).toEqual([2, 4]);
    const before = (await device.memory()).arena;
    await compute(device, (large) => [large.constant(new Float32Array(2 ** 20)).sum()]);
    expect((await device.memory()).arena).toBeGreaterThan(before);
    expect(await double(3, 4)).toEqual([6, 8]);
  });

  test("a profile names each operation", async () => {
    await using device = await open();
    const graph = new Graph(device);
    const x = graph.constant(random.floats(64), [8, 8]);
    await using program = graph.compile([x.mulMat(x).silu()]);
    expect(await program.profile()).toEqual([
      { operation: "mulMat", operands: ["F32 [8, 8]", "F32 [8, 8]"], milliseconds: expect.any(Number) },
      { operation: "silu", operands: ["F32 [8, 8]"], milliseconds: expect.any(Number) },
    ]);
  });

  test("an allocation that can't fit is refused, and the device lives on", async () => {
    await using device = await open();
    const vast = device.allocate({ vast: { type: "F32", shape: [2 ** 24, 2 ** 23] } });
    await expect(vast).rejects.toThrow(/out of memory/);
    expect(await compute(device, (graph) => [constant(graph, [1, 2]).sum()])).toEqual([3]);
  });
});

test("compute leaves the event loop free", async () => {
  await using device = await openDevice({ device: "cpu", threads: 1 });
  const graph = new Graph(device);
  let x = graph.constant(random.floats(512 * 512), [512, 512]);
  for (let round = 0; round < 40; round++) x = x.mulMat(x).rmsNorm(1e-6);
  await using program = graph.compile([x]);
  let [running, turns] = [true, 0];
  const run = program.run().finally(() => {
    running = false;
  });
  for (; running; turns++) await setImmediate();
  await run;
  expect(turns).toBeGreaterThan(100);
});

test("a missing device is refused, naming those present", async () => {
  await expect(openDevice({ device: "abacus" })).rejects.toThrow(DeviceError);
  await expect(openDevice({ device: "abacus" })).rejects.toThrow(/no device "abacus".*CPU/);
});

test.each([
  ["F32", 1024, 0],
  ["F16", 512, 2 ** -11],
  ["BF16", 512, 2 ** -8],
  ["Q8_0", 272, 1 / 240],
  ["Q4_K", 144, 1 / 10],
])("%s keeps 256 values in %i bytes, within its step", async (type, bytes, step) => {
  const values = random.floats(512);
  expect(byteSize(type, [256])).toBe(bytes);
  const restored = dequantize(type, await quantize(type, values, 256));
  expect(largestDifference([...restored], [...values])).toBeLessThanOrEqual(step);
});

test("the README's first example gives what it says", async () => {
  const readme = readFileSync(new URL("../README.md", import.meta.url), "utf8");
  const [, code, said] = /```ts\nimport .*\n([^`]*)console\.log\(.*\/\/ (.*)\n/.exec(readme);
  const example = new (async () => {}).constructor("Graph", "openDevice", `${code}return new Float32Array(result);`);
  expect([...(await example(Graph, openDevice))]).toEqual(JSON.parse(said));
});
