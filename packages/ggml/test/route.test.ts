import { expect, test } from "vitest";
import { Activation, Graph, openDevice, productRoute, project } from "../src/index.ts";
import { routeTaken } from "../src/ops/route.ts";

const matrix = (type, ...shape) => ({ type, shape });
const emulator = (options) => openDevice({ device: "emulator", threads: 1, ...options });

test.each([
  [matrix("Q4_K", 512, 24), 256, "Luce narrow"],
  [matrix("Q4_K", 512, 24), 257, "Luce wide"],
  [matrix("Q4_K", 512, 128), 24, "Luce narrow"],
  [matrix("Q4_K", 512, 128), 25, "Luce int8 rotated"],
  [matrix("Q8_0", 512, 128), 25, "Luce int8 blocks"],
  [matrix("Q8_0", 512, 128), 4096, "Luce int8 blocks"],
  [matrix("F16", 512, 128), 4096, "Luce wide"],
  [matrix("Q6_K", 512, 256, 8), 257, "Luce int8 rotated"],
  [matrix("Q8_0", 576, 24), 257, "Luce wide"],
  [matrix("Q6_K", 512, 256, 8), 1, "Luce grouped"],
  [matrix("F32", 512, 48), 1, "Luce narrow"],
  [matrix("F32", 512, 136), 300, "ggml", "Luce packs F32 weights of up to 128 rows only"],
  [
    matrix("IQ1_M", 512, 256, 8),
    1,
    "Luce grouped",
    "Luce has no kernel for IQ1_M weights, so each step widens the experts that it uses",
  ],
  [matrix("Q8_0", 576, 24), 1, "ggml", "its width, 576, is not a multiple of 256"],
  [matrix("Q4_K", 512, 33), 300, "ggml", "its height, 33, is not a multiple of 8"],
  [matrix("IQ1_S", 512, 24), 1, "ggml", "Luce has no kernel for IQ1_S weights"],
  [
    { ...matrix("Q6_K", 512, 24), productOnly: false },
    1,
    "ggml",
    "other operations read it too, so it can't be packed",
  ],
  [matrix("Q6_K", 512, 128, 8), 1, "ggml", "its height, 128, is not a multiple of 256"],
  [matrix("Q6_K", 512, 256, 600), 1, "ggml", "there are 600 experts, and Luce's kernels take 512"],
])("on a GPU, %j by %i rows takes %s", async (weights, rows, name, slowerBecause = undefined) => {
  await using device = await emulator();
  expect(productRoute(device, weights, rows)).toEqual({ name, slowerBecause });
});

test("a GPU without Luce's products says why, and a CPU has nothing to say", async () => {
  const weights = matrix("Q8_0", 512, 24);
  await using off = await emulator({ products: "ggml" });
  await using stock = await emulator({ kernels: false });
  await using cpu = await openDevice({ device: "cpu", threads: 1 });
  expect([off, stock, cpu].map((device) => productRoute(device, weights, 1))).toEqual([
    { name: "ggml", slowerBecause: "Luce's products are turned off" },
    { name: "ggml", slowerBecause: `Luce's kernels don't run on ${stock.info.name}` },
    { name: "ggml" },
  ]);
});

test.each([
  { device: "cpu" },
  { device: "emulator" },
  { device: "emulator", products: "f16" },
  { device: "emulator", products: "fp8" },
  { device: "emulator", products: "ggml" },
])("project builds the route that the query names, with %j", async (options) => {
  await using device = await openDevice({ threads: 1, ...options });
  for (const spec of ["Q4_K", "Q8_0", "F16", "F32", "IQ1_S"].flatMap((type) =>
    [24, 128].map((height) => matrix(type, 256, height)),
  )) {
    await using store = await device.allocate({ weights: { ...spec, productOnly: true } });
    for (const rows of [1, 2, 31, 32, 256, 257]) {
      const graph = new Graph(device);
      const [result] = project(Activation.of(graph.input("F32", [256, rows])), [graph.use(store.tensors.weights)]);
      expect(routeTaken(result, rows), `${spec.type} by ${rows}`).toBe(productRoute(device, spec, rows).name);
    }
  }
});
