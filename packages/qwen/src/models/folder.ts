import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { z } from "zod";
import { ModelError } from "../errors.ts";
import { checked, readJson, unsupported } from "../formats/files.ts";
import { readSafetensors } from "../formats/safetensors.ts";
import { recommendedSampling, tokenId } from "../formats/schemas.ts";
import { folderVocabulary, tokenizerConfig } from "../formats/vocabularies.ts";
import { stopTokens } from "../formats/vocabulary.ts";
import type { Architecture } from "./architecture.ts";
import type { ModelConfig, ModelDescription } from "./description.ts";
import { describeModel } from "./layout.ts";
import { architectureOfModelType } from "./registry.ts";
import type { OpenedModel } from "./types.ts";

/** The files that are read besides the weights. The first two must exist. */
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
  quantization_config: z.object({ quant_method: z.string().default("unnamed") }).optional(),
});

async function readConfig(path: string) {
  const file = await readJson(path, configFile);
  const architecture = architectureOfModelType(file.model_type, path);
  if (file.quantization_config) throw unsupported(path, `${file.quantization_config.quant_method} quantisation`);
  const text = checked(textConfig, file.text_config ?? file, path);
  // RoPE's settings lie in one of three places, depending on the version of Transformers.
  const keys = { ...text, ...text.rope_parameters, ...text.rope_scaling };
  return {
    architecture,
    config: { architecture: architecture.name, ...architecture.configFromJson(keys, path) },
    tied: Boolean(file.tie_word_embeddings || text.tie_word_embeddings),
    eos: text.eos_token_id ?? [],
  };
}

/** The vision tower, all but the first layer of an MTP head, and RoPE's table. */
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
  folder: string,
  architecture: Architecture,
  config: ModelConfig,
): Promise<ModelDescription> {
  const stored = await readSafetensors(folder, (name) => !UNUSED.test(name));
  const hasMtp = stored.keys().some((name) => name.endsWith("mtp.fc.weight"));
  const used = stored.entries().filter(([name]) => hasMtp || !name.includes("mtp."));
  const named = new Map(used.map(([name, weight]) => [luceName(name, architecture, config.layers.length), weight]));
  const { weights, draftHead } = describeModel(folder, config, named);
  const imported = (some: typeof weights): typeof weights =>
    new Map(
      some.entries().map(([name, weight]) => [name, architecture.importWeight?.(name, weight, config) ?? weight]),
    );
  return { config, weights: imported(weights), ...(draftHead && { draftHead: imported(draftHead) }) };
}

async function chatTemplate(folder: string, config: z.infer<typeof tokenizerConfig>): Promise<string | undefined> {
  const path = join(folder, "chat_template.jinja");
  if (existsSync(path)) return new TextDecoder().decode(await readFile(path));
  const given = config.chat_template;
  return Array.isArray(given) ? given.find(({ name }) => name === "default")?.template : given;
}

/** A snapshot in the Hugging Face cache is named by its commit, so the repository's name is taken. */
export function folderName(folder: string): string {
  const path = resolve(folder);
  return /models--.+?--([^/\\]+)[/\\]snapshots[/\\][^/\\]+$/.exec(path)?.[1] ?? basename(path);
}

export async function openFolder(folder: string): Promise<OpenedModel> {
  const { architecture, config, tied, eos } = await readConfig(join(folder, "config.json"));
  const description = await describeFolder(folder, architecture, config);
  if (!tied && !description.weights.has("output.weight")) {
    throw new ModelError(`${folder} lacks lm_head.weight, and its config doesn't tie it to the embedding`);
  }
  const tokenizer = await readJson(join(folder, "tokenizer_config.json"), tokenizerConfig, {});
  const generation = await readJson(join(folder, "generation_config.json"), generationConfig, {});
  const vocabulary = await folderVocabulary(folder, tokenizer, config.vocabulary);
  const { temperature, top_k: topK, top_p: topP, min_p: minP } = generation;
  return {
    name: folderName(folder),
    description,
    vocabulary,
    chatTemplate: await chatTemplate(folder, tokenizer),
    stopTokens: stopTokens(vocabulary, [...eos, ...(generation.eos_token_id ?? [])]),
    advice: architecture.advice,
    sampling: recommendedSampling.parse({ temperature, topK, topP, minP }),
  };
}
