import type { Batch } from "../batch.ts";
import { ensure, ensureInteger } from "../errors.ts";
import type { Segment } from "../segments.ts";
import { Tensor } from "../tensor.ts";
import { aligned, concatAll, ensureDense, ensureKernels } from "./support.ts";

/** Each is [headSize, kvHeads, pages · pageSize], in F16 or Q8_0, or on the CPU in F32. */
export interface KvPools {
  readonly keys: Tensor;
  readonly values: Tensor;
}

export interface AttentionInputs {
  /** [headSize, heads, rows] */
  readonly q: Tensor;
  /** [headSize, kvHeads, rows] */
  readonly k: Tensor;
  readonly v: Tensor;
  /** RMS norm of each head of q and k, before RoPE. */
  readonly norm?: { readonly q: Tensor; readonly k: Tensor; readonly epsilon: number } | undefined;
  /** The first `dimensions` of a head turn, in pairs (i, i + dimensions / 2) or (2i, 2i + 1). */
  readonly rope: { readonly base: number; readonly dimensions: number; readonly pairing: "halves" | "adjacent" };
}

function checkPools(batch: Batch, { keys, values }: KvPools, q: Tensor): void {
  const [headSize, kvHeads, cells] = keys.shape;
  ensure(["F32", "F16", "Q8_0"].includes(keys.type), () => `a KV pool is F32, F16 or Q8_0, not ${keys.type}`);
  for (const pool of [keys, values])
    ensureDense("a KV pool", pool.expect("a KV pool", keys.type, [headSize, kvHeads, cells]));
  q.expect("q", "F32", [headSize, q.shape[1], batch.size.rows]);
  ensure(q.shape[1] % kvHeads === 0, () => `${q.shape[1]} heads can't share ${kvHeads} KV heads`);
  batch.limit("pages", Math.floor(cells / batch.size.pageSize));
  if (!batch.spelling)
    ensureKernels(batch, { attention: { headSize, group: q.shape[1] / kvHeads, kvType: keys.type } });
}

function positionsOf(segment: Segment, from: number): number[] {
  return Array.from({ length: segment.position + segment.length - from }, (_, index) => from + index);
}

function cellsOf(segment: Segment, from: number, pageSize: number): number[] {
  return positionsOf(segment, from).map((p) => segment.pages[Math.floor(p / pageSize)]! * pageSize + (p % pageSize));
}

function byCell(tensor: Tensor): Tensor {
  return tensor.reshape(tensor.shape[0] * tensor.shape[1], tensor.shape[2]);
}

/** Norms and turns q and k, writes k and v to their pages, and gives q. */
export function attentionPrepare(batch: Batch, pools: KvPools, { q, k, v, norm, rope }: AttentionInputs): Tensor {
  const { graph, spelling, size } = batch;
  const [headSize, kvHeads] = pools.keys.shape;
  checkPools(batch, pools, q);
  for (const x of [k, v]) x.expect("k and v", "F32", [headSize, kvHeads, size.rows]);
  for (const weight of norm ? [norm.q, norm.k] : []) weight.expect("the norm of q or k", "F32", [headSize]);
  ensureInteger("half of the RoPE dimensions", rope.dimensions / 2, 1, headSize / 2);
  ensure(rope.base > 0, () => `the RoPE base is ${rope.base}; it must be positive`);
  const adjacent = Number(rope.pairing === "adjacent");

  if (!spelling) {
    return new Tensor(graph, "F32", q.shape, {
      op: "attentionPrepare",
      sources: [batch.table, pools.keys, pools.values, q, k, v, norm?.q, norm?.k],
      params: [batch.rows.index, rope.dimensions, rope.base, norm?.epsilon ?? 0, adjacent],
      effect: true,
    });
  }
  const perRow = (of: (segment: Segment) => number[]): Tensor =>
    graph.constant(Int32Array.from(spelling.flatMap(({ segment }) => of(segment))));
  const positions = perRow((segment) => positionsOf(segment, segment.position));
  const cells = perRow((segment) => cellsOf(segment, segment.position, size.pageSize));
  const turn = (x: Tensor, weight: Tensor | undefined): Tensor => {
    const normed = weight ? x.rmsNorm(norm!.epsilon).mul(weight) : x.dense();
    return normed.derive("rope", x.shape, [positions], [rope.dimensions, rope.base, adjacent]);
  };
  byCell(pools.keys).setRows(cells, byCell(turn(k, norm?.k)));
  byCell(pools.values).setRows(cells, byCell(v));
  return turn(q, norm?.q);
}

/** Causal attention of each row over its own sequence's pages. q and the result are [headSize, heads, rows]. */
export function pagedAttention(batch: Batch, pools: KvPools, q: Tensor): Tensor {
  const { graph, spelling, size } = batch;
  const [headSize, heads] = q.shape;
  checkPools(batch, pools, q);

  if (!spelling) {
    const spans = batch.spans + size.segments;
    // For each span and head: a weighted sum of values, the largest score, the sum of weights, and padding.
    const scratch = graph.device.kernels && graph.scratch(4 * spans * heads * (headSize + 4));
    return new Tensor(graph, "F32", q.shape, {
      op: "pagedAttention",
      sources: [batch.table, pools.keys, pools.values, aligned(q), scratch],
      params: [batch.rows.index, spans],
    });
  }
  const parts = spelling.map(({ segment, row }) => {
    const cells = graph.constant(Int32Array.from(cellsOf(segment, 0, size.pageSize)));
    const gather = (pool: Tensor): Tensor => byCell(pool).getRows(cells).heads(headSize).swap(1, 2);
    const scores = gather(pools.keys)
      .dense()
      .mulMat(q.slice(2, row, segment.length).swap(1, 2));
    const weights = scores.derive("maskFuture", scores.shape, [], [segment.position]).softmax(headSize ** -0.5);
    return gather(pools.values).swap(0, 1).dense().mulMat(weights).swap(1, 2).dense();
  });
  return concatAll(parts, 2);
}
