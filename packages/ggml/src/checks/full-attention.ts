import { Graph } from "../graph.ts";
import {
  type FullAttentionShape,
  fullAttention,
  fullAttentionSpecs,
  fusesFullAttention,
  storeFullKv,
} from "../ops/full-attention.ts";
import { compareRows } from "./compare.ts";
import type { Check, Outcome, Rig } from "./run.ts";

export interface FullAttentionCase extends FullAttentionShape {
  readonly queries: number;
}

/** Operands and weights are rounded to F16, as they are by the tensor cores of most back ends. */
const bound = 2e-5;

/** The definition, in double precision. */
function reference({ headSize, heads, keys }: FullAttentionCase, [q, k, v]: Float32Array[]): Float32Array {
  const out = new Float32Array(q!.length);
  const weights = new Float64Array(keys);
  for (let at = 0; at < out.length; at += headSize) {
    const startOf = (key: number): number => key * heads * headSize + (at % (heads * headSize));
    let total = 0;
    for (let key = 0; key < keys; key++) {
      let score = 0;
      for (let i = 0, start = startOf(key); i < headSize; i++) score += q![at + i]! * k![start + i]!;
      weights[key] = Math.exp(score / Math.sqrt(headSize));
      total += weights[key]!;
    }
    for (let key = 0; key < keys; key++)
      for (let i = 0, start = startOf(key); i < headSize; i++) out[at + i]! += (weights[key]! / total) * v![start + i]!;
  }
  return out;
}

async function compare({ device, random }: Rig, test: FullAttentionCase): Promise<Outcome> {
  const { headSize, heads, keys, queries } = test;
  const operands = [queries, keys, keys].map((rows) => random.floats(headSize * heads * rows, -2.5, 2.5));
  await using store = await device.allocate(fullAttentionSpecs(device, test));
  const graph = new Graph(device);
  const [q, k, v] = operands.map((all) => graph.constant(all, [headSize, heads, all.length / headSize / heads]));
  const cut = Math.ceil(keys / 3);
  for (let first = 0; first < keys; first += cut) {
    const count = Math.min(cut, keys - first);
    storeFullKv(store.tensors, first, k!.slice(2, first, count), v!.slice(2, first, count));
  }
  await using program = graph.compile([fullAttention(q!, store.tensors, 8 * keys * queries)]);
  const got = new Float32Array((await program.run())[0]!);
  const route = fusesFullAttention(device, headSize) ? "Luce" : "ggml";
  return { ...compareRows("head", got, reference(test, operands), headSize), route, bound };
}

export function fullAttentionCheck(test: FullAttentionCase): Check {
  const shape = `${test.heads}×${test.headSize}, ${test.queries} queries, ${test.keys} keys`;
  return { operation: "fullAttention", shape, run: (rig) => compare(rig, test) };
}
