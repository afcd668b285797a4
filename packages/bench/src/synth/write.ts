import { mkdir, open, rename, rm } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { BenchError } from "../errors.ts";
import { Random } from "../random.ts";
import { BlockPool, type BlockType } from "./blocks.ts";
import { DRAFT_QUANTS, type DraftQuant, draftMetadata, listDraftTensors } from "./draft.ts";
import { bytesOf, ggufHeader, type Metadata, padding } from "./gguf.ts";
import { plantOutliers } from "./outliers.ts";
import { makePeaked } from "./peaked.ts";
import { projectorMetadata, projectorTensors } from "./projector.ts";
import { PUBLISHED, QUANTS, type Quant } from "./quants.ts";
import { BLOCK_ROWS, Runs } from "./runs.ts";
import { ATTENTION_INTERVAL, CONV_KERNEL, DELTA_HEAD_SIZE, SHAPES, type Shape } from "./shapes.ts";
import { listTensors, type Matrix, ROUTINGS, type Routing, rowBytes, type Tensor, tensorBytes } from "./tensors.ts";
import { tokenizerMetadata } from "./vocabulary.ts";

export interface SyntheticModelOptions {
  shape: keyof typeof SHAPES;
  quant: Quant;
  /** Replaced only once the new file is complete. */
  path: string;
  /** Adds a multi-token prediction block. Hybrids only. */
  mtp?: boolean;
  /** Also writes a vision projector in F16 there, and gives the model the tokens and the template for images. Hybrids only. */
  mmproj?: string;
  /** Cuts the depth of the shape. */
  layers?: number;
  /** Plants activations past the range of F16. */
  outliers?: boolean;
  /** Makes the probabilities as peaked as a trained model's, so that a wrong logit shows in them. */
  peaked?: boolean;
  /** How tokens spread over the experts: evenly, or mostly to a quarter of them. Mixtures only. */
  routing?: Routing;
  /**
   * Also writes a DFlash2 draft, and gives both files weights with which a step that checks seven drafts yields
   * `tokensPerStep` tokens on average: from 1 to 8, by default 4.8. The draft's type is Q8_0 by default.
   */
  draft?: { path: string; quant?: DraftQuant | undefined; tokensPerStep?: number | undefined } | undefined;
  /** The same options and seed give the same bytes. */
  seed?: number;
  signal?: AbortSignal;
  onProgress?: (writtenBytes: number, totalBytes: number) => void;
}

export const syntheticShapes = Object.keys(SHAPES) as SyntheticModelOptions["shape"][];
export const syntheticQuants = Object.keys(QUANTS) as SyntheticModelOptions["quant"][];

function checkedShape(options: SyntheticModelOptions): Shape {
  const { shape: name, quant, layers, mtp, mmproj, routing, outliers, peaked, draft } = options;
  if (!syntheticShapes.includes(name)) throw new BenchError(`no shape "${name}"; use ${syntheticShapes.join(", ")}`);
  if (!syntheticQuants.includes(quant)) throw new BenchError(`no quant "${quant}"; use ${syntheticQuants.join(", ")}`);
  const shape: Shape = SHAPES[name];
  if (mtp && !shape.delta) throw new BenchError(`${name} has no MTP block; leave mtp out or use a hybrid shape`);
  if (mmproj && !shape.tower)
    throw new BenchError(`${name} has no vision tower; leave mmproj out or use a hybrid shape`);
  if (routing && !shape.experts) throw new BenchError(`${name} has no experts to route to`);
  if (routing && !ROUTINGS.includes(routing))
    throw new BenchError(`no routing "${routing}"; use ${ROUTINGS.join(", ")}`);
  if (outliers && shape.experts) throw new BenchError(`outliers can be planted only in a dense shape, not in ${name}`);
  if (quant in PUBLISHED && !shape.delta) throw new BenchError(`${quant} is a mix for hybrids, and ${name} is none`);
  if (quant.startsWith("moe_") && !shape.experts)
    throw new BenchError(`${quant} is a mix of experts' types, and ${name} has no experts`);
  if (outliers && quant in PUBLISHED) throw new BenchError(`outliers can't be planted in ${quant}; use Q4_K_M`);
  if (peaked && outliers) throw new BenchError("outliers can't be planted in a peaked model");
  if (peaked && draft) throw new BenchError("a model with a draft is certain of each token already; leave peaked out");
  if (layers === undefined) return shape;
  // llama.cpp aborts on a hybrid that has no attention layer.
  const least = shape.delta ? ATTENTION_INTERVAL : 1;
  if (!Number.isInteger(layers) || layers < least || layers > shape.layers) {
    throw new BenchError(`layers is ${layers}; ${name} can be cut to between ${least} and ${shape.layers}`);
  }
  return { ...shape, layers };
}

function checkedDraft({ shape: name, path: modelPath, mmproj, draft, outliers }: SyntheticModelOptions, shape: Shape) {
  if (!draft) return undefined;
  const { path, quant = "Q8_0", tokensPerStep = 4.8 } = draft;
  if (!shape.draft) {
    const others = syntheticShapes.filter((other) => "draft" in SHAPES[other]);
    throw new BenchError(`${name} has no draft; use ${others.join(", ")}`);
  }
  if (!Object.hasOwn(DRAFT_QUANTS, quant))
    throw new BenchError(`no draft quant "${quant}"; use ${Object.keys(DRAFT_QUANTS).join(", ")}`);
  if (!(tokensPerStep >= 1 && tokensPerStep <= BLOCK_ROWS))
    throw new BenchError(`tokensPerStep is ${tokensPerStep}; it must be from 1 to ${BLOCK_ROWS}`);
  if (outliers) throw new BenchError("outliers can't be planted in a model with a draft");
  if ([modelPath, mmproj].some((other) => other && resolve(other) === resolve(path)))
    throw new BenchError("the draft needs a file of its own");
  return { path, quant, tokensPerStep };
}

function architectureMetadata(shape: Shape, mtp: boolean): Metadata {
  const { delta, experts } = shape;
  const keys: Metadata = {
    block_count: shape.layers + Number(mtp),
    context_length: shape.context,
    embedding_length: shape.width,
    feed_forward_length: shape.feedForward,
    "attention.head_count": shape.heads,
    "attention.head_count_kv": shape.kvHeads,
    "attention.key_length": shape.headSize,
    "attention.value_length": shape.headSize,
    "attention.layer_norm_rms_epsilon": { float: shape.epsilon },
    "rope.freq_base": { float: shape.ropeBase },
    "rope.dimension_count": delta ? 64 : shape.headSize,
    ...(delta && {
      "rope.dimension_sections": Int32Array.of(11, 11, 10, 0),
      "ssm.conv_kernel": CONV_KERNEL,
      "ssm.state_size": DELTA_HEAD_SIZE,
      "ssm.group_count": delta.keyHeads,
      "ssm.time_step_rank": delta.valueHeads,
      "ssm.inner_size": delta.valueHeads * DELTA_HEAD_SIZE,
      full_attention_interval: ATTENTION_INTERVAL,
    }),
    ...(experts && {
      expert_count: experts.count,
      expert_used_count: experts.picks,
      expert_feed_forward_length: shape.feedForward,
      expert_shared_feed_forward_length: shape.feedForward,
    }),
    ...(mtp && { nextn_predict_layers: 1 }),
  };
  return Object.fromEntries(Object.entries(keys).map(([key, value]) => [`${shape.architecture}.${key}`, value]));
}

function poolsFor(tensors: Tensor[], random: Random): Map<BlockType, BlockPool> {
  const needed = new Map<BlockType, number>();
  for (const tensor of tensors) {
    if ("type" in tensor) needed.set(tensor.type, (needed.get(tensor.type) ?? 0) + tensorBytes(tensor));
  }
  return new Map([...needed].map(([type, bytes]) => [type, new BlockPool(type, bytes, random)]));
}

const EDITED_ROWS_AT_ONCE = 1024;

function* blocksOf(matrix: Matrix, pool: BlockPool): Generator<Buffer> {
  if (!matrix.edit) return yield* pool.take(tensorBytes(matrix));
  const [rows, bytes] = [matrix.dimensions[1], rowBytes(matrix)];
  for (let first = 0; first < rows; first += EDITED_ROWS_AT_ONCE) {
    const count = Math.min(EDITED_ROWS_AT_ONCE, rows - first);
    const data = Buffer.concat(pool.take(count * bytes));
    for (let row = 0; row < count; row++) matrix.edit(data.subarray(row * bytes, (row + 1) * bytes), first + row);
    yield data;
  }
}

/** The file as a series of writes. */
function* fileWrites(header: Buffer, tensors: Tensor[], random: Random): Generator<[position: number, data: Buffer]> {
  const pools = poolsFor(tensors, random);
  const poolOf = (matrix: Matrix): BlockPool =>
    matrix.deviation
      ? new BlockPool(matrix.type, tensorBytes(matrix), random, matrix.deviation)
      : pools.get(matrix.type)!;
  yield [0, header];
  let end = header.length;
  for (const tensor of tensors) {
    const start = end;
    for (const piece of "type" in tensor ? blocksOf(tensor, poolOf(tensor)) : [bytesOf(tensor.values)]) {
      yield [end, piece];
      end += piece.length;
    }
    const zeros = padding(tensorBytes(tensor));
    yield [end, zeros];
    end += zeros.length;
    if ("type" in tensor && !tensor.edit)
      for (const { row, data } of tensor.patches ?? []) yield [start + row * rowBytes(tensor), data];
  }
}

/**
 * Writes a GGUF with a real model's shapes and mix of weight types, and random weights. It is right for speed and
 * for agreement between engines, and says nothing about quality or a real draft's acceptance.
 */
export async function writeSyntheticModel(options: SyntheticModelOptions): Promise<{ bytes: number }> {
  const { quant, path, mmproj, mtp = false, seed = 1 } = options;
  if (mmproj && resolve(mmproj) === resolve(path)) throw new BenchError("the projector needs a file of its own");
  const shape = checkedShape(options);
  const draft = checkedDraft(options, shape);
  const tensors = listTensors(shape, QUANTS[quant], options, new Random("floats", seed));
  if (options.outliers) plantOutliers(tensors, shape, new Random("outliers", seed));
  if (options.peaked) makePeaked(tensors, shape, new Random("peaked", seed));
  const metadata: Metadata = {
    "general.architecture": shape.architecture,
    "general.name": `synthetic-${options.shape}-${quant}`,
    "general.file_type": QUANTS[quant].fileType,
    "general.quantization_version": 2,
    ...architectureMetadata(shape, mtp),
    ...tokenizerMetadata(shape, Boolean(mmproj)),
  };
  const runs = draft && new Runs(shape, draft.tokensPerStep, new Random("runs", seed));
  runs?.plant(tensors);
  const written = await writeGguf(path, metadata, tensors, new Random("blocks", seed), options);
  if (mmproj) {
    const random = new Random("projector", seed);
    const keys = { ...projectorMetadata(shape.tower!, shape.width), "general.name": `synthetic-${options.shape}` };
    await writeGguf(mmproj, keys, projectorTensors(shape.tower!, shape.width, random), random, options);
  }
  if (runs) {
    const random = new Random("draft", seed);
    const own = listDraftTensors(shape, draft.quant, runs, random);
    await writeGguf(draft.path, draftMetadata(shape, draft.quant, Boolean(mmproj)), own, random, options);
  }
  return written;
}

async function writeGguf(
  path: string,
  metadata: Metadata,
  tensors: Tensor[],
  random: Random,
  options: SyntheticModelOptions,
): Promise<{ bytes: number }> {
  const header = ggufHeader(metadata, tensors);
  const bytes = tensors.map(tensorBytes).reduce((sum, size) => sum + size + padding(size).length, header.length);

  await mkdir(dirname(path), { recursive: true });
  const partial = `${path}.${process.pid}.partial`;
  const file = await open(partial, "w");
  try {
    let written = 0;
    for (const [position, data] of fileWrites(header, tensors, random)) {
      options.signal?.throwIfAborted();
      // A nearly full disk takes only part of a write, and fails the next one.
      for (let done = 0; done < data.length; ) {
        done += (await file.write(data, done, data.length - done, position + done)).bytesWritten;
      }
      written = Math.max(written, position + data.length);
      options.onProgress?.(written, bytes);
    }
    await file.close();
    await rename(partial, path);
  } finally {
    await file.close();
    await rm(partial, { force: true });
  }
  return { bytes };
}
