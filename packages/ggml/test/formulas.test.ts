// The CPU kernels and their unfused forms against the formulas, on one whole sequence in double precision.
import { afterAll, describe, expect, test } from "vitest";
import {
  Activation,
  attentionPrepare,
  Batch,
  causalConv,
  gatedDelta,
  openDevice,
  pagedAttention,
  project,
} from "../src/index.ts";
import { compute, constant, dot, largestDifference, randoms, range, rmsNorm, sigmoid, silu, sum } from "./support.ts";

const device = await openDevice({ device: "cpu", threads: 2 });
afterAll(() => device.close());

const tokens = 75;

/** Text, an image of 6 × 11 tokens, then text: time, height and width for each token. */
const imagePositions = range(tokens).map((t) => {
  if (t >= 4 && t < 70) return [4, 4 + Math.floor((t - 4) / 11), 4 + ((t - 4) % 11)];
  return Array(3).fill(t < 4 ? t : t - 55);
});

function rotate(x, positions, { base, dimensions, pairing, sections = [0, 0, 0] }) {
  const out = [...x];
  const byPair = Array(dimensions / 2).fill(positions[0]);
  for (const axis of [1, 2]) for (let pair = axis; pair < 3 * sections[axis]; pair += 3) byPair[pair] = positions[axis];
  for (const pair of range(dimensions / 2)) {
    const [i, j] = pairing === "halves" ? [pair, pair + dimensions / 2] : [2 * pair, 2 * pair + 1];
    const angle = byPair[pair] * base ** ((-2 * pair) / dimensions);
    out[i] = x[i] * Math.cos(angle) - x[j] * Math.sin(angle);
    out[j] = x[i] * Math.sin(angle) + x[j] * Math.cos(angle);
  }
  return out;
}

describe.each(["fitting", "unfused"])("on a batch that is %s", (kind) => {
  /** Feeds the sequence in slices, which pools carry from one to the next. */
  async function inSlices(specs, operation, positions) {
    await using store = await device.allocate(specs);
    const outputs = [];
    let position = 0;
    for (const length of [2, 1, 70, 1, 1]) {
      const own = positions?.slice(position, position + length);
      const ropePositions = own && Int32Array.from(range(3).flatMap((axis) => own.map((axes) => axes[axis])));
      const segments = [
        { position, length, ropePositions, pages: [4, 0, 2, 5, 1], readSlot: position ? 1 : undefined, writeSlot: 1 },
      ];
      const output = await compute(device, (graph) => {
        const batch = Batch[kind](graph, segments, 16);
        const pools = Object.fromEntries(Object.entries(store.tensors).map(([name, pool]) => [name, graph.use(pool)]));
        const rows = (all) => constant(graph, all.slice(position, position + length));
        return [operation(batch, pools, rows, (all) => constant(graph, all)), batch.feed(segments)];
      });
      outputs.push(output);
      position += length;
    }
    return outputs.flat();
  }

  test.each([
    ["halves", 8, true],
    ["adjacent", 20, false],
    ["halves", 16, true, [3, 3, 2]],
    ["halves", 16, true, [3, 3, 2], imagePositions],
    ["adjacent", 20, false, [7, 1, 2], imagePositions],
    ["halves", 8, false, [11, 11, 10], imagePositions],
    ["halves", 8, false, undefined, imagePositions],
  ])("attention %#, with RoPE on %s", async (pairing, dimensions, normed, sections, positions) => {
    const [size, rope] = [20, { base: 100, dimensions, pairing, sections }];
    const [q, k, v] = [6, 2, 2].map((heads) => randoms(tokens, heads, size));
    const weights = randoms(2, size);
    const [queries, keys] = [q, k].map((all, which) =>
      all.map((heads, t) =>
        heads.map((x) => rotate(normed ? rmsNorm(x, weights[which]) : x, positions?.[t] ?? [t, t, t], rope)),
      ),
    );
    const wanted = queries.map((heads, position) =>
      heads.map((query, head) => {
        const kv = Math.floor(head / 3);
        const scores = range(position + 1).map((at) => Math.exp(dot(query, keys[at][kv]) / Math.sqrt(size)));
        return range(size).map((d) => sum(scores.map((score, at) => score * v[at][kv][d])) / sum(scores));
      }),
    );
    const pool = { type: "F32", shape: [size, 2, 96] };
    const got = await inSlices(
      { keys: pool, values: pool },
      (batch, pools, rows, whole) => {
        const norm = normed ? { q: whole(weights[0]), k: whole(weights[1]), epsilon: 1e-6 } : undefined;
        const rotated = attentionPrepare(batch, pools, { q: rows(q), k: rows(k), v: rows(v), norm, rope });
        return pagedAttention(batch, pools, rotated);
      },
      positions,
    );
    expect(largestDifference(got, wanted)).toBeLessThan(1e-5);
  });

  test("causal convolution", async () => {
    const [x, weight] = [randoms(tokens, 12), randoms(12, 4)];
    const wanted = range(tokens).map((t) =>
      weight.map((taps, channel) => silu(sum(taps.map((tap, i) => tap * (x[t - 3 + i]?.[channel] ?? 0))))),
    );
    const got = await inSlices({ pool: { type: "F32", shape: [12, 3, 2] } }, (batch, { pool }, rows, whole) =>
      causalConv(batch, pool, rows(x), whole(weight)),
    );
    expect(largestDifference(got, wanted)).toBeLessThan(1e-5);
  });

  test("the gated delta rule", async () => {
    const [size, heads, keyHeads] = [40, 6, 2];
    const qkv = randoms(tokens, 2 * keyHeads + heads, size);
    const [alpha, beta] = randoms(2, tokens, heads);
    const [a, dt] = [randoms(heads).map((x) => -0.3 * Math.abs(x)), randoms(heads)];
    const unit = (x) => x.map((value) => value / Math.sqrt(dot(x, x) + 1e-6));
    const states = range(heads).map(() => range(size).map(() => Array(size).fill(0)));
    const wanted = qkv.map((row, t) =>
      states.map((state, head) => {
        const [q, k] = [unit(row[head % keyHeads]), unit(row[keyHeads + (head % keyHeads)])];
        const decay = Math.exp(a[head] * Math.log1p(Math.exp(alpha[t][head] + dt[head])));
        return row[2 * keyHeads + head].map((v, column) => {
          const faded = state[column].map((value) => value * decay);
          const update = sigmoid(beta[t][head]) * (v - dot(faded, k));
          state[column] = faded.map((value, i) => value + k[i] * update);
          return dot(state[column], q) / Math.sqrt(size);
        });
      }),
    );
    const specs = { pool: { type: "F32", shape: [size, size, heads, 2] } };
    const joined = qkv.map((row) => row.flat());
    const got = await inSlices(specs, (batch, { pool }, rows, whole) =>
      gatedDelta(batch, pool, { qkv: rows(joined), alpha: rows(alpha), beta: rows(beta), a: whole(a), dt: whole(dt) }),
    );
    expect(largestDifference(got, wanted)).toBeLessThan(1e-5);
  });
});

describe("a projection with a residual", () => {
  const [x, gate] = randoms(2, 3, 16);
  const [weight, headWeight, matrix, residual] = [randoms(16), randoms(8), randoms(5, 16), randoms(3, 5)];
  const times = (row, gates, activate) => row.map((value, index) => value * activate(gates[index]));
  const normHeads = (row) => [...rmsNorm(row.slice(0, 8), headWeight), ...rmsNorm(row.slice(8), headWeight)];

  test.each([
    ["of", (t) => [t(x)], (row) => row],
    ["norm", (t) => [t(x), t(weight), 1e-6], (row) => rmsNorm(row, weight)],
    ["swiglu", (t) => [t(gate), t(x)], (row, gates) => times(row, gates, silu)],
    ["sigmoidGate", (t) => [t(x).heads(8), t(gate).heads(8)], (row, gates) => times(row, gates, sigmoid)],
    [
      "gatedNorm",
      (t) => [t(x).heads(8), t(gate).heads(8), t(headWeight), 1e-6],
      (row, gates) => times(normHeads(row), gates, silu),
    ],
  ])("from Activation.%s", async (mode, operands, formula) => {
    const wanted = x.map((row, r) => matrix.map((line, m) => dot(line, formula(row, gate[r])) + residual[r][m]));
    const got = await compute(device, (graph) => {
      const tensor = (values) => constant(graph, values);
      return project(Activation[mode](...operands(tensor)), [tensor(matrix)], { residual: tensor(residual) });
    });
    expect(largestDifference(got, wanted)).toBeLessThan(1e-5);
  });
});
