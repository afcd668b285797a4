import { basename } from "node:path";
import { byteSize } from "@luce/ggml";
import { z } from "zod";
import { ModelError } from "../errors.ts";
import { checked, type Files, unsupported } from "../formats/files.ts";
import { type GgufFile, readGguf, type StoredWeight, storedWeight } from "../formats/gguf-reader.ts";
import { layerCount, recommendedSampling, size, tokenId } from "../formats/schemas.ts";
import { ggufVocabulary } from "../formats/vocabularies.ts";
import { stopTokens } from "../formats/vocabulary.ts";
import type { ModelConfig, ModelDescription, Weight } from "./description.ts";
import { attentionShapes, describeModel, describeMtpHead } from "./layout.ts";
import { architectureNamed } from "./registry.ts";
import type { OpenedModel } from "./types.ts";
import { ownTower, towerInGguf } from "./vision-files.ts";

export const PART_SUFFIX = /-\d{5}-of-(\d{5})\.gguf$/i;

const keys = z.object({
  "general.name": z.string().optional(),
  "tokenizer.chat_template": z.string().optional(),
  "tokenizer.ggml.eot_token_id": tokenId.optional(),
  "tokenizer.ggml.eos_token_ids": z.array(tokenId).default([]),
});

/** Any part of a split model opens the whole. */
export async function readParts(path: string, files: Files): Promise<GgufFile> {
  const file = await readGguf(path, files);
  const count = checked(size.max(99_999), file.metadata["split.count"] || 1, `${path}: split.count`);
  if (count === 1) return file;
  if (!PART_SUFFIX.test(path)) {
    throw new ModelError(`${path} is one of ${count} parts; keep their names, which end like -00001-of-00003.gguf`);
  }
  const parts: GgufFile[] = [];
  for (let number = 1; number <= count; number++) {
    const part = path.replace(PART_SUFFIX, (suffix) => `-${String(number).padStart(5, "0")}${suffix.slice(6)}`);
    if ((await files.size(part)) === undefined)
      throw new ModelError(`${part} is missing: it is part ${number} of ${count} of the model`);
    parts.push(part === path ? file : await readGguf(part, files));
  }
  return { metadata: parts[0]!.metadata, tensors: new Map(parts.flatMap((part) => [...part.tensors])) };
}

const blockKeys = z.object({ block_count: layerCount, nextn_predict_layers: z.int().min(0).default(0) });

/** Gives the config, and the file's number of blocks, which may count MTP blocks. */
function readConfig(path: string, { metadata, tensors }: GgufFile): { config: ModelConfig; blocks: number } {
  const name = String(metadata["general.architecture"]);
  if (metadata["general.type"] === "adapter") {
    throw new ModelError(`${path} is a LoRA adapter; merge it into its base model first`);
  }
  if (name === "clip")
    throw new ModelError(
      `${path} is a vision projector (mmproj); give the language model's file, and this one as its mmproj`,
    );
  if (name === "dflash")
    throw new ModelError(`${path} is a DFlash draft; give the model's file, and this one as its draft`);
  const architecture = architectureNamed(name, path);
  const entries = Object.entries(metadata);
  if (entries.some(([key]) => key.startsWith("prism.hadamard."))) throw unsupported(path, "Hadamard-rotated weights");
  const own = Object.fromEntries(
    entries.filter(([key]) => key.startsWith(`${name}.`)).map(([key, value]) => [key.slice(name.length + 1), value]),
  );

  // The MTP key can be set without its tensors, and `block_count` may or may not include the absent block.
  const { block_count: blocks, nextn_predict_layers: mtpBlocks } = checked(blockKeys, own, path);
  const has = (block: number, part: string): boolean => tensors.has(`blk.${block}.${part}.weight`);
  const layers = has(blocks - 1, "attn_norm") && !has(blocks - 1, "nextn.eh_proj") ? blocks : blocks - mtpBlocks;
  if (layers < 1 || (layers < blocks && !has(0, "attn_norm"))) {
    throw new ModelError(`${path} holds only an MTP head; give the main model's file, and this one as its mtp`);
  }
  const counted = { block_count: layers, vocab_size: tensors.get("token_embd.weight")?.shape[1] ?? 0 };
  return { config: { architecture: name, ...architecture.configFromGguf({ ...own, ...counted }, path) }, blocks };
}

/** The rows of a fused matrix are Q, then K, then V. V gets the rest, so that a wrong size fails the check of shapes. */
function splitQkv(fused: StoredWeight, config: ModelConfig): [string, Weight][] {
  const shapes = attentionShapes(config);
  const [width = 0, rows = 0] = fused.shape;
  const k = shapes["attn_q.weight"]![1]!;
  const v = k + shapes["attn_k.weight"]![1]!;
  const slice = (from: number, to: number): Weight =>
    storedWeight(fused.path, fused.offset + from * byteSize(fused.type, [width]), {
      type: fused.type,
      shape: [width, Math.max(to - from, 1)],
    });
  return [
    ["attn_q.weight", slice(0, k)],
    ["attn_k.weight", slice(k, v)],
    ["attn_v.weight", slice(v, rows)],
  ];
}

/** Leaves out vision tensors, Ollama's old MTP ones and all but the first MTP block. The rest get Luce's names. */
function textWeights(path: string, { tensors }: GgufFile, config: ModelConfig, blocks: number): Map<string, Weight> {
  const aliases = new Map(Object.entries(architectureNamed(config.architecture, path).ggufAliases ?? {}));
  const weights = new Map<string, Weight>();
  for (const [name, tensor] of tensors) {
    const [, layer, part] = /^blk\.(\d+)\.(.+)$/.exec(name) ?? [];
    if (part === undefined) {
      if (!/^(v|mm|mtp)\./.test(name)) weights.set(name, tensor);
      continue;
    }
    const inMtp = tensors.has(`blk.${layer}.nextn.eh_proj.weight`) && Number(layer) === config.layers.length;
    const mixer = inMtp ? "attention" : config.layers[Number(layer)];
    if (!mixer && Number(layer) < blocks) continue;
    const fused = mixer === "attention" && part === "attn_qkv.weight";
    const pieces: [string, Weight][] = fused ? splitQkv(tensor, config) : [[aliases.get(part) ?? part, tensor]];
    for (const [piece, weight] of pieces) weights.set(`blk.${layer}.${piece}`, weight);
  }
  return weights;
}

/** Opens an MTP head in a file of its own. The file's copies of the embedding and the LM head are not used. */
export async function openMtpHead(
  path: string,
  files: Files,
  config: ModelConfig,
): Promise<ModelDescription["draftHead"]> {
  const file = await readParts(path, files);
  const weights = textWeights(path, file, config, Number.POSITIVE_INFINITY);
  const own = new Map(weights.entries().filter(([name]) => name.startsWith(`blk.${config.layers.length}.`)));
  const head = describeMtpHead(path, config, own);
  if (!head)
    throw new ModelError(
      `${path} holds no MTP head for a ${config.architecture} model of ${config.layers.length} layers`,
    );
  return head;
}

export async function openGguf(
  path: string,
  files: Files,
  onNotice: (message: string) => void,
): Promise<Omit<OpenedModel, "files">> {
  const file = await readParts(path, files);
  const { metadata } = file;
  const { config, blocks } = readConfig(path, file);
  const description = describeModel(path, config, textWeights(path, file, config, blocks), onNotice);
  const tower = await ownTower(() => towerInGguf(path, file), config, onNotice);
  const vocabulary = ggufVocabulary(path, metadata);
  const given = checked(keys, metadata, path);
  const fileName = basename(path).replace(PART_SUFFIX, "");
  return {
    // A blob in a cache is named by its hash, which tells a user nothing.
    name: /[0-9a-f]{64}$/.test(fileName) ? (given["general.name"] ?? fileName) : fileName.replace(/\.gguf$/i, ""),
    description: { ...description, ...tower },
    vocabulary,
    chatTemplate: given["tokenizer.chat_template"],
    stopTokens: stopTokens(vocabulary, [
      given["tokenizer.ggml.eot_token_id"],
      ...given["tokenizer.ggml.eos_token_ids"],
    ]),
    advice: architectureNamed(config.architecture, path).advice,
    sampling: recommendedSampling.parse({
      temperature: metadata["general.sampling.temp"],
      topK: metadata["general.sampling.top_k"],
      topP: metadata["general.sampling.top_p"],
      minP: metadata["general.sampling.min_p"],
    }),
  };
}
