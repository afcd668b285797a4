import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { randomMatrix } from "../src/checks/matrix.ts";
import { Random } from "../src/checks/random.ts";
import { runChecks, smallChecks } from "../src/checks.ts";
import { Activation, Graph, listDevices, mixtureOfExperts, openDevice } from "../src/index.ts";
import { expertTileRows } from "../src/tuning/table.ts";

const gpus = listDevices().flatMap(({ name, backend }) => (["cuda", "hip"].includes(backend) ? name : []));
gpus.push("emulator");
const gate = { type: "Q4_K", shape: [2048, 512, 2] };

beforeEach(() => vi.stubEnv("LUCE_KERNELS", "generic"));
afterEach(() => vi.unstubAllEnvs());

describe.each(gpus)("the generic kernels on %s", { timeout: 600_000 }, (name) => {
  test.each(["pagedAttention", "gatedDelta", "project", "mixtureOfExperts"])("%s", async (operation) => {
    await using device = await openDevice({ device: name, threads: 1 });
    const results = await Array.fromAsync(
      runChecks(device, smallChecks(device), { filter: new RegExp(`^${operation} `), threads: 1 }),
    );
    expect(results.filter(({ route }) => route.startsWith("Luce")).length).toBeGreaterThan(5);
    expect(results.filter(({ passed }) => !passed)).toEqual([]);
  });

  test("give the same bits with gfx906's tile for experts as without", async () => {
    await using device = await openDevice({ device: name, threads: 1, products: "f16" });
    Object.assign(device.kernels, { capability: 906 });
    const random = new Random("tile");
    const spec = { ...gate, productOnly: true };
    const { tensors } = await device.allocate({ gate: spec, up: spec, down: { ...spec, shape: [512, 2048, 2] } });
    for (const tensor of Object.values(tensors)) {
      await tensor.write(
        (await randomMatrix({ type: "Q4_K", height: 2 * tensor.shape[1] }, tensor.shape[0], random)).bytes,
      );
    }
    const [x, router] = [random.floats(2048 * 130), random.floats(2048 * 2)];
    const run = async (setting) => {
      vi.stubEnv("LUCE_GFX906_EXPERT_TILE", setting);
      const graph = new Graph(device);
      const experts = Object.fromEntries(Object.entries(tensors).map(([role, stored]) => [role, graph.use(stored)]));
      const mixture = { router: graph.constant(router, [2048, 2]), picks: 1, experts };
      const result = mixtureOfExperts(Activation.of(graph.constant(x, [2048, 130])), mixture);
      await using program = graph.compile([result]);
      return { tile: result.node.sources[0].node.params[3], bytes: Buffer.from((await program.run())[0]) };
    };
    const [off, on] = [await run("0"), await run("1")];
    expect([off.tile, on.tile, on.bytes.equals(off.bytes)]).toEqual([64, 48, true]);
  });
});

test("gfx906's tile is for that card, type and shape alone", () => {
  vi.stubEnv("LUCE_GFX906_EXPERT_TILE", "1");
  const others = [
    [1151, gate],
    [906, { ...gate, type: "Q8_0" }],
    [906, { ...gate, shape: [2048, 768, 2] }],
  ];
  expect([[906, gate], ...others].map((given) => expertTileRows(...given))).toEqual([48, 64, 64, 64]);
});
