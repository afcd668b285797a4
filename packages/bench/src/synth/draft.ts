// A DFlash2 draft with a published one's shapes, for a model in which `Runs` is planted. It does all the work of a real
// draft, but only one attention head and a few rows of the selector bear on its guesses.
import type { Random } from "../random.ts";
import { BF16, Q4_0, Q8_0 } from "./blocks.ts";
import type { Metadata } from "./gguf.ts";
import { BLOCK_ROWS, CHANNELS, CODE, EMBEDDING_SIZE, maskToken, type Runs } from "./runs.ts";
import type { Shape } from "./shapes.ts";
import { writeSigns } from "./signs.ts";
import type { Floats, Matrix, Tensor } from "./tensors.ts";
import { tokenizerMetadata } from "./vocabulary.ts";

/** With llama.cpp's number for each. */
export const DRAFT_QUANTS = {
  Q8_0: { type: Q8_0, fileType: 7 },
  Q4_0: { type: Q4_0, fileType: 2 },
  BF16: { type: BF16, fileType: 32 },
};
export type DraftQuant = keyof typeof DRAFT_QUANTS;

const HEAD_SIZE = 128;
/** RoPE hardly turns this dimension of a head. */
const STILL_DIMENSION = HEAD_SIZE / 2 - 1;
const CONV = { taps: 2, groupSize: 16, deviation: 1e-4 };
const SELECTOR = { rank: 256, places: 32, size: 4 };

/** Spread evenly over all layers but the last. */
function tapsOf({ layers, draft }: Shape): number[] {
  const count = Math.min(draft!.taps, layers - 1);
  return Array.from({ length: count }, (_, index) => Math.floor(((index + 0.5) * (layers - 1)) / count));
}

export function draftMetadata(shape: Shape, quant: DraftQuant, sees: boolean): Metadata {
  const { layers, feedForward, heads, kvHeads, candidates } = shape.draft!;
  const keys: Metadata = {
    block_count: layers,
    context_length: shape.context,
    embedding_length: shape.width,
    feed_forward_length: feedForward,
    "attention.head_count": heads,
    "attention.head_count_kv": kvHeads,
    "attention.key_length": HEAD_SIZE,
    "attention.value_length": HEAD_SIZE,
    "attention.layer_norm_rms_epsilon": { float: shape.epsilon },
    "attention.sliding_window": 2048,
    "attention.sliding_window_pattern": new Array<boolean>(layers).fill(true),
    "attention.causal": false,
    "rope.freq_base": { float: shape.ropeBase },
    "rope.dimension_sections": Int32Array.of(HEAD_SIZE / 2, 0, 0, 0),
    block_size: BLOCK_ROWS,
    target_layers: Int32Array.from(tapsOf(shape), (layer) => layer + 1),
    conv_kernel_size: CONV.taps,
    conv_group_size: CONV.groupSize,
    selector_rank: SELECTOR.rank,
    selector_top_k: candidates,
  };
  return {
    "general.architecture": "dflash",
    "general.name": `synthetic-dflash2-${quant}`,
    "general.file_type": DRAFT_QUANTS[quant].fileType,
    "general.quantization_version": 2,
    ...Object.fromEntries(Object.entries(keys).map(([key, value]) => [`dflash.${key}`, value])),
    ...tokenizerMetadata(shape, sees),
    "tokenizer.ggml.mask_token_id": maskToken(shape),
  };
}

export function listDraftTensors(shape: Shape, quant: DraftQuant, runs: Runs, random: Random): Tensor[] {
  const { width, vocabulary } = shape;
  const { layers, feedForward, heads, kvHeads } = shape.draft!;
  const { type } = DRAFT_QUANTS[quant];
  const matrix = (name: string, columns: number, rows: number, more?: Partial<Matrix>): Matrix => ({
    name: `${name}.weight`,
    dimensions: [columns, rows],
    type,
    ...more,
  });
  const norm = (name: string, size = width, mean = 1): Floats => ({
    name: `${name}.weight`,
    dimensions: [size],
    values: random.normal(size, mean, 0.05 * mean),
  });

  /** Rewrites `count` rows from `first`. Each becomes `weight` times the sum of the channels that `reads` gives it. */
  const reading = (
    first: number,
    count: number,
    weight: number,
    reads: (row: number) => [from: number, count: number],
  ) => ({
    edit(row: Buffer, index: number): void {
      if (index < first || index >= first + count) return;
      const [from, channels] = reads(index - first);
      writeSigns(type, row.fill(0), new Int8Array(CHANNELS.used).fill(1, from, from + channels), weight);
    },
  });
  const flag = (sign: number) =>
    reading(0, HEAD_SIZE, sign / CHANNELS.flags, (row) => [
      CHANNELS.flag,
      row === STILL_DIMENSION ? CHANNELS.flags : 0,
    ]);
  // In the first head of the first layer, the masks find the anchor by its flag, and copy the code of its run.
  const finder = {
    q: flag(-1),
    k: flag(1),
    v: reading(0, CODE, 1, (row) => [CHANNELS.run + row, 1]),
    output: reading(CHANNELS.guessedRun, CODE, EMBEDDING_SIZE, (row) => [row, 1]),
  };

  /** It passes its input through. */
  const conv = (name: string): Tensor[] => [
    {
      name: `${name}_conv_base`,
      dimensions: [width, CONV.taps, 2],
      values: new Float32Array(2 * CONV.taps * width).map((_, at) => Number(at % (CONV.taps * width) < width)),
    },
    matrix(`${name}_conv_proj`, width, (2 * CONV.taps * width) / CONV.groupSize, { deviation: CONV.deviation }),
  ];
  const block = (layer: number): Tensor[] => {
    const own: Partial<typeof finder> = layer === 0 ? finder : {};
    return [
      norm("attn_norm"),
      norm("ffn_norm"),
      matrix("attn_q", width, heads * HEAD_SIZE, own.q),
      matrix("attn_k", width, kvHeads * HEAD_SIZE, own.k),
      matrix("attn_v", width, kvHeads * HEAD_SIZE, own.v),
      matrix("attn_output", heads * HEAD_SIZE, width, own.output),
      // The anchor then outweighs a whole window of context.
      norm("attn_q_norm", HEAD_SIZE, 2),
      norm("attn_k_norm", HEAD_SIZE, 2),
      matrix("ffn_gate", width, feedForward),
      matrix("ffn_up", width, feedForward),
      matrix("ffn_down", feedForward, width),
      ...conv("attn"),
      ...conv("ffn"),
    ].map((tensor) => ({ ...tensor, name: `blk.${layer}.${tensor.name}` }));
  };

  // The codebooks favour the candidate whose place in the run follows that of the token before.
  const codebook = (name: string, ahead: number): Matrix =>
    matrix(`selector_${name}`, SELECTOR.rank, vocabulary, {
      edit(row, token): void {
        const place = runs.placeOf(token) + ahead;
        writeSigns(type, row, new Int8Array(SELECTOR.places).fill(1, place, place + 1), SELECTOR.size);
      },
    });
  return [
    matrix("fc", tapsOf(shape).length * width, width),
    // With weights of zero here, the context's keys and values are zero too.
    norm("enc.output_norm", width, 0),
    norm("output_norm"),
    codebook("predecessor", 1),
    codebook("successor", 0),
    matrix(
      "selector_hidden",
      width,
      SELECTOR.rank,
      reading(0, SELECTOR.places, -1 / CHANNELS.flags, () => [CHANNELS.flag, CHANNELS.flags]),
    ),
    ...Array.from({ length: layers }, (_, layer) => block(layer)).flat(),
  ];
}
