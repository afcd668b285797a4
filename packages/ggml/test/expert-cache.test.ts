import { expect, test } from "vitest";
import { compareRows } from "../src/checks/compare.ts";
import { randomMatrix } from "../src/checks/matrix.ts";
import { Random } from "../src/checks/random.ts";
import { Activation, ExpertCache, Graph, listDevices, mixtureOfExperts, openDevice } from "../src/index.ts";

const gpus = listDevices().flatMap(({ name, backend }) => (backend === "cuda" ? name : []));
gpus.push("emulator");
const [width, experts, rows] = [256, 4, 16];
const stack = { type: "Q4_K", shape: [width, width, experts] };

test.each(gpus)("on %s the cache follows use, ignores chance, and results stay the same", async (name) => {
  await using device = await openDevice({ device: name, threads: 1 });
  await using cache = await ExpertCache.allocate(device, [{ gate: stack, up: stack, down: stack }], 2);
  const random = new Random("cache");
  for (const tensor of Object.values(cache.stacksOf(0))) {
    await tensor.write((await randomMatrix({ type: "Q4_K", height: width * experts }, width, random)).bytes);
  }
  await cache.fill();

  // A row picks the expert whose column is large.
  const graph = new Graph(device);
  const input = graph.input("F32", [width, rows]);
  const router = graph.constant(
    new Float32Array(width * experts).map((_, at) => Number(at % (width + 1) === 0)),
    [width, experts],
  );
  await using program = graph.compile([
    mixtureOfExperts(Activation.of(input), { router, picks: 1, experts: cache.use(graph, 0) }),
  ]);
  const noise = random.floats(width * rows);
  const run = async (expertOf) => {
    const before = cache.totals.hits;
    const x = noise.map((value, at) => (at % width === expertOf(Math.floor(at / width)) ? 2 : value));
    const values = new Float32Array((await program.run(input.feed(x)))[0]);
    await cache.adapt();
    return { values, hits: cache.totals.hits - before };
  };

  expect((await run((row) => [0, 1, 2, 2, 3][row % 5])).hits).toBe(7);
  expect((await run((row) => row % 2)).hits).toBe(rows);
  const runs = [];
  for (let turn = 0; turn < 4; turn++) runs.push(await run(() => 3));
  expect([runs[0].hits, runs[3].hits]).toEqual([0, rows]);
  expect(compareRows("row", runs[3].values, runs[0].values, width).error).toBeLessThan(5e-3);
  expect(cache.totals.picks).toBe(6 * rows);
});

test("a CPU has no use for an expert cache", async () => {
  await using device = await openDevice({ device: "cpu" });
  const layers = [{ gate: stack, up: stack, down: stack }];
  await expect(ExpertCache.allocate(device, layers, 2)).rejects.toThrow("CPU can't cache experts of Q4_K");
});
