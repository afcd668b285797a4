import type { Batch } from "../batch.ts";
import type { GpuKernels } from "../device.ts";
import { ensure } from "../errors.ts";
import { pieceRows, stretchesOf } from "../segments.ts";
import { Tensor } from "../tensor.ts";
import { aligned, concatAll, ensureDense, ensureKernels } from "./support.ts";

interface Recurrence {
  readonly pool: Tensor;
  readonly slotAxis: number;
  /** [width, rows], and [width, journal rows]. */
  readonly inputs: Tensor;
  readonly journal: Tensor | undefined;
  /** Gives the output for some rows of inputs, with its rows along `rowAxis`, and the state after them. */
  advance(state: Tensor, inputs: Tensor): [output: Tensor, state: Tensor];
  readonly rowAxis: number;
}

/** Builds a recurrence from stock operations, one segment after another. */
function unfusedRecurrence(batch: Batch, { pool, slotAxis, inputs, journal, advance, rowAxis }: Recurrence): Tensor {
  const outputs = batch.unfusedSegments!.flatMap(({ segment, row }) => {
    const { length, readSlot, draftRow, replay } = segment;
    ensure(journal || (draftRow === undefined && !replay), () => "drafts need a journal");
    let state = pool.slice(slotAxis, readSlot ?? 0, 1);
    if (readSlot === undefined) state = state.fill(0);
    if (replay?.count) [, state] = advance(state, journal!.slice(1, replay.first, replay.count));
    if (draftRow !== undefined && length > 1)
      journal!.slice(1, draftRow, length - 1).assign(inputs.slice(1, row + 1, length - 1));
    return stretchesOf(segment).map(({ offset, length, writeSlot }) => {
      const [output, next] = advance(state, inputs.slice(1, row + offset, length));
      if (writeSlot !== undefined) pool.slice(slotAxis, writeSlot, 1).assign(next);
      state = next;
      return output;
    });
  });
  return concatAll(outputs, rowAxis);
}

/** Each slot is dense, but slots may lie apart. */
function checkPool(role: string, pool: Tensor, shape: readonly number[]): void {
  const axis = shape.length - 1;
  ensureDense(role, pool.expect(role, "F32", shape).slice(axis, 0, 1));
  ensure(pool.strides[axis]! % 16 === 0, () => `the slots of ${role} must lie a multiple of 16 bytes apart`);
}

function checkJournal(batch: Batch, journal: Tensor | undefined, width: number): void {
  if (journal) ensureDense("a journal", journal.expect("a journal", "F32", [width, journal.shape[1]]));
  batch.limit("journalRows", journal?.shape[1] ?? 0);
}

/**
 * silu of a causal convolution over each channel of x, [channels, rows], with a [4, channels] weight.
 * `pool` is F32 [channels, 3, slots], and holds each sequence's last three inputs. Drafts need a `journal`,
 * F32 [channels, journal rows].
 */
export function causalConv(batch: Batch, pool: Tensor, x: Tensor, weight: Tensor, journal?: Tensor): Tensor {
  const [channels, , slots] = pool.shape;
  checkPool("the conv pool", pool, [channels, 3, slots]);
  ensureDense("the conv weight", weight.expect("the conv weight", "F32", [4, channels]));
  x.expect("the input of causalConv", "F32", [channels, batch.size.rows]);
  batch.limit("slots", slots);
  checkJournal(batch, journal, channels);

  if (!batch.unfusedSegments) {
    ensureKernels(batch, {});
    ensure(channels % 4 === 0, () => `causalConv takes a multiple of 4 channels, not ${channels}`);
    const sources = [batch.table, pool, aligned(x), weight, journal];
    const params = [batch.rows.index];
    return new Tensor(batch.graph, "F32", x.shape, { op: "causalConv", sources, params, effect: true });
  }
  const advance = (history: Tensor, inputs: Tensor): [Tensor, Tensor] => {
    const window = history.concat(inputs, 1);
    const output = window.swap(0, 1).dense().derive("ssmConv", inputs.shape, [weight]);
    return [output.silu(), window.slice(1, inputs.shape[1], 3)];
  };
  return unfusedRecurrence(batch, { pool, slotAxis: 2, inputs: x, journal, advance, rowAxis: 1 });
}

/** The floats in a row of `gatedDelta`'s journal: qkv, alpha and beta, padded to keep the rows aligned. */
export function deltaJournalWidth(channels: number, heads: number): number {
  return channels + 4 * Math.ceil(heads / 2);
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
  /**
   * On a GPU, whether a warp decodes one column of the state at a time or a group of four. Default: by device. An exact
   * device always takes groups.
   */
  readonly decodeKernel?: "column" | "grouped" | undefined;
  /** For drafts: F32 [`deltaJournalWidth`, journal rows]. */
  readonly journal?: Tensor | undefined;
}

/**
 * What the GPU's chunked kernels keep for a piece: q and k of each key head, and in the generic family k transposed too;
 * two matrices and decays of each head.
 */
function chunkBytes({ family }: GpuKernels, size: number, heads: number, keyHeads: number): number {
  const vectors = family === "generic" ? 3 : 2;
  return pieceRows * (keyHeads * vectors * size * 2 + heads * (2 * pieceRows * 2 + 8));
}

/**
 * The gated delta rule on unit-length q and k, giving [size, heads, rows]. Value head j reads key head j mod keyHeads.
 * `pool` is F32 [size, size, heads, slots], key index fastest.
 */
export function gatedDelta(batch: Batch, pool: Tensor, inputs: DeltaInputs): Tensor {
  const { qkv, alpha, beta, a, dt, decodeKernel, journal } = inputs;
  const { graph } = batch;
  const { rows } = batch.size;
  const [size, , heads, slots] = pool.shape;
  const keyHeads = (qkv.shape[0] / size - heads) / 2;
  checkPool("the state pool", pool, [size, size, heads, slots]);
  qkv.expect("qkv", "F32", [qkv.shape[0], rows]);
  ensure(
    Number.isInteger(keyHeads) && keyHeads > 0 && heads % keyHeads === 0,
    () => `qkv ${qkv} does not hold q, k and ${heads} value heads of ${size}`,
  );
  for (const gate of [alpha, beta]) gate.expect("alpha and beta", "F32", [heads, rows]);
  for (const constant of [a, dt]) constant.expect("a and dt", "F32", [heads]);
  batch.limit("slots", slots);
  const channels = qkv.shape[0];
  checkJournal(batch, journal, deltaJournalWidth(channels, heads));

  if (!batch.unfusedSegments) {
    ensureKernels(batch, { deltaHeadSize: size });
    const { kernels, exact } = graph.device;
    const chunked = kernels && !exact;
    const scratch = chunked
      ? graph.scratch(batch.pieces.limit * chunkBytes(kernels, size, heads, keyHeads))
      : undefined;
    // Others have measured grouped columns as the slower of the two on Ampere. Exact prompts need their fewer exchanges.
    const grouped = exact || (decodeKernel ? decodeKernel === "grouped" : (kernels?.capability ?? 0) >= 89);
    return new Tensor(graph, "F32", [size, heads, rows], {
      op: "gatedDelta",
      sources: [batch.table, pool, aligned(qkv), alpha, beta, a, dt, scratch, journal],
      params: [batch.rows.index, Number(grouped), Number(exact)],
      effect: true,
    });
  }
  const advance = (state: Tensor, input: Tensor): [Tensor, Tensor] => {
    const length = input.shape[1];
    const allHeads = input.slice(0, 0, channels).heads(size);
    const part = (first: number, count: number): Tensor => allHeads.slice(1, first, count).dense();
    const gate = (first: number): Tensor => input.slice(0, channels + first, heads);
    const unit = (x: Tensor): Tensor => x.rmsNorm(1e-6 / size).scale(size ** -0.5);
    const both = unit(part(0, keyHeads)).derive(
      "deltaNet",
      [size * heads, length + size],
      [
        unit(part(keyHeads, keyHeads)),
        part(2 * keyHeads, heads),
        gate(0).add(dt).softplus().mul(a).reshape(1, heads, length),
        gate(heads).sigmoid().reshape(1, heads, length),
        state,
      ],
    );
    return [both.slice(1, 0, length).heads(size), both.slice(1, length, size).reshape(size, size, heads)];
  };
  const joined = { inputs: qkv.concat(alpha, 0).concat(beta, 0), journal: journal?.slice(0, 0, channels + 2 * heads) };
  return unfusedRecurrence(batch, { pool, slotAxis: 3, ...joined, advance, rowAxis: 2 });
}
