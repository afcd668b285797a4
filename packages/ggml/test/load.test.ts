import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { Activation, Graph, listDevices, openDevice, project, quantize } from "../src/index.ts";

const folder = mkdtempSync(join(tmpdir(), "luce-load-"));
afterAll(() => rmSync(folder, { recursive: true }));
const path = join(folder, "weights");
const wave = (length) => Float32Array.from({ length }, (_, i) => Math.sin(i));
const matrix = await quantize("Q8_0", wave(256 * 16), 256);
// It is longer than two of the addon's chunks, so each of its buffers is used again.
const words = new Int32Array(17 * 2 ** 20).map((_, i) => i);
writeFileSync(path, Buffer.concat([Buffer.from("abc"), matrix, new Uint8Array(words.buffer)]));

describe.each([...listDevices().map(({ name }) => name), "emulator"])("loading a file on %s", (name) => {
  test("gives what writing the same bytes gives", async () => {
    await using device = await openDevice({ device: name, threads: 1 });
    const spec = { type: "Q8_0", shape: [256, 16], productOnly: true };
    const { tensors } = await device.allocate({ loaded: spec, written: spec });
    await device.load(path, [{ tensor: tensors.loaded, offset: 3 }]);
    await tensors.written.write(matrix);
    const graph = new Graph(device);
    const input = Activation.of(graph.constant(wave(256)));
    const products = [tensors.loaded, tensors.written].map((stored) => project(input, [graph.use(stored)])[0]);
    const [loaded, written] = (await graph.compile(products).run()).map((bytes) => new Float32Array(bytes));
    expect(loaded).toEqual(written);
    expect(loaded[0]).toBeCloseTo(128, -1);
  });

  test("fills a large tensor whole, and names a file that is short or missing", async () => {
    await using device = await openDevice({ device: name, threads: 1 });
    const { tensor } = (await device.allocate({ tensor: { type: "I32", shape: [words.length] } })).tensors;
    const offset = 3 + matrix.length;
    await expect(device.load(path, [{ tensor, offset: offset + 1 }])).rejects.toThrow(`${path}: it is cut off`);
    await expect(device.load(`${path}.no`, [{ tensor, offset }])).rejects.toThrow("No such file");
    await device.load(path, [{ tensor, offset }]);
    expect(Buffer.from(await tensor.read()).equals(new Uint8Array(words.buffer))).toBe(true);
  });
});

test("an abort skips the loads that have not started", async () => {
  await using device = await openDevice({ device: "cpu", threads: 1 });
  const { tensors } = await device.allocate({
    large: { type: "I32", shape: [words.length] },
    small: { type: "I32", shape: [4] },
  });
  await tensors.small.write(new Int32Array(4));
  const [offset, controller] = [3 + matrix.length, new AbortController()];
  const before = [1, 2, 3].map(() => device.load(path, [{ tensor: tensors.large, offset }]));
  const aborted = device.load(path, [{ tensor: tensors.small, offset }], controller.signal);
  controller.abort(new Error("enough"));
  await expect(aborted).rejects.toThrow("enough");
  await Promise.all(before);
  expect([...new Int32Array(await tensors.small.read())]).toEqual([0, 0, 0, 0]);
});
