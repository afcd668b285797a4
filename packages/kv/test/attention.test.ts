import { Batch, Graph, listDevices, openDevice } from "@luce/ggml";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Pools } from "../src/attention.ts";
import { KvLedger } from "../src/index.ts";

const layers = [
  { kind: "delta", headSize: 128, keyHeads: 1, valueHeads: 1 },
  { kind: "attention", headSize: 64, kvHeads: 1, type: "F16" },
];
const size = { pages: 12, pageSize: 4, slots: 2 };
const rope = { base: 1e4, dimensions: 64, pairing: "halves" };
const width = 384;

const wave = (count, phase) => Float32Array.from({ length: count }, (_, i) => Math.sin(phase + i * i));

/** Runs both layers on `runs` of { id, position, length }, and gives the rows of each. */
async function step(device, pools, ledger, runs) {
  expect(ledger.reserve(runs.map(({ id, position, length }) => ({ id, tokens: position + length })))).toBe(true);
  const segments = runs.map(({ id, position, length }) => {
    const slot = ledger.slotOf(id);
    return { position, length, pages: ledger.pagesOf(id), readSlot: position ? slot : undefined, writeSlot: slot };
  });
  const rows = runs.flatMap(({ id, position, length }) =>
    Array.from({ length }, (_, index) => [...wave(width, 100 * id + position + index)]),
  );
  const graph = new Graph(device);
  const batch = Batch.fitting(graph, segments, size.pageSize);
  const x = graph.constant(Float32Array.from(rows.flat()), [width, rows.length]);
  const [a, dt] = [-0.1, 0].map((value) => graph.constant(Float32Array.of(value)));
  const convWeight = graph.constant(wave(4 * width, 0), [4, width]);
  const recurred = pools.recur(batch, 0, {
    qkv: x,
    alpha: x.slice(0, 0, 1),
    beta: x.slice(0, 1, 1),
    a,
    dt,
    convWeight,
  });
  const [q, k, v] = [0, 1, 2].map((head) => x.heads(64).slice(1, head, 1));
  await using program = graph.compile([recurred.concat(pools.attend(batch, 1, { q, k, v, rope }), 0)]);
  const values = [...new Float32Array((await program.run(batch.feed(segments)))[0])];
  return runs.map(({ length }) => values.splice(0, length * 192));
}

describe.each(listDevices().map(({ name }) => name))("on %s", (name) => {
  test("sequences that share steps and used pools give what they give alone", async () => {
    await using device = await openDevice({ device: name, threads: 1 });
    await using pools = await Pools.allocate(device, layers, size);
    const ledger = new KvLedger(size);
    const slices = fc.array(fc.integer({ min: 1, max: 6 }), { minLength: 1, maxLength: 4 });

    const property = fc.asyncProperty(fc.tuple(slices, slices), async (lengths) => {
      const sequences = lengths.map((left, id) => ({ id, left: [...left], position: 0, output: [] }));
      for (let live = sequences; live.length; live = live.filter(({ left }) => left.length)) {
        const runs = live.map(({ id, position, left }) => ({ id, position, length: left.shift() }));
        for (const [index, output] of (await step(device, pools, ledger, runs)).entries()) {
          live[index].output.push(...output);
          live[index].position += runs[index].length;
        }
      }
      for (const { id } of sequences) ledger.release(id);
      for (const { id, position, output } of sequences) {
        await using fresh = await Pools.allocate(device, layers, size);
        const [alone] = await step(device, fresh, new KvLedger(size), [{ id, position: 0, length: position }]);
        const differences = alone.map((value, index) => Math.abs(value - output[index]));
        expect(Math.max(...differences)).toBeLessThan(name === "CPU" ? 1e-5 : 3e-3);
        // The first token attends to itself alone, and so gives its own v.
        expect(output[128 + 5]).toBeCloseTo(wave(width, 100 * id)[128 + 5], 2);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 20 });
  });
});

test("costs are those of a token's keys and values, and of a slot's history and state", () => {
  expect(Pools.costs(layers)).toEqual({
    token: 2 * 64 * 2,
    slot: 4 * (3 * width + 128 * 128),
    journalRow: 4 * (2 * 384 + 4),
  });
  expect(Pools.costs([{ ...layers[1], type: "Q8_0" }])).toEqual({ token: 2 * 2 * 34, slot: 0, journalRow: 0 });
});

test("a layer of the wrong kind, another page size and disposed pools are refused", async () => {
  await using device = await openDevice({ device: "cpu", threads: 1 });
  const pools = await Pools.allocate(device, layers, size);
  const attend = (layer, pageSize) => () => {
    const graph = new Graph(device);
    const x = graph.input("F32", [64]);
    pools.attend(Batch.fitting(graph, [{ position: 0, length: 1 }], pageSize), layer, { q: x, k: x, v: x, rope });
  };
  expect(attend(0, 4)).toThrow("layer 0 has no keys");
  expect(attend(1, 8)).toThrow("pages of 8 tokens, the pools of 4");
  await pools[Symbol.asyncDispose]();
  expect(attend(1, 4)).toThrow("is disposed");
});
