import { afterAll, describe, expect, test } from "vitest";
import {
  Activation,
  Batch,
  causalConv,
  Graph,
  GraphError,
  gatedDelta,
  openDevice,
  pagedAttention,
  project,
  quantize,
  Sampler,
} from "../src/index.ts";

const device = await openDevice({ device: "cpu", threads: 1 });
afterAll(() => device.close());

async function expectRefusal(action, message) {
  const error = await Promise.try(action).then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(GraphError);
  expect(error.message).toMatch(message);
}

describe("a wrong shape throws", () => {
  const graph = new Graph(device);
  const x = (...shape) => graph.input("F32", shape);
  const batch = new Batch(graph, { rows: 4, segments: 3, prompts: 1, pages: 4, pageSize: 4 });
  const pools = { keys: x(8, 2, 16), values: x(8, 2, 16) };
  const delta = { alpha: x(2, 4), beta: x(2, 4), a: x(2), dt: x(2) };

  test.each([
    [/must be F32 \[4, 3, 1, 1\], not F32 \[5, 3\]/, () => x(4, 2).mulMat(x(5, 3))],
    [/can't be repeated/, () => x(4, 2).add(x(3))],
    [/can't be reshaped/, () => x(4, 2).reshape(3, 3)],
    [/length of a slice/, () => x(4, 2).slice(0, 2, 3)],
    [/does not split into heads/, () => x(10, 2).heads(4)],
    [/a size in a shape is 0/, () => x(0)],
    [/another graph/, () => x(4).add(new Graph(device).input("F32", [4]))],
    [/takes a Float32Array of 4/, () => x(4).feed(new Float32Array(3))],
    [/a matrix of project/, () => project(Activation.of(x(8, 2)), [x(4, 4)])],
    [/the residual/, () => project(Activation.of(x(8, 2)), [x(8, 4)], { residual: x(8, 2) })],
    [/3 heads can't share 2/, () => pagedAttention(batch, pools, x(8, 3, 4))],
    [/q must be/, () => pagedAttention(batch, pools, x(8, 2, 5))],
    [/the conv weight/, () => causalConv(batch, x(8, 3, 2), x(8, 4), x(3, 8))],
    [/does not hold q, k and 2 value heads/, () => gatedDelta(batch, x(8, 8, 2, 2), { ...delta, qkv: x(24, 4) })],
    [/temperature is -1/, () => new Sampler(x(8, 1)).feed([{ temperature: -1 }])],
    [/multiple of 256 values, not 100/, () => device.allocate({ w: { type: "Q4_K", shape: [100, 2] } })],
    [/no type Q9/, () => quantize("Q9", new Float32Array(32), 32)],
    [/was not fed/, () => graph.compile([x(4).silu()]).run()],
  ])("%s", (message, action) => expectRefusal(action, message));

  test("an index outside its matrix", async () => {
    const own = new Graph(device);
    const rows = own.constant(new Float32Array(4), [2, 2]).getRows(own.constant(Int32Array.of(2)));
    await expectRefusal(() => own.compile([rows]).run(), /index 2 is outside the 2 rows/);
  });
});

describe("a segment that would leave its pool or race is refused", () => {
  const graph = new Graph(device);
  const x = (...shape) => graph.input("F32", shape);
  const batch = new Batch(graph, { rows: 4, segments: 3, prompts: 1, pages: 4, pageSize: 4 });
  pagedAttention(batch, { keys: x(8, 2, 16), values: x(8, 2, 16) }, x(8, 2, 4));
  causalConv(batch, x(8, 3, 2), x(8, 4), x(4, 8));

  test.each([
    [/a page is 4/, [{ pages: [4] }]],
    [/a page is -1/, [{ pages: [-1] }]],
    [/needs 2 pages, but has 1/, [{ position: 4 }]],
    [/needs 3 RoPE positions, but has 1/, [{ ropePositions: Int32Array.of(0) }]],
    [/a slot is 2/, [{ readSlot: 2 }]],
    [/written twice/, [{ writeSlot: 0 }, { writeSlot: 0 }]],
    [/read while another segment writes/, [{ readSlot: 0 }, { writeSlot: 0 }]],
    [/snapshot's offset/, [{ length: 2, snapshots: [{ offset: 2, slot: 0 }] }]],
    [/don't fit/, [{ length: 4 }, {}]],
  ])("%s", (message, changes) => {
    const segments = changes.map((change) => ({ length: 1, position: 0, pages: [0], ...change }));
    return expectRefusal(() => batch.feed(segments), message);
  });
});

describe("a disposed handle throws", () => {
  async function setUp() {
    const own = await openDevice({ device: "cpu", threads: 1 });
    const store = await own.allocate({ w: { type: "F32", shape: [4] } });
    const graph = new Graph(own);
    const output = graph.use(store.tensors.w).silu();
    return { own, store, graph, output, program: graph.compile([output]) };
  }

  test("a store", async () => {
    const { own, store, program } = await setUp();
    await using _ = own;
    const { w } = store.tensors;
    await store[Symbol.asyncDispose]();
    await store[Symbol.asyncDispose]();
    for (const use of [() => w.read(), () => w.write(new Float32Array(4)), () => new Graph(own).use(w)])
      await expectRefusal(use, /tensor w is disposed/);
    await expectRefusal(() => program.run(), /tensor w is disposed/);
  });

  test("a program", async () => {
    const { own, program } = await setUp();
    await using _ = own;
    await program[Symbol.asyncDispose]();
    await expectRefusal(() => program.run(), /program is disposed/);
  });

  test("a device", async () => {
    const { own, store, graph, output, program } = await setUp();
    await own.close();
    for (const use of [() => program.run(), () => store.tensors.w.read(), () => graph.compile([output])])
      await expectRefusal(use, /device CPU is closed/);
    await expectRefusal(() => own.memory(), /device CPU is closed/);
  });
});

test("a matrix laid out for products is read by nothing else", async () => {
  await using store = await device.allocate({ w: { type: "Q8_0", shape: [32, 8], productOnly: true } });
  const graph = new Graph(device);
  await expectRefusal(() => store.tensors.w.read(), /productOnly/);
  await expectRefusal(() => graph.use(store.tensors.w).getRows(graph.input("I32", [1])), /productOnly/);
  await expectRefusal(() => store.tensors.w.write(new Uint8Array(3)), /has 272 bytes, not 3/);
});
