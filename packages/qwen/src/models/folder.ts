import { basename, join, resolve } from "node:path";
import { z } from "zod";
import { ModelError } from "../errors.ts";
import { checked, disk, type Files, readJson, readWhole } from "../formats/files.ts";
import { type BlockSize, withFp8Scaled } from "../formats/fp8.ts";
import { readSafetensors } from "../formats/safetensors.ts";
import { recommendedSampling, size, tokenId } from "../formats/schemas.ts";
import { folderVocabulary, tokenizerConfig } from "../formats/vocabularies.ts";
import { stopTokens } from "../formats/vocabulary.ts";
import type { Architecture } from "./architecture.ts";
import type { ModelConfig, ModelDescription } from "./description.ts";
import { describeModel } from "./layout.ts";
import { architectureOfModelType } from "./registry.ts";
import type { OpenedModel } from "./types.ts";
import { ownTower, TOWER_IN_SAFETENSORS, towerInSafetensors } from "./vision-files.ts";

/** The files that are read besides the weights. The first two must exist. A quantised copy is found by these files, so changing the list orphans copies. */
export const SETTINGS_FILES = [
  "config.json",
  "tokenizer.json",
  "tokenizer_config.json",
  "generation_config.json",
  "chat_template.jinja",
];

const endTokens = z.union([tokenId.transform((id) => [id]), z.array(tokenId)]).optional();
const generationConfig = z.looseObject({ eos_token_id: endTokens });
const textConfig = z.looseObject({
  tie_word_embeddings: z.boolean().optional(),
  eos_token_id: endTokens,
  rope_parameters: z.looseObject({}).optional(),
  rope_scaling: z.looseObject({}).optional(),
});
/** A multimodal model keeps its language model's settings in `text_config`. */
const configFile = z.looseObject({
  model_type: z.string(),
  text_config: z.looseObject({}).optional(),
  quantization_config: z
    .object({
      quant_method: z.string().optional(),
      weight_block_size: z.tuple([size, size]).optional().catch(undefined),
    })
    .optional(),
});

/** Gives the block size of FP8 weights, which are the only quantised safetensors that Luce reads. */
function fp8Block(path: string, file: z.infer<typeof configFile>): BlockSize | undefined {
  if (!file.quantization_config && !file.quantization) return undefined;
  // MLX names no method, and keeps its settings in `quantization`.
  const { quant_method: method = file.quantization ? "MLX" : "unnamed", weight_block_size: block } =
    file.quantization_config ?? {};
  if (method === "fp8" && block) return block;
  const kind = `${method} quantisation${method === "fp8" ? " without block scales" : ""}`;
  throw new ModelError(`${path} uses ${kind}, which Luce doesn't read; take a GGUF, or BF16 or Qwen's FP8 safetensors`);
}

export async function isFp8(folder: string): Promise<boolean> {
  return (await readJson(disk, join(folder, "config.json"), configFile)).quantization_config?.quant_method === "fp8";
}

async function readConfig(files: Files, path: string) {
  const file = await readJson(files, path, configFile);
  if (file.dflash_config)
    throw new ModelError(`${path} is a DFlash draft's; give the model, and this folder as its draft`);
  const architecture = architectureOfModelType(file.model_type, path);
  const block = fp8Block(path, file);
  const text = checked(textConfig, file.text_config ?? file, path);
  // RoPE's settings lie in one of three places, depending on the version of Transformers.
  const keys = { ...text, ...text.rope_parameters, ...text.rope_scaling };
  return {
    architecture,
    config: { architecture: architecture.name, ...architecture.configFromJson(keys, path) },
    block,
    tied: Boolean(file.tie_word_embeddings || text.tie_word_embeddings),
    eos: text.eos_token_id ?? [],
  };
}

/** The vision tower, which is read apart, all but the first layer of an MTP head, and RoPE's table. */
const UNUSED = /^(model\.)?(visual\.|mtp\.layers\.[1-9])|\.rotary_emb\.inv_freq$/;

/** The MTP head becomes the layer after the last. An unknown name stays as it is, so that its refusal quotes the file. */
function luceName(name: string, { weightNames }: Architecture, layers: number): string {
  const [, mtp = "", layer, part] = /^(?:model\.)?(?:language_model\.)?(mtp\.)?(?:layers\.(\d+)\.)?(.*)$/s.exec(name)!;
  const expert = /(?<=experts\.)\d+/.exec(part!)?.[0] ?? "N";
  const key = layer ? part!.replace(expert, "N") : mtp + part;
  const known = Object.hasOwn(weightNames, key) ? weightNames[key]!.replace(/N$/, expert) : undefined;
  if (mtp) return `blk.${layers}.${known ?? name}`;
  if (!known || Number(layer) >= layers) return name;
  return layer === undefined ? known : `blk.${layer}.${known}`;
}

async function describeFolder(
  files: Files,
  folder: string,
  { architecture, config, block }: Awaited<ReturnType<typeof readConfig>>,
  onNotice: (message: string) => void,
): Promise<ModelDescription> {
  const stored = withFp8Scaled(folder, await readSafetensors(files, folder, (name) => !UNUSED.test(name)), block);
  const hasMtp = stored.keys().some((name) => name.endsWith("mtp.fc.weight"));
  const used = stored.entries().filter(([name]) => hasMtp || !name.includes("mtp."));
  const named = new Map(used.map(([name, weight]) => [luceName(name, architecture, config.layers.length), weight]));
  const { weights, draftHead } = describeModel(folder, config, named, onNotice);
  const imported = (some: typeof weights): typeof weights =>
    new Map(
      some.entries().map(([name, weight]) => [name, architecture.importWeight?.(name, weight, config) ?? weight]),
    );
  return { config, weights: imported(weights), ...(draftHead && { draftHead: imported(draftHead) }) };
}

async function chatTemplate(
  files: Files,
  folder: string,
  config: z.infer<typeof tokenizerConfig>,
): Promise<string | undefined> {
  const own = await readWhole(files, join(folder, "chat_template.jinja"));
  if (own) return new TextDecoder().decode(own);
  const given = config.chat_template;
  return Array.isArray(given) ? given.find(({ name }) => name === "default")?.template : given;
}

/** A snapshot in the Hugging Face cache is named by its commit, so the repository's name is taken. */
export function folderName(folder: string): string {
  const path = resolve(folder);
  return /models--.+?--([^/\\]+)[/\\]snapshots[/\\][^/\\]+$/.exec(path)?.[1] ?? basename(path);
}

export function folderTower(
  folder: string,
  files: Files,
  model: ModelConfig,
  onNotice: (message: string) => void,
): Promise<Pick<ModelDescription, "tower">> {
  const find = async () => {
    const { vision_config } = await readJson(files, join(folder, "config.json"), configFile);
    const stored = await readSafetensors(files, folder, (name) => TOWER_IN_SAFETENSORS.test(name));
    return towerInSafetensors(folder, stored, vision_config);
  };
  return ownTower(find, model, onNotice);
}

export async function openFolder(
  folder: string,
  files: Files,
  onNotice: (message: string) => void,
): Promise<Omit<OpenedModel, "files">> {
  const settings = await readConfig(files, join(folder, "config.json"));
  const { architecture, config, tied, eos } = settings;
  const description = await describeFolder(files, folder, settings, onNotice);
  if (!tied && !description.weights.has("output.weight")) {
    throw new ModelError(`${folder} lacks lm_head.weight, and its config doesn't tie it to the embedding`);
  }
  const tokenizer = await readJson(files, join(folder, "tokenizer_config.json"), tokenizerConfig, {});
  const generation = await readJson(files, join(folder, "generation_config.json"), generationConfig, {});
  const vocabulary = await folderVocabulary(files, folder, tokenizer, config.vocabulary);
  const { temperature, top_k: topK, top_p: topP, min_p: minP } = generation;
  return {
    name: folderName(folder),
    description: { ...description, ...(await folderTower(folder, files, config, onNotice)) },
    vocabulary,
    chatTemplate: await chatTemplate(files, folder, tokenizer),
    stopTokens: stopTokens(vocabulary, [...eos, ...(generation.eos_token_id ?? [])]),
    advice: architecture.advice,
    sampling: recommendedSampling.parse({ temperature, topK, topP, minP }),
  };
}
