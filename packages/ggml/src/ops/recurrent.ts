import type { Batch } from "../batch.ts";
import { ensure } from "../errors.ts";
import { pieceRows, stretchesOf } from "../segments.ts";
import { Tensor } from "../tensor.ts";
import { aligned, concatAll, ensureDense, ensureKernels } from "./support.ts";

/**
 * The stock spelling of a recurrence: `advance` takes a state and a run of rows to their output and the next state.
 * Slots lie along `slotAxis` of the pool, and rows along `rowAxis` of the output.
 */
function spellRecurrence(
  batch: Batch,
  pool: Tensor,
  { slotAxis, rowAxis }: { slotAxis: number; rowAxis: number },
  advance: (state: Tensor, row: number, length: number) => [output: Tensor, state: Tensor],
): Tensor {
  const outputs = batch.spelling!.flatMap(({ segment, row }) => {
    let state = pool.slice(slotAxis, segment.readSlot ?? 0, 1);
    if (segment.readSlot === undefined) state = state.fill(0);
    return stretchesOf(segment).map(({ offset, length, writeSlot }) => {
      const [output, next] = advance(state, row + offset, length);
      if (writeSlot !== undefined) pool.slice(slotAxis, writeSlot, 1).assign(next);
      state = next;
      return output;
    });
  });
  return concatAll(outputs, rowAxis);
}

/**
 * silu of a causal convolution over each channel of x, [channels, rows], with a [4, channels] weight.
 * `pool` is F32 [channels, 3, slots], and holds each sequence's last three inputs.
 */
export function causalConv(batch: Batch, pool: Tensor, x: Tensor, weight: Tensor): Tensor {
  const [channels, , slots] = pool.shape;
  ensureDense("the conv pool", pool.expect("the conv pool", "F32", [channels, 3, slots]));
  ensureDense("the conv weight", weight.expect("the conv weight", "F32", [4, channels]));
  x.expect("the input of causalConv", "F32", [channels, batch.size.rows]);
  batch.limit("slots", slots);

  if (!batch.spelling) {
    ensureKernels(batch, {});
    ensure(channels % 4 === 0, () => `causalConv takes a multiple of 4 channels, not ${channels}`);
    const sources = [batch.table, pool, aligned(x), weight];
    return new Tensor(batch.graph, "F32", x.shape, {
      op: "causalConv",
      sources,
      params: [batch.rows.index],
      effect: true,
    });
  }
  return spellRecurrence(batch, pool, { slotAxis: 2, rowAxis: 1 }, (history, row, length) => {
    const window = history.concat(x.slice(1, row, length), 1);
    const output = window.swap(0, 1).dense().derive("ssmConv", [channels, length], [weight]);
    return [output.silu(), window.slice(1, length, 3)];
  });
}

export interface DeltaInputs {
  /** [(2 · keyHeads + heads) · size, rows]: all q heads, all k heads, then all v heads. */
  readonly qkv: Tensor;
  /** [heads, rows]. The decay is exp(a · softplus(alpha + dt)), and the strength of a write is σ(beta). */
  readonly alpha: Tensor;
  readonly beta: Tensor;
  /** [heads] */
  readonly a: Tensor;
  readonly dt: Tensor;
  /** On a GPU, whether a warp decodes one column of the state at a time or a group of four. Default: by device. */
  readonly decodeKernel?: "column" | "grouped" | undefined;
}

/** What the GPU's chunked kernels keep for a piece: q and k of each key head; two matrices and decays of each head. */
function chunkBytes(size: number, heads: number, keyHeads: number): number {
  return pieceRows * (keyHeads * 2 * size * 2 + heads * (2 * pieceRows * 2 + 4));
}

/**
 * The gated delta rule on unit-length q and k, giving [size, heads, rows]. Value head j reads key head j mod keyHeads.
 * `pool` is F32 [size, size, heads, slots], key index fastest.
 */
export function gatedDelta(batch: Batch, pool: Tensor, { qkv, alpha, beta, a, dt, decodeKernel }: DeltaInputs): Tensor {
  const { graph } = batch;
  const { rows } = batch.size;
  const [size, , heads, slots] = pool.shape;
  const keyHeads = (qkv.shape[0] / size - heads) / 2;
  ensureDense("the state pool", pool.expect("the state pool", "F32", [size, size, heads, slots]));
  qkv.expect("qkv", "F32", [qkv.shape[0], rows]);
  ensure(
    Number.isInteger(keyHeads) && keyHeads > 0 && heads % keyHeads === 0,
    () => `qkv ${qkv} does not hold q, k and ${heads} value heads of ${size}`,
  );
  for (const gate of [alpha, beta]) gate.expect("alpha and beta", "F32", [heads, rows]);
  for (const constant of [a, dt]) constant.expect("a and dt", "F32", [heads]);
  batch.limit("slots", slots);

  if (!batch.spelling) {
    ensureKernels(batch, { deltaHeadSize: size });
    const { kernels } = graph.device;
    const scratch = kernels && graph.scratch(batch.pieces.limit * chunkBytes(size, heads, keyHeads));
    // Others have measured grouped columns as the slower of the two on Ampere.
    const grouped = decodeKernel ? decodeKernel === "grouped" : (kernels?.capability ?? 0) >= 89;
    return new Tensor(graph, "F32", [size, heads, rows], {
      op: "gatedDelta",
      sources: [batch.table, pool, aligned(qkv), alpha, beta, a, dt, scratch],
      params: [batch.rows.index, Number(grouped)],
      effect: true,
    });
  }
  const part = (first: number, count: number): Tensor => qkv.heads(size).slice(1, first, count).dense();
  const unit = (x: Tensor): Tensor => x.rmsNorm(1e-6 / size).scale(size ** -0.5);
  const inputs = [
    unit(part(0, keyHeads)),
    unit(part(keyHeads, keyHeads)),
    part(2 * keyHeads, heads),
    alpha.add(dt).softplus().mul(a).reshape(1, heads, rows),
    beta.sigmoid().reshape(1, heads, rows),
  ];
  return spellRecurrence(batch, pool, { slotAxis: 3, rowAxis: 2 }, (state, row, length) => {
    const [q, ...others] = inputs.map((input) => input.slice(2, row, length));
    const both = q!.derive("deltaNet", [size * heads, length + size], [...others, state]);
    return [both.slice(1, 0, length).heads(size), both.slice(1, length, size).reshape(size, size, heads)];
  });
}
