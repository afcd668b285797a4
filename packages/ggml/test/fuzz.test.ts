// An abort in ggml would show as a DeviceError, or would end this process.
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import {
  Batch,
  causalConv,
  dequantize,
  Graph,
  GraphError,
  openDevice,
  pagedAttention,
  quantize,
} from "../src/index.ts";

const device = await openDevice({ device: "cpu", threads: 1 });
afterAll(() => device.close());

const mostly = (usual, odd) => fc.oneof({ arbitrary: usual, weight: 12 }, odd);
const odd = fc.constantFrom(-1, 0, 0.5, Number.NaN, Number.POSITIVE_INFINITY, 2 ** 31, 2 ** 53);
const number = mostly(fc.integer({ min: 0, max: 4 }), odd);
const size = mostly(fc.constantFrom(1, 2, 4, 32), odd);
const shape = fc.array(size, { maxLength: 5 });
const type = mostly(fc.constantFrom("F32", "F16", "BF16", "I32", "Q8_0"), fc.constantFrom("Q4_K", "I8", "Q9"));

/** Runs a property in which a GraphError is a fine outcome, and checks that both outcomes came up. */
async function expectRunsOrRefuses(arbitrary, action, numRuns) {
  let ran = 0;
  const refuse = (error) => {
    if (!(error instanceof GraphError)) throw error;
  };
  const property = fc.asyncProperty(arbitrary, (value) => action(value).then(() => void ran++, refuse));
  // After a failure the device may be lost, so there is nothing to shrink on.
  await fc.assert(property, {
    seed: 1,
    endOnFailure: true,
    numRuns: Number(process.env.LUCE_FUZZ_SCALE ?? 1) * numRuns,
  });
  expect(ran).toBeGreaterThan(numRuns / 50);
}

const UNARY = ["dense", "silu", "sigmoid", "softplus", "step", "log", "sum", "cumulativeSum"];
const OPERATIONS = [
  ...UNARY.map((name) => (x) => x[name]()),
  ...["add", "sub", "mul", "mulMat"].map((name) => (x, y) => x[name](y)),
  ...["slice", "heads", "reshape", "swap", "scale", "fill", "rmsNorm", "softmax"].map(
    (name) => (x, _y, numbers) => x[name](...numbers),
  ),
  (x, y, [axis]) => x.concat(y, axis),
  (x, _y, _numbers, to) => x.cast(to),
  // Only the indices that are fed can be checked on the host.
  (x, _y, numbers) => x.getRows(x.graph.constant(Int32Array.from(numbers))),
  (x, y) => x.assign(y) ?? x,
  (x, y) => x.setRows(x.graph.constant(new Int32Array(y.shape[1])), y) ?? x,
];

test("any chain of operations runs, or is refused before ggml sees it", () => {
  const step = fc.tuple(fc.nat(OPERATIONS.length - 1), fc.nat(), fc.nat(), fc.tuple(number, number, number), type);
  const small = fc.array(fc.constantFrom(1, 2, 32), { minLength: 1, maxLength: 3 });
  const spec = fc.record({ type: fc.constantFrom("F32", "F32", "F32", "F16", "I32", "Q8_0"), shape: small });
  const chains = fc.tuple(spec, spec, fc.array(step, { minLength: 1, maxLength: 8 }));
  return expectRunsOrRefuses(
    chains,
    async ([a, b, steps]) => {
      await using store = await device.allocate({ a, b });
      const graph = new Graph(device);
      const tensors = [graph.use(store.tensors.a), graph.use(store.tensors.b)];
      for (const [operation, x, y, numbers, to] of steps) {
        try {
          tensors.push(OPERATIONS[operation](tensors.at(-1 - (x % 2)), tensors[y % tensors.length], numbers, to));
        } catch (error) {
          if (!(error instanceof GraphError)) throw error;
        }
      }
      await using program = graph.compile([tensors.at(-1)]);
      await program.run();
    },
    3000,
  );
});

test("any store and copy is made, or refused", () => {
  const spec = fc.record({ type, shape: shape.filter((sizes) => sizes.every((one) => one !== 2 ** 31)) });
  const copy = fc.record({ fromIndex: number, toIndex: number, count: number });
  return expectRunsOrRefuses(
    fc.tuple(spec, copy),
    async ([one, ranges]) => {
      await using store = await device.allocate({ from: one, to: one });
      await device.copy([{ ...store.tensors, ...ranges }]);
    },
    2000,
  );
});

test("any values are converted, or refused", () =>
  expectRunsOrRefuses(
    fc.tuple(type, size, fc.constantFrom(0, 3, 32, 256), fc.float()),
    async ([to, columns, count, value]) =>
      dequantize(to, await quantize(to, new Float32Array(count).fill(value), columns)),
    1000,
  ));

test("any segments run, or are refused", async () => {
  const pool = { type: "F32", shape: [8, 2, 16] };
  await using store = await device.allocate({ keys: pool, values: pool, history: { type: "F32", shape: [8, 3, 4] } });
  const graph = new Graph(device);
  const [keys, values, history] = Object.values(store.tensors).map((tensor) => graph.use(tensor));
  const ones = (...sizes) => graph.constant(new Float32Array(sizes.reduce((a, b) => a * b)).fill(1), sizes);
  const batch = new Batch(graph, { rows: 6, segments: 3, prompts: 2, pages: 6, pageSize: 4 });
  await using program = graph.compile([
    pagedAttention(batch, { keys, values }, ones(8, 2, 6)),
    causalConv(batch, history, ones(8, 6), ones(4, 8)),
  ]);
  const slot = fc.option(number, { nil: undefined, freq: 2 });
  const snapshots = fc.option(fc.array(fc.record({ offset: number, slot: number }), { maxLength: 2 }), {
    nil: undefined,
    freq: 2,
  });
  const pages = fc.array(number, { maxLength: 3 });
  const segment = fc.record({ length: number, position: number, pages, readSlot: slot, writeSlot: slot, snapshots });
  await expectRunsOrRefuses(
    fc.array(segment, { maxLength: 3 }),
    async (segments) => program.run(batch.feed(segments)),
    3000,
  );
});
