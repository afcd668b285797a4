import { afterAll, expect, test } from "vitest";
import { Activation, dequantize, LogitEditor, LogitEdits, openDevice, project, quantize } from "../src/index.ts";
import { compute, dot, random, range } from "./support.ts";

const [one, two] = await Promise.all([1, 2].map((threads) => openDevice({ device: "cpu", threads, exact: true })));
afterAll(() => Promise.all([one.close(), two.close()]));

const [WIDTH, HEIGHT, ROWS] = [768, 32, 71];

test.each(["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q5_1", "IQ4_NL", "IQ4_XS", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"])(
  "an exact product by %s weights is right, and gives a row the same bits among any others",
  async (type) => {
    const bytes = await quantize(type, random.floats(WIDTH * HEIGHT), WIDTH);
    const x = random.floats(WIDTH * ROWS);
    const inGroupsOf = async (size, device) => {
      await using store = await device.allocate({ matrix: { type, shape: [WIDTH, HEIGHT], productOnly: true } });
      await store.tensors.matrix.write(bytes);
      const results = [];
      for (let first = 0; first < ROWS; first += size) {
        const rows = x.slice(WIDTH * first, WIDTH * (first + size));
        const input = (graph) => Activation.of(graph.constant(rows, [WIDTH, rows.length / WIDTH]));
        results.push(...(await compute(device, (graph) => project(input(graph), [graph.use(store.tensors.matrix)]))));
      }
      return results;
    };
    const alone = await inGroupsOf(1, one);
    for (const size of [2, 7, 33]) expect(await inGroupsOf(size, one)).toEqual(alone);
    expect(await inGroupsOf(ROWS, two)).toEqual(alone);

    const weights = dequantize(type, bytes);
    const rowOf = (all, row) => [...all.subarray(WIDTH * row, WIDTH * (row + 1))];
    const wanted = alone.map((_, at) => dot(rowOf(weights, at % HEIGHT), rowOf(x, Math.floor(at / HEIGHT))));
    const errors = alone.map((value, at) => value - wanted[at]);
    expect(Math.sqrt(dot(errors, errors) / dot(wanted, wanted))).toBeLessThan(0.02);
  },
);

test.each([
  ["a few", 8],
  ["the most", 32_768],
])("beside %s edits, a token's penalty has the same bits whether the host or the kernel counts it", async (_, seen) => {
  const logits = random.floats(seen + 8);
  for (const token of [0, 1, 2, 3, 4, 5, seen, seen + 1]) {
    const [presence, frequency] = [0.1 * (1 + (token % 7)), 0.01 * (3 + (token % 5))];
    const edits = new LogitEdits({ repetition: 1.1, presence, frequency }, new Map([[1, 0.3]]), range(seen));
    edits.count(2);
    const edited = async (row) => {
      const all = await compute(one, (graph) => {
        const editor = new LogitEditor(graph.constant(logits).scale(1), graph.constant(Float32Array.of(token)));
        return [editor.logits, editor.feed([row])];
      });
      return all[token];
    };
    expect(await edited({ edits, countsLast: true })).toBe(await edited({ edits: edits.after([token]) }));
  }
});
