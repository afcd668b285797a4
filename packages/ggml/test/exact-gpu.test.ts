// The GPU's exact routes, on the emulator. Each must be right, and give a row the same bits in any company.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { randomMatrix } from "../src/checks/matrix.ts";
import { Random } from "../src/checks/random.ts";
import { runChecks, smallChecks } from "../src/checks.ts";
import {
  Activation,
  Batch,
  causalConv,
  deltaJournalWidth,
  feedForward,
  gatedDelta,
  mixtureOfExperts,
  openDevice,
  pagedAttention,
  project,
  quantize,
} from "../src/index.ts";
import { compute, random, range } from "./support.ts";

async function open(card, options = {}) {
  vi.stubEnv("LUCE_EMULATOR_CARD", card);
  onTestFinished(() => vi.unstubAllEnvs());
  const device = await openDevice({ device: "emulator", threads: 1, exact: true, ...options });
  onTestFinished(() => device.close());
  return device;
}

/** Each spec is [type, width, height, experts]. */
async function storeMatrices(device, specs) {
  const stored = {};
  for (const [name, [type, width, height, experts]] of Object.entries(specs)) {
    const shape = experts ? [width, height, experts] : [width, height];
    stored[name] = (await device.allocate({ own: { type, shape, productOnly: true } })).tensors.own;
    const { bytes } = await randomMatrix({ type, height: height * (experts ?? 1) }, width, new Random(name));
    await stored[name].write(bytes);
  }
  return (graph) => Object.fromEntries(Object.entries(stored).map(([name, tensor]) => [name, graph.use(tensor)]));
}

/** The last row's result must be the same as the last of each number of rows. */
async function expectSameLastRow(device, width, counts, build) {
  const [all, weight] = [random.floats(width * Math.max(...counts)), random.floats(width, 0.5, 1.5)];
  const results = [];
  for (const rows of counts) {
    const values = await compute(device, (graph) => {
      const x = graph.constant(all.slice(-width * rows), [width, rows]);
      return [build(graph, Activation.norm(x, graph.constant(weight), 1e-6), x)];
    });
    results.push(values.slice(-values.length / rows));
  }
  expect(results[0].every((value) => Number.isFinite(value) && value !== 0)).toBe(true);
  for (const result of results) expect(result).toEqual(results[0]);
}

/** Runs steps of one sequence's rows. `build` takes a batch, and a function that gives the step's rows of an array. */
async function runSteps(device, steps, build) {
  const results = [];
  for (const segment of steps) {
    const values = await compute(device, (graph) => {
      const batch = Batch.fitting(graph, [segment], 64);
      const rowsOf = (all, shape) => {
        const width = shape.reduce((a, b) => a * b);
        const first = width * (segment.position - steps[0].position);
        return graph.constant(all.slice(first, first + width * segment.length), [...shape, segment.length]);
      };
      return [build(batch, rowsOf), batch.feed([segment])];
    });
    results.push(...values);
  }
  return results;
}

describe.each(["geforce", "hopper"])("on %s, an exact", { timeout: 120_000 }, (card) => {
  test("operation is right", async () => {
    const device = await open(card);
    const filter =
      /^pagedAttention 6\/1×256 F16, .*1@700|^gatedDelta .*rows 5 3\(2 accepted\) 70|^project (Q4_K|IQ2_XS|F32) 40×(1|9|257)×|^mixtureOfExperts .*rows (3 then 1 then 4|2,)/;
    const results = await Array.fromAsync(runChecks(device, smallChecks(device), { filter, threads: 1 }));
    expect(new Set(results.map(({ operation }) => operation)).size).toBe(4);
    expect(results.filter(({ passed }) => !passed)).toEqual([]);
  });

  test("product has the same bits at any width, also beside F32 gates", async () => {
    const device = await open(card);
    const use = await storeMatrices(device, { a: ["Q4_K", 1024, 136], b: ["Q8_0", 1024, 24], c: ["F32", 1024, 8] });
    await expectSameLastRow(device, 1024, [1, 9, 33, 140], (graph, input) =>
      project(input, Object.values(use(graph))).reduce((all, part) => all.concat(part, 0)),
    );
  });

  // Few rows are rounded with a warp for each step, unless they have over 32 steps.
  test.each(["norm", "sigmoidGate", "gatedNorm"].flatMap((kind) => [768, 8448].map((width) => [kind, width])))(
    "product of a %s of %i columns is right, and has the same bits at any width",
    async (kind, width) => {
      const device = await open(card);
      const use = await storeMatrices(device, { matrix: ["Q8_0", width, 8] });
      const [x, gate, weight] = [9 * width, 9 * width, width].map((count) => random.floats(count, -3, 3));
      const lastRow = async (rows, prepare) => {
        const values = await compute(device, (graph) => {
          const shape = kind === "norm" ? [width, rows] : [128, width / 128, rows];
          const [own, gates] = [x, gate].map((all) => graph.constant(all.slice(-width * rows), shape));
          const weights = graph.constant(weight.slice(0, shape[0]));
          const operands = { norm: [weights, 1e-6], sigmoidGate: [gates], gatedNorm: [gates, weights, 1e-6] };
          return project(prepare(Activation[kind](own, ...operands[kind])), [use(graph).matrix]);
        });
        return values.slice(-8);
      };
      const alone = await lastRow(1, (input) => input);
      expect(await lastRow(9, (input) => input)).toEqual(alone);
      const unfused = await lastRow(1, (input) => Activation.of(input.compute()));
      const errors = unfused.map((value, at) => Math.abs(value - alone[at]));
      expect(Math.max(...errors)).toBeLessThan(2e-3 * Math.max(...unfused.map(Math.abs)));
    },
  );

  test.each([
    ["Q4_K", "Q4_K", "Q6_K"],
    ["IQ4_XS", "Q5_K", "F16"],
  ])("feed-forward layer in %s, %s and %s has the same bits at any width", async (gate, up, down) => {
    const device = await open(card);
    const use = await storeMatrices(device, { gate: [gate, 256, 512], up: [up, 256, 512], down: [down, 512, 256] });
    await expectSameLastRow(device, 256, [1, 20, 70], (graph, input, residual) =>
      feedForward(input, use(graph), { residual }),
    );
  });

  test.each([
    ["tiles", "Q4_K"],
    ["grouped products", "Q5_K"],
  ])("mixture by %s has the same bits at any width", async (_, up) => {
    const device = await open(card);
    const stack = (type) => [type, 256, 256, 8];
    const use = await storeMatrices(device, { gate: stack("Q4_K"), up: stack(up), down: stack("Q6_K") });
    const router = random.floats(256 * 8);
    await expectSameLastRow(device, 256, [1, 12, 130], (graph, input, residual) =>
      mixtureOfExperts(
        input,
        { router: graph.constant(router, [256, 8]), picks: 2, experts: use(graph) },
        { residual },
      ),
    );
  });

  // The rows lie on both sides of the end of a link. In the second case, that is where the first chain goes on.
  test.each([126, 1022])("attention at position %i is the same for prompts, decodes and drafts", async (position) => {
    const device = await open(card);
    const pages = range(17).reverse();
    const spec = { type: "F16", shape: [64, 1, 64 * pages.length] };
    const { keys, values } = (await device.allocate({ keys: spec, values: spec })).tensors;
    for (const pool of [keys, values])
      await pool.write(await quantize("F16", random.floats(pool.bytes / 2, -4, 4), 64));
    const q = random.floats(64 * 2 * 4, -4, 4);
    const attend = (on) => (batch, rowsOf) =>
      pagedAttention(batch, { keys: batch.graph.use(on.keys), values: batch.graph.use(on.values) }, rowsOf(q, [64, 2]));
    const run = (steps) => runSteps(device, steps, attend({ keys, values }));
    const asPrompt = await run([{ position, length: 4, pages }]);
    expect(await run(range(4).map((row) => ({ position: position + row, length: 1, pages })))).toEqual(asPrompt);
    expect(await run([{ position, length: 4, pages, draftRow: 0 }])).toEqual(asPrompt);

    await using cpu = await openDevice({ device: "cpu", threads: 1 });
    const onCpu = (await cpu.allocate({ keys: spec, values: spec })).tensors;
    await onCpu.keys.write(new Uint8Array(await keys.read()));
    await onCpu.values.write(new Uint8Array(await values.read()));
    const wanted = await runSteps(cpu, [{ position, length: 4, pages }], attend(onCpu));
    expect(Math.max(...wanted.map((value, at) => Math.abs(value - asPrompt[at])))).toBeLessThan(0.05);
  });

  test("DeltaNet is the same for prompts, decodes and replayed drafts", async () => {
    const device = await open(card);
    const { tensors } = await device.allocate({
      conv: { type: "F32", shape: [384, 3, 1] },
      state: { type: "F32", shape: [128, 128, 1, 1] },
      convJournal: { type: "F32", shape: [384, 8] },
      journal: { type: "F32", shape: [deltaJournalWidth(384, 1), 8] },
    });
    const [x, gates, taps] = [384 * 24, 24, 4 * 384].map((count) => random.floats(count));
    const build = (batch, rowsOf) => {
      const { graph } = batch;
      const use = (name) => graph.use(tensors[name]);
      const qkv = causalConv(batch, use("conv"), rowsOf(x, [384]), graph.constant(taps, [4, 384]), use("convJournal"));
      const [a, dt] = [-0.1, 0.3].map((value) => graph.constant(Float32Array.of(value)));
      const [alpha, beta] = [rowsOf(gates, [1]), rowsOf(gates, [1])];
      return gatedDelta(batch, use("state"), { qkv, alpha, beta, a, dt, journal: use("journal") });
    };
    const from = (position, length, more) => ({ position, length, pages: [0], readSlot: 0, writeSlot: 0, ...more });
    const whole = await runSteps(device, [from(0, 24, { readSlot: undefined })], build);
    const steps = [
      from(0, 1, { readSlot: undefined }),
      from(1, 17),
      from(18, 4, { draftRow: 0 }),
      from(22, 1, { replay: { first: 0, count: 3 } }),
      from(23, 1),
    ];
    expect(await runSteps(device, steps, build)).toEqual(whole);
  });
});

test.each([
  ["gfx1151", {}, "only NVIDIA's"],
  ["geforce", { products: "ggml" }, 'products "ggml" has no exact routes'],
  ["hopper", { products: "fp8" }, 'products "fp8" has no exact routes'],
])("%s with %j is refused", (card, options, message) => expect(open(card, options)).rejects.toThrow(message));
