import type { Batch } from "../batch.ts";
import { ensure, ensureInteger } from "../errors.ts";
import { type Segment, writeRopePositions } from "../segments.ts";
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
  /** The first `dimensions` of a head are rotated, in pairs (i, i + dimensions / 2) or (2i, 2i + 1). */
  readonly rope: {
    readonly base: number;
    readonly dimensions: number;
    readonly pairing: "halves" | "adjacent";
    /**
     * Interleaved mRoPE's counts of pairs for time, height and width. Pair i reads axis i mod 3 while i is below three
     * times that axis's count, and time otherwise. Absent: every pair reads time.
     */
    readonly sections?: readonly [number, number, number] | undefined;
  };
}

/** `chains` in the GPU library: an exact decode row has this many partial results. */
const exactChains = 16;

/** What a row sees, if not all keys up to its own. Either needs a batch without prompts, and on a GPU neither is exact. */
export interface Visibility {
  /** Only the keys fewer than this many positions back. */
  readonly window?: number | undefined;
  /** A decode row and its drafts all see each other. */
  readonly bidirectional?: boolean | undefined;
}

function checkPools(batch: Batch, { keys, values }: KvPools, q: Tensor): void {
  const [headSize, kvHeads, cells] = keys.shape;
  ensure(["F32", "F16", "Q8_0"].includes(keys.type), () => `a KV pool is F32, F16 or Q8_0, not ${keys.type}`);
  for (const pool of [keys, values])
    ensureDense("a KV pool", pool.expect("a KV pool", keys.type, [headSize, kvHeads, cells]));
  q.expect("q", "F32", [headSize, q.shape[1], batch.size.rows]);
  ensure(q.shape[1] % kvHeads === 0, () => `${q.shape[1]} heads can't share ${kvHeads} KV heads`);
  batch.limit("pages", Math.floor(cells / batch.size.pageSize));
  if (!batch.unfusedSegments)
    ensureKernels(batch, { attention: { headSize, group: q.shape[1] / kvHeads, kvType: keys.type } });
}

/** Where the tokens from KV index `from` to the segment's end lie in the pools. */
function cellsOf({ position, length, pages }: Segment, from: number, pageSize: number): number[] {
  const indices = Array.from({ length: position + length - from }, (_, index) => from + index);
  return indices.map((index) => pages[Math.floor(index / pageSize)]! * pageSize + (index % pageSize));
}

/**
 * Rotations add up, so mRoPE is one stock RoPE for each axis, in which a huge divisor of the frequency holds the other
 * axes' pairs still. Unlike ggml's own mRoPE, this takes either pairing.
 */
function unfusedRope(batch: Batch, segments: readonly Segment[], rope: AttentionInputs["rope"], x: Tensor): Tensor {
  const { graph, size } = batch;
  const sections = segments.some(({ ropePositions }) => ropePositions) ? rope.sections : undefined;
  const params = [rope.dimensions, rope.base, Number(rope.pairing === "adjacent")];
  const rotate = (input: Tensor, axis: number, ...divisors: Tensor[]): Tensor => {
    const positions = graph.constant(writeRopePositions(segments, axis, new Int32Array(size.rows)));
    return input.derive("rope", x.shape, [positions, ...divisors], params);
  };
  if (!sections) return rotate(x, 0);
  const axes = Array.from({ length: rope.dimensions / 2 }, (_, i) => (i < 3 * sections[i % 3]! ? i % 3 : 0));
  const divisorsFor = (axis: number): Tensor =>
    graph.constant(Float32Array.from(axes, (of) => (of === axis ? 1 : 1e30)));
  return [0, 1, 2].reduce((input, axis) => rotate(input, axis, divisorsFor(axis)), x);
}

function byCell(tensor: Tensor): Tensor {
  return tensor.reshape(tensor.shape[0] * tensor.shape[1], tensor.shape[2]);
}

/** Applies the norm and RoPE to q and k, writes k and v to their pages, and gives q. */
export function attentionPrepare(batch: Batch, pools: KvPools, { q, k, v, norm, rope }: AttentionInputs): Tensor {
  const { graph, unfusedSegments, size } = batch;
  const [headSize, kvHeads] = pools.keys.shape;
  checkPools(batch, pools, q);
  for (const x of [k, v]) x.expect("k and v", "F32", [headSize, kvHeads, size.rows]);
  for (const weight of norm ? [norm.q, norm.k] : []) weight.expect("the norm of q or k", "F32", [headSize]);
  ensureInteger("half of the RoPE dimensions", rope.dimensions / 2, 1, headSize / 2);
  ensure(rope.base > 0, () => `the RoPE base is ${rope.base}; it must be positive`);
  const adjacent = Number(rope.pairing === "adjacent");
  const sections = rope.sections ?? [0, 0, 0];
  for (const axis of [0, 1, 2]) ensureInteger("a RoPE section", sections[axis]!, 0, 2 ** 16);

  if (!unfusedSegments) {
    return new Tensor(graph, "F32", q.shape, {
      op: "attentionPrepare",
      sources: [batch.table, pools.keys, pools.values, q, k, v, norm?.q, norm?.k],
      params: [batch.rows.index, rope.dimensions, rope.base, norm?.epsilon ?? 0, adjacent, sections[1], sections[2]],
      effect: true,
    });
  }
  const segments = unfusedSegments.map(({ segment }) => segment);
  const cells = graph.constant(Int32Array.from(segments.flatMap((s) => cellsOf(s, s.position, size.pageSize))));
  const rotated = (x: Tensor, weight: Tensor | undefined): Tensor =>
    unfusedRope(batch, segments, rope, weight ? x.rmsNorm(norm!.epsilon).mul(weight) : x.dense());
  byCell(pools.keys).setRows(cells, byCell(rotated(k, norm?.k)));
  byCell(pools.values).setRows(cells, byCell(v));
  return rotated(q, norm?.q);
}

/** `scores` is [keys, rows, heads], for the segment's keys from `firstKey` on. */
function masked(
  scores: Tensor,
  { position }: Segment,
  firstKey: number,
  { window, bidirectional }: Visibility,
): Tensor {
  const [keys, rows] = scores.shape;
  const causal = bidirectional ? scores : scores.derive("maskFuture", scores.shape, [], [position - firstKey]);
  if (!window) return causal;
  const mask = new Float32Array(keys * rows);
  for (let row = 0; row < rows; row++)
    mask.fill(-1e30, row * keys, row * keys + Math.max(0, position + row - window + 1 - firstKey));
  return causal.add(scores.graph.constant(mask, [keys, rows]));
}

/** Attention of each row over its own sequence's pages. q and the result are [headSize, heads, rows]. */
export function pagedAttention(batch: Batch, pools: KvPools, q: Tensor, visibility: Visibility = {}): Tensor {
  const { window, bidirectional = false } = visibility;
  if (window !== undefined) ensureInteger("an attention window", window, 1, 2 ** 24);
  ensure(
    batch.size.prompts === 0 || !(window || bidirectional),
    () => "attention with a window, or in both directions, needs a batch without prompts",
  );
  const { graph, unfusedSegments, size } = batch;
  const [headSize, heads] = q.shape;
  checkPools(batch, pools, q);

  if (!unfusedSegments) {
    const { kernels } = graph.device;
    const exact = graph.device.exact && !(kernels && (window || bidirectional));
    const spans = exact ? exactChains * size.segments : batch.spans + size.segments;
    // For each span and head: a weighted sum of values, the largest score, the sum of weights, and padding.
    const scratch = kernels && graph.scratch(4 * spans * heads * (headSize + 4));
    // Prompts with too few rows to fill the card have their contexts cut into parts, each for 128 queries.
    const parts =
      kernels && kernels.family !== "generic" && size.prompts > 0 && !exact ? 3 * kernels.multiprocessors : 0;
    const partScratch = parts ? graph.scratch(4 * parts * 128 * (headSize + 8)) : undefined;
    return new Tensor(graph, "F32", q.shape, {
      op: "pagedAttention",
      sources: [batch.table, pools.keys, pools.values, aligned(q), scratch, partScratch],
      params: [
        batch.rows.index,
        spans,
        Number(size.checksDrafts ?? false),
        window ?? 0,
        Number(bidirectional),
        parts,
        Number(exact),
      ],
    });
  }
  const parts = unfusedSegments.map(({ segment, row }) => {
    const firstKey = window ? Math.max(0, segment.position - window + 1) : 0;
    const cells = graph.constant(Int32Array.from(cellsOf(segment, firstKey, size.pageSize)));
    const gather = (pool: Tensor): Tensor => byCell(pool).getRows(cells).heads(headSize).swap(1, 2);
    const scores = gather(pools.keys)
      .dense()
      .mulMat(q.slice(2, row, segment.length).swap(1, 2));
    const weights = masked(scores, segment, firstKey, visibility).softmax(headSize ** -0.5);
    return gather(pools.values).swap(0, 1).dense().mulMat(weights).swap(1, 2).dense();
  });
  return concatAll(parts, 2);
}
