// Finds a vision tower in an mmproj GGUF, in Ollama's single file or in safetensors, and gives it Luce's names.
import { dequantize, GraphError } from "@luce/ggml";
import { z } from "zod";
import { ModelError } from "../errors.ts";
import { checked, unsupported } from "../formats/files.ts";
import type { GgufFile } from "../formats/gguf-reader.ts";
import { size } from "../formats/schemas.ts";
import { asF32 } from "../formats/weights.ts";
import type { ModelConfig, Tower, TowerConfig, Weight } from "./description.ts";
import { CHANNELS, PATCH_SIDE, PATCH_VALUES, PATCHES_PER_TOKEN } from "./vision-grid.ts";

export const TOWER_IN_SAFETENSORS = /^(model\.)?visual\./;
const TOWER_IN_GGUF = /^(v|mm)\./;

/** Applied in turn. Ollama's names are a mix of those of the other two. */
const RENAMES: readonly (readonly [RegExp, string])[] = [
  [/^(model\.)?visual\.|^v\./, ""],
  [/^blocks\./, "blk."],
  [/^patch_embed(\.proj)?\./, "patch_embd."],
  [/^pos_embed\./, "position_embd."],
  [/^merger\.norm\./, "post_ln."],
  [/^merger\.linear_fc1\./, "mm.0."],
  [/^merger\.linear_fc2\./, "mm.2."],
  [/\.norm([12])\./, ".ln$1."],
  [/\.attn\.qkv\./, ".attn_qkv."],
  [/\.attn\.proj\./, ".attn_out."],
  [/\.mlp\.linear_fc1\./, ".ffn_up."],
  [/\.mlp\.linear_fc2\./, ".ffn_down."],
];

const countOf = (shape: readonly number[]): number => shape.reduce((a, b) => a * b, 1);
const valuesOf = async ({ type, read }: Weight): Promise<Float32Array> => dequantize(type, await read());

/**
 * The patch kernel spans two frames and a still image fills both, so its halves add up to one matrix. An mmproj has
 * them as two tensors. In the other files they alternate, a channel's square at a time. The matrix takes a patch
 * as an image holds it, with each pixel's channels side by side.
 */
function patchMatrix(first: Weight, second: Weight | undefined): Weight {
  const square = PATCH_SIDE ** 2;
  const count = (countOf(first.shape) + (second ? countOf(second.shape) : 0)) / 2;
  return {
    type: "F32",
    shape: [PATCH_VALUES, count / PATCH_VALUES],
    async read() {
      const [values, others] = [await valuesOf(first), second && (await valuesOf(second))];
      const sum = new Float32Array(count).map((_, index) => {
        const within = index % PATCH_VALUES;
        const at = index - within + (within % CHANNELS) * square + Math.floor(within / CHANNELS);
        if (others) return values[at]! + others[at]!;
        const from = 2 * at - (at % square);
        return values[from]! + values[from + square]!;
      });
      return new Uint8Array(sum.buffer);
    },
  };
}

/** The rows of a fused weight are all of Q, then K, then V. */
function thirdOf({ type, shape, read }: Weight, index: number): Weight {
  return {
    type,
    shape: shape.with(-1, shape.at(-1)! / 3),
    async read() {
      const bytes = await read();
      return new Uint8Array(bytes.subarray((index * bytes.length) / 3, ((index + 1) * bytes.length) / 3));
    },
  };
}

function withLuceNames(stored: Iterable<readonly [string, Weight]>): Map<string, Weight> {
  const named = new Map<string, Weight>();
  for (const [given, weight] of stored) {
    const name = RENAMES.reduce((text, [pattern, replacement]) => text.replace(pattern, replacement), given);
    if (!name.includes(".attn_qkv.")) named.set(name, weight);
    else for (const [index, part] of [..."qkv"].entries()) named.set(name.replace("qkv", part), thirdOf(weight, index));
  }
  const kernel = named.get("patch_embd.weight");
  if (kernel) named.set("patch_embd.weight", patchMatrix(kernel, named.get("patch_embd.weight.1")));
  named.delete("patch_embd.weight.1");
  return named;
}

type Shapes = Record<string, number[]>;

function shapesOf({
  width,
  ffnWidth,
  tableSide,
  outputWidth,
}: TowerConfig): Record<"input" | "block" | "merger", Shapes> {
  const linear = (name: string, from: number, to: number): Shapes => ({
    [`${name}.weight`]: [from, to],
    [`${name}.bias`]: [to],
  });
  const norm = (name: string): Shapes => ({ [`${name}.weight`]: [width], [`${name}.bias`]: [width] });
  const merged = PATCHES_PER_TOKEN * width;
  const attention = ["q", "k", "v", "out"].map((name) => linear(`attn_${name}`, width, width));
  const feedForward = { ...linear("ffn_up", width, ffnWidth), ...linear("ffn_down", ffnWidth, width) };
  return {
    input: { ...linear("patch_embd", PATCH_VALUES, width), "position_embd.weight": [width, tableSide ** 2] },
    block: Object.assign({}, norm("ln1"), ...attention, norm("ln2"), feedForward),
    merger: { ...norm("post_ln"), ...linear("mm.0", merged, merged), ...linear("mm.2", merged, outputWidth) },
  };
}

/** Files disagree on which sizes they state, so all but the number of heads come from the tensors. */
function describeTower(where: string, stored: Iterable<readonly [string, Weight]>, heads: number): Tower {
  const unused = withLuceNames(stored);
  const find = (name: string): Weight => {
    const weight = unused.get(name);
    if (!weight) throw new ModelError(`${where} lacks the vision tower's tensor ${name}`);
    return weight;
  };
  const [width = 0, positions = 0] = find("position_embd.weight").shape;
  const config: TowerConfig = {
    width,
    heads,
    ffnWidth: find("blk.0.ffn_up.bias").shape[0]!,
    tableSide: Math.round(Math.sqrt(positions)),
    outputWidth: find("mm.2.bias").shape[0]!,
  };
  // RoPE gives a quarter of a head's dimensions to each of sine and cosine of row and column.
  if (width % (4 * heads) !== 0) throw unsupported(where, `a vision tower of width ${width} with ${heads} heads`);
  const take = (shapes: Shapes, prefix = ""): Record<string, Weight> => {
    const entries = Object.entries(shapes).map(([name, shape]) => {
      const weight = find(prefix + name);
      if (weight.shape.join() !== shape.join()) {
        throw new ModelError(`${where}: ${prefix}${name} has the shape [${weight.shape}] instead of [${shape}]`);
      }
      if (/^I\d|^F64/.test(weight.type)) throw unsupported(where, `${weight.type} weights (${prefix}${name})`);
      unused.delete(prefix + name);
      return [name, shape.length === 1 || name.includes("_embd") ? asF32(weight) : weight];
    });
    return Object.fromEntries(entries);
  };
  const shapes = shapesOf(config);
  const blocks: Record<string, Weight>[] = [];
  while (unused.has(`blk.${blocks.length}.ln1.weight`)) blocks.push(take(shapes.block, `blk.${blocks.length}.`));
  const ends = take({ ...shapes.input, ...shapes.merger });
  for (const name of unused.keys()) throw unsupported(where, `a vision tower with the tensor ${name}`);
  return { config, ends, blocks };
}

const towerKeys = z.object({
  "attention.head_count": size,
  image_mean: z.array(z.literal(0.5)).optional(),
  image_std: z.array(z.literal(0.5)).optional(),
});

/** Gives nothing if the file has no tower. Its keys begin with the architecture's name, which is "clip" in an mmproj. */
export function towerInGguf(path: string, { metadata, tensors }: GgufFile): Tower | undefined {
  const kind = metadata["clip.projector_type"] ?? metadata["clip.vision.projector_type"];
  if (kind !== undefined && kind !== "qwen3vl_merger") throw unsupported(path, `a projector of type ${kind}`);
  if (!tensors.keys().some((name) => name.startsWith("v.patch_emb"))) return undefined;
  const prefix = `${metadata["general.architecture"]}.vision.`;
  const own = Object.keys(towerKeys.shape).map((key) => [key, metadata[prefix + key]]);
  const heads = checked(towerKeys, Object.fromEntries(own), path)["attention.head_count"];
  return describeTower(
    path,
    tensors.entries().filter(([name]) => TOWER_IN_GGUF.test(name)),
    heads,
  );
}

const visionConfig = z.object({
  num_heads: size.default(16),
  hidden_act: z.literal("gelu_pytorch_tanh").optional(),
});

/** `stored` has the tensors that match `TOWER_IN_SAFETENSORS`, and `config` is the folder's `vision_config`. */
export function towerInSafetensors(
  folder: string,
  stored: ReadonlyMap<string, Weight>,
  config: unknown,
): Tower | undefined {
  if (!stored.keys().some((name) => name.includes("patch_embed"))) return undefined;
  return describeTower(folder, stored, checked(visionConfig, config ?? {}, `${folder}: vision_config`).num_heads);
}

/** Throws unless the language model can read what the tower writes. `title` names the tower. */
export function checkTowerFits(title: string, { config }: Tower, modelName: string, model: ModelConfig): void {
  const misfit = (reason: string): ModelError => new ModelError(`${title} is not for ${modelName}: ${reason}`);
  if (config.outputWidth !== model.width) {
    throw misfit(`it writes rows of ${config.outputWidth} values, and the model reads rows of ${model.width}`);
  }
  if (!model.attention.ropeSections) throw misfit(`a ${model.architecture} model reads only text`);
}

/** A model's own tower. One that can't be used is left out with a notice, since the model still reads text. */
export async function ownTower(
  find: () => Promise<Tower | undefined> | Tower | undefined,
  model: ModelConfig,
  onNotice: (message: string) => void,
): Promise<{ tower?: Tower }> {
  try {
    const tower = await find();
    if (tower) checkTowerFits("the tower", tower, "this model", model);
    return tower ? { tower } : {};
  } catch (error) {
    if (!(error instanceof ModelError || error instanceof GraphError)) throw error;
    onNotice(`the vision tower is left out: ${error.message}`);
    return {};
  }
}
