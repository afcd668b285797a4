import { describe, expect, test, vi } from "vitest";
import { randomMatrix } from "../src/checks/matrix.ts";
import { Random } from "../src/checks/random.ts";
import {
  Activation,
  dequantize,
  feedForward,
  Graph,
  listDevices,
  openDevice,
  project,
  StreamedWeights,
} from "../src/index.ts";
import { packableTypes } from "../src/packing.ts";

const gpus = [
  ...listDevices().flatMap(({ name, backend }) => (["cuda", "hip"].includes(backend) ? name : [])),
  "emulator",
];
const width = 256;

/** Gives each matrix's product with `x`, and the operations that computed them. */
async function multiply(device, matrices, x) {
  const specs = matrices.map(({ type, height }, index) => [index, { type, shape: [width, height], productOnly: true }]);
  await using store = await device.allocate(Object.fromEntries(specs));
  for (const [index, { bytes }] of matrices.entries()) await store.tensors[index].write(bytes);
  const graph = new Graph(device);
  const operands = matrices.map((_, index) => graph.use(store.tensors[index]));
  const results = project(Activation.of(graph.constant(x, [width, x.length / width])), operands);
  const operations = graph.nodes.map(({ node }) => node.op).filter((op) => /halve|product|mulMat/.test(op));
  await using program = graph.compile(results);
  return { operations, values: (await program.run()).map((bytes) => new Float32Array(bytes)) };
}

/** Row i has a 1 in column i, and rows past the width are zero. */
function identity(rows) {
  return new Float32Array(width * rows).map((_, at) => Number(at % width === Math.floor(at / width)));
}

/** How far a product with `identity` is from ggml's dequantisation, as a share of the largest weight. */
function largestError({ type, height, bytes }, got) {
  const weights = dequantize(type, bytes);
  const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const errors = got
    .subarray(0, width * height)
    .map((x, at) => x - weights[(at % height) * width + Math.floor(at / height)]);
  return largest(errors) / largest(weights);
}

describe.each(gpus)("on %s", (name) => {
  test.each(packableTypes)("every weight of %s is ggml's, but for F16's rounding", async (type) => {
    await using device = await openDevice({ device: name, threads: 1 });
    const matrix = await randomMatrix({ type, height: 16 }, width, new Random(type));
    const { values } = await multiply(device, [matrix], identity(257));
    expect(largestError(matrix, values[0])).toBeLessThan(2e-3);
  });

  const streamable = packableTypes.filter((type) => type !== "F32");
  const layers = streamable.flatMap((type, at) =>
    at % 3 ? [] : [[type, streamable[at + 1], streamable[at + 2] ?? "F16"]],
  );
  test.each(layers)("a streamed layer of %s, %s and %s gives the bits of a resident one", async (...types) => {
    await using device = await openDevice({ device: name, threads: 1 });
    const random = new Random("streamed");
    const byMatrix = (make) => Object.fromEntries(["gate", "up", "down"].map((key, at) => [key, make(key, types[at])]));
    const specs = byMatrix((_, type) => ({ type, shape: [width, width], productOnly: true }));
    await using resident = await device.allocate(specs);
    await using streamed = await StreamedWeights.allocate(device, new Map([[0, specs]]), { cpuShare: 0 });
    for (const [key, { type }] of Object.entries(specs)) {
      const { bytes } = await randomMatrix({ type, height: width }, width, random);
      for (const tensors of [resident.tensors, streamed.matricesOf(0)]) await tensors[key].write(bytes);
    }
    const graph = new Graph(device);
    const residual = graph.constant(random.floats(2 * width), [width, 2]);
    const weights = byMatrix((key) => graph.use(resident.tensors[key]));
    await using program = graph.compile([
      feedForward(Activation.of(residual), weights, { residual }),
      streamed.feedForward(0, Activation.of(residual), { residual }),
    ]);
    const [wanted, got] = (await program.run()).map((bytes) => new Float32Array(bytes));
    expect(wanted.every(Number.isFinite)).toBe(true);
    expect(got).toEqual(wanted);
  });

  test.each([
    ["ampere", "luce", 3, ["halve", "product"]],
    ["generic", "luce", 3, ["halve", "product"]],
    ["generic", "luce", 9, ["halve", "product"]],
    ["ampere", "luce", 257, ["halve", "product"]],
    ...(name === "emulator" ? [["ampere", "fp8", 257, ["halve", "product", "product"]]] : []),
  ])(
    "F32 gates keep their precision with %s kernels, %s products and %i rows",
    async (family, products, rows, nodes) => {
      vi.stubEnv("LUCE_KERNELS", family);
      await using device = await openDevice({ device: name, threads: 1, products });
      vi.unstubAllEnvs();
      const random = new Random("gates");
      const matrices = [];
      for (const type of ["F32", "Q4_K", "F32"]) matrices.push(await randomMatrix({ type, height: 16 }, width, random));
      const { operations, values } = await multiply(device, matrices, identity(rows));
      expect(operations).toEqual(nodes);
      // Weights in F16 would be off by 3e-4.
      for (const index of [0, 2]) expect(largestError(matrices[index], values[index])).toBeLessThan(1e-6);
    },
  );
});
