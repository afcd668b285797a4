// Reads a DFlash or DFlash2 draft from a GGUF or a safetensors folder, and checks that it belongs to a model.
import { join } from "node:path";
import { blockSize, byteSize } from "@luce/ggml";
import { z } from "zod";
import { ModelError } from "../errors.ts";
import { checked, type Files, readJson, unsupported } from "../formats/files.ts";
import type { GgufFile } from "../formats/gguf-reader.ts";
import { readSafetensors } from "../formats/safetensors.ts";
import { size, tokenId } from "../formats/schemas.ts";
import { asF32 } from "../formats/weights.ts";
import type { Hyperparameters } from "./architecture.ts";
import type { DFlash, DFlashConfig, ModelConfig, Weight } from "./description.ts";
import { readParts } from "./gguf.ts";
import { blockShapes, checkConfig, matchShapes } from "./layout.ts";
import { TRANSFORMER_WEIGHT_NAMES, transformerFromGguf, transformerFromJson } from "./transformer.ts";
import type { OpenedModel } from "./types.ts";

type Target = Pick<OpenedModel, "name" | "description">;

/** What either kind of file says. The weights have a GGUF's names. */
interface StoredDraft {
  readonly transformer: Hyperparameters;
  readonly settings: z.infer<typeof settings>;
  readonly weights: ReadonlyMap<string, Weight>;
}

const unscaled = z.literal(1, "Luce computes no such scale").optional();
const settings = z.object({
  blockRows: size.min(2).max(32).default(16),
  maskToken: tokenId,
  taps: z.array(tokenId).min(1),
  targetLayers: size.optional(),
  window: z
    .int()
    .min(0)
    .max(2 ** 24)
    .optional(),
  sliding: z.array(z.boolean()).default([]),
  causal: z.boolean().optional(),
  convTaps: size.max(8).optional(),
  convGroupSize: size.optional(),
  selectorRank: size.optional(),
  selectorCandidates: size.max(20).optional(),
  embeddingScale: unscaled,
  logitScale: unscaled,
  valueScale: unscaled,
  logitSoftcap: z.literal(0, "Luce caps no logits").optional(),
});

const QWEN3 = { qkNorm: true };

function fromGguf(path: string, { metadata, tensors }: GgufFile, { vocabulary }: ModelConfig): StoredDraft {
  const entries = Object.entries(metadata).filter(([key]) => key.startsWith("dflash."));
  const keys = Object.fromEntries(entries.map(([key, value]) => [key.slice("dflash.".length), value]));
  const tokens = metadata["tokenizer.ggml.tokens"];
  const { "attention.sliding_window": window, "attention.causal": causal, ...plain } = keys;
  const given = {
    blockRows: keys.block_size,
    maskToken: metadata["tokenizer.ggml.mask_token_id"],
    // A GGUF names the layers that a tap is the input of.
    taps: checked(z.array(size), keys.target_layers, `${path}: target_layers`).map((layer) => layer - 1),
    window,
    sliding: keys["attention.sliding_window_pattern"],
    causal,
    convTaps: keys.conv_kernel_size,
    convGroupSize: keys.conv_group_size,
    selectorRank: keys.selector_rank,
    selectorCandidates: keys.selector_top_k,
    embeddingScale: keys.embedding_scale,
    logitScale: keys.logit_scale,
    valueScale: keys["attention.value_scale"],
    logitSoftcap: keys.final_logit_softcapping,
  };
  const counted = { ...plain, vocab_size: Array.isArray(tokens) ? tokens.length : vocabulary };
  return {
    transformer: transformerFromGguf(counted, path, QWEN3),
    settings: checked(settings, given, path),
    weights: tensors,
  };
}

const FOLDER_NAMES: Readonly<Record<string, string>> = {
  ...TRANSFORMER_WEIGHT_NAMES,
  "hidden_norm.weight": "enc.output_norm.weight",
  "attention_conv.base_kernel": "attn_conv_base",
  "attention_conv.kernel_projection.weight": "attn_conv_proj.weight",
  "mlp_conv.base_kernel": "ffn_conv_base",
  "mlp_conv.kernel_projection.weight": "ffn_conv_proj.weight",
  "candidate_selector.hidden_projection.weight": "selector_hidden.weight",
  "candidate_selector.predecessor_codebook": "selector_predecessor.weight",
  "candidate_selector.successor_codebook": "selector_successor.weight",
};

function ggufName(name: string): string {
  const [, layer, part] = /^(?:model\.)?(?:layers\.(\d+)\.)?(.*?)(?:(?<=_codebook)\.weight)?$/s.exec(name)!;
  const known = Object.hasOwn(FOLDER_NAMES, part!) ? FOLDER_NAMES[part!]! : part!;
  return layer === undefined ? known : `blk.${layer}.${known}`;
}

const configFile = z.looseObject({
  dflash_config: z.looseObject({}).optional(),
  rope_parameters: z.looseObject({}).optional(),
  rope_scaling: z.looseObject({}).optional(),
  layer_types: z.array(z.enum(["full_attention", "sliding_attention"])).default([]),
});

async function openFolder(folder: string, files: Files, target: Target): Promise<DFlash> {
  const path = join(folder, "config.json");
  const { dflash_config: own, layer_types: layerTypes, ...file } = await readJson(files, path, configFile);
  const keys: Record<string, unknown> = { ...file, ...file.rope_parameters, ...file.rope_scaling, ...own };
  if (!keys.target_layer_ids)
    throw new ModelError(`${folder} is not a DFlash draft: its config has no target_layer_ids`);
  if (keys.rope_is_neox_style === false || (keys.partial_rotary_factor ?? 1) !== 1)
    throw unsupported(path, "another RoPE than Qwen3's");
  const given = {
    blockRows: keys.block_size,
    maskToken: keys.mask_token_id,
    taps: keys.target_layer_ids,
    targetLayers: keys.num_target_layers,
    window: keys.use_sliding_window ? keys.sliding_window : undefined,
    sliding: layerTypes.map((type) => type === "sliding_attention"),
    causal: keys.is_causal ?? keys.causal,
    convTaps: keys.conv_kernel_size,
    convGroupSize: keys.conv_group_size,
    selectorRank: keys.selector_rank,
    selectorCandidates: keys.selector_top_k,
    embeddingScale: keys.input_embedding_scale,
    logitScale: keys.output_multiplier,
    valueScale: keys.attention_value_scale,
    logitSoftcap: keys.final_logit_softcapping,
  };
  const stored = await readSafetensors(files, folder, (name) => !name.endsWith("rotary_emb.inv_freq"));
  return describe(folder, target, {
    transformer: transformerFromJson({ ...keys, use_sliding_window: false }, path, QWEN3),
    settings: checked(settings, given, path),
    weights: new Map(stored.entries().map(([name, weight]) => [ggufName(name), weight])),
  });
}

export async function openDFlash(path: string, files: Files, target: Target): Promise<DFlash> {
  if (await files.isFolder(path)) return openFolder(path, files, target);
  const file = await readParts(path, files);
  const architecture = file.metadata["general.architecture"];
  if (architecture !== "dflash") {
    const advice = "an MTP head is given as the model's mtp";
    throw new ModelError(`${path} is not a DFlash draft: its architecture is ${architecture}, not dflash; ${advice}`);
  }
  return describe(path, target, fromGguf(path, file, target.description.config));
}

function checkBelongs(where: string, { name, description: { config } }: Target, stored: StoredDraft): void {
  const { width, vocabulary } = stored.transformer;
  const { taps, maskToken, targetLayers = config.layers.length } = stored.settings;
  const refuse = (what: string, theirs: unknown): never => {
    throw new ModelError(`${where} is not a draft for ${name}: it is for a model ${what}, and ${name} has ${theirs}`);
  };
  if (width !== config.width) refuse(`with a hidden size of ${width}`, config.width);
  if (vocabulary !== config.vocabulary) refuse(`with ${vocabulary} tokens`, config.vocabulary);
  if (maskToken >= vocabulary) refuse(`with more than ${maskToken} tokens`, config.vocabulary);
  if (targetLayers !== config.layers.length) refuse(`of ${targetLayers} layers`, config.layers.length);
  // No draft taps the last layer, whose output Transformers gives only after the final norm.
  if (Math.max(...taps) + 2 > targetLayers) refuse(`of ${Math.max(...taps) + 2} layers or more`, targetLayers);
  if (new Set(taps).size < taps.length) throw unsupported(where, "a layer that is tapped twice");
}

function configOf(where: string, { transformer, settings: given, weights }: StoredDraft): DFlashConfig {
  const { blockRows, maskToken, taps, window, sliding, causal, convTaps, convGroupSize } = given;
  const { selectorRank: rank, selectorCandidates: candidates } = given;
  if (weights.has("d2t")) throw unsupported(where, "a reduced vocabulary (d2t)");
  if (weights.keys().some((name) => /markov|lilicorr/.test(name)))
    throw unsupported(where, "the head of DSpark or LiLiCorr");
  if (window && window < blockRows) throw unsupported(where, `a window of ${window}, which is less than its block`);
  if (convGroupSize && transformer.width % convGroupSize)
    throw unsupported(where, `groups of ${convGroupSize} channels`);
  return {
    blockRows,
    maskToken,
    taps,
    visibility: transformer.layers.map((_, layer) => ({
      window: (sliding[layer] && window) || undefined,
      bidirectional: !(causal ?? sliding[layer]),
    })),
    conv: convTaps && convGroupSize ? { taps: convTaps, groups: transformer.width / convGroupSize } : undefined,
    selector: rank && candidates ? { rank, candidates } : undefined,
  };
}

function expectedShapes(own: ModelConfig, { taps, conv, selector }: DFlashConfig, found: StoredDraft["weights"]) {
  const { width, vocabulary } = own;
  const convShapes = ["attn", "ffn"].flatMap((sublayer): [string, number[]][] =>
    conv
      ? [
          [`${sublayer}_conv_base`, [width, conv.taps, 2]],
          [`${sublayer}_conv_proj.weight`, [width, 2 * conv.taps * conv.groups]],
        ]
      : [],
  );
  const shapes = new Map(own.layers.flatMap((_, layer) => blockShapes(own, layer, Object.fromEntries(convShapes))));
  shapes.set("fc.weight", [taps.length * width, width]);
  for (const name of ["enc.output_norm.weight", "output_norm.weight"]) shapes.set(name, [width]);
  for (const name of ["token_embd.weight", "output.weight"]) if (found.has(name)) shapes.set(name, [width, vocabulary]);
  if (!selector) return shapes;
  for (const name of ["predecessor", "successor"]) shapes.set(`selector_${name}.weight`, [selector.rank, vocabulary]);
  return shapes.set("selector_hidden.weight", [width, selector.rank]);
}

/** The `index`-th `width` columns of a matrix. */
function columnsOf(whole: Weight, index: number, width: number): Weight {
  const { type, shape, read } = width % blockSize(whole.type) === 0 ? whole : asF32(whole);
  const [rows, stride, length] = [shape[1]!, byteSize(type, [shape[0]!]), byteSize(type, [width])];
  return {
    type,
    shape: [width, rows],
    async read() {
      const source = (await read()).subarray(index * length);
      const columns = new Uint8Array(rows * length);
      for (let row = 0; row < rows; row++)
        columns.set(source.subarray(row * stride, row * stride + length), row * length);
      return columns;
    },
  };
}

function describe(where: string, target: Target, stored: StoredDraft): DFlash {
  checkBelongs(where, target, stored);
  const model = target.description.config;
  const own = { architecture: "dflash", ...stored.transformer };
  checkConfig(where, own);
  const config = configOf(where, stored);
  const weights = new Map<string, Weight>();
  for (const [name, weight] of matchShapes(where, expectedShapes(own, config, stored.weights), stored.weights)) {
    const [, layer = 0, part = `dflash.${name}`] = /^blk\.(\d+)\.(.+)$/.exec(name) ?? [];
    if (name !== "fc.weight") weights.set(`blk.${model.layers.length + Number(layer)}.${part}`, weight);
    else
      for (const [index, tap] of config.taps.entries())
        weights.set(`blk.${tap}.dflash.tap.weight`, columnsOf(weight, index, own.width));
  }
  return { ...config, layerConfig: { ...own, layers: model.layers }, weights };
}
