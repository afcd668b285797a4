import { expect, onTestFinished, test, vi } from "vitest";
import { randomMatrix } from "../src/checks/matrix.ts";
import { Random } from "../src/checks/random.ts";
import { Activation, Graph, keepRounded, openDevice, project, roundedBytes } from "../src/index.ts";
import { dequantize, quantize } from "../src/types.ts";

const [width, height] = [1280, 136];
const random = new Random("tiled");
const rowsOfInput = random.floats(width * 70);

async function openWith(card, type) {
  vi.stubEnv("LUCE_EMULATOR_CARD", card);
  onTestFinished(() => vi.unstubAllEnvs());
  const device = await openDevice({ device: "emulator", threads: 1 });
  onTestFinished(() => device.close());
  const { matrix } = (await device.allocate({ matrix: { type, shape: [width, height], productOnly: true } })).tensors;
  await matrix.write((await randomMatrix({ type, height }, width, new Random(type))).bytes);
  return { device, matrix };
}

/** The results of `rows`, in a program for `capacity` rows. */
async function multiply({ device, matrix }, capacity, rows) {
  const graph = new Graph(device);
  const [input, extent] = [graph.input("F32", [width, capacity]), graph.extent(capacity)];
  await using program = graph.compile(project(Activation.of(input), [graph.use(matrix)], { extent }));
  const count = rows.length / width;
  const padded = new Float32Array(width * capacity);
  padded.set(rows);
  return new Float32Array((await program.run(input.feed(padded), extent.feed(count)))[0], 0, height * count);
}

test("a rotated product gives a row the same bits in any batch, by each of its kernels", async () => {
  const [geforce, hopper] = [await openWith("geforce", "Q5_K"), await openWith("hopper", "Q5_K")];
  const last = rowsOfInput.subarray(-width);
  const alone = await multiply(geforce, 32, last);
  expect(alone.every((value) => Number.isFinite(value) && value !== 0)).toBe(true);
  for (const [card, capacity] of [
    [geforce, 70],
    [geforce, 1100],
    [hopper, 600],
  ])
    expect((await multiply(card, capacity, rowsOfInput)).subarray(-height)).toEqual(alone);
  await using _copy = await keepRounded(hopper.device, [hopper.matrix]);
  expect(await multiply(hopper, 129, last)).toEqual(alone);
});

test.each([
  ["geforce", 70],
  ["geforce", 1100],
  ["hopper", 600],
])(
  "on %s, in a program for %i rows, massive inputs cost the rest of their row no precision",
  async (card, capacity) => {
    const opened = await openWith(card, "Q4_0");
    // As in trained models, the massive columns feed only a few outputs.
    const massive = [7, 300, 1279];
    const feeds = (at) => !massive.includes(at % width) || Math.floor(at / width) % 50 === 0;
    const bytes = await quantize(
      "Q4_0",
      random.floats(width * height).map((value, at) => (feeds(at) ? value : 0)),
      width,
    );
    await opened.matrix.write(bytes);
    const weights = dequantize("Q4_0", bytes);
    const columnsOfRows = [[7], [], [300, 1279], [1279], [7, 300], [], [], [], [], [300]];
    const rows = rowsOfInput.slice(0, columnsOfRows.length * width);
    for (const [row, columns] of columnsOfRows.entries())
      for (const [rank, column] of columns.entries()) rows[row * width + column] = [-3e5, 2e3][rank];

    const results = await multiply(opened, capacity, rows);
    for (const [at, result] of results.entries()) {
      const [x, w] = [rows.subarray(Math.floor(at / height) * width), weights.subarray((at % height) * width)];
      const exact = w.subarray(0, width).reduce((sum, weight, column) => sum + weight * x[column], 0);
      // An ordinary result is about 12, and rounding to bytes moves it by about 0.15.
      expect(Math.abs(result - exact)).toBeLessThan(0.8 + 2e-3 * Math.abs(exact));
    }
    const alone = await multiply(opened, capacity, rows.subarray(2 * width, 3 * width));
    expect(alone).toEqual(results.subarray(2 * height, 3 * height));
  },
);

test("only matrices that are rotated get a rounded copy", async () => {
  const bytesOf = ({ device, matrix }) => roundedBytes(device, [matrix]);
  expect(bytesOf(await openWith("geforce", "Q4_K"))).toBe((width + 2) * height);
  expect(bytesOf(await openWith("geforce", "Q8_0"))).toBe(0);
  expect(bytesOf(await openWith("geforce", "F16"))).toBe(0);
});

test.each([
  ["geforce", "Q4_K"],
  ["geforce", "Q8_0"],
  ["hopper", "Q4_K"],
])("on %s, a row with NaN spoils only its own results by %s", async (card, type) => {
  const rows = rowsOfInput.slice(0, 3 * width);
  rows[width + 301] = Number.NaN;
  const results = await multiply(await openWith(card, type), 64, rows);
  const finite = [0, 1, 2].map(
    (row) => results.subarray(row * height, (row + 1) * height).filter(Number.isFinite).length,
  );
  expect(finite).toEqual([height, 0, height]);
});
