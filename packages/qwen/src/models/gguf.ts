import { existsSync } from "node:fs";
import { basename } from "node:path";
import { byteSize } from "@luce/ggml";
import { z } from "zod";
import { ModelError } from "../errors.ts";
import { checked } from "../formats/files.ts";
import { type GgufFile, readGguf, type StoredWeight, storedWeight } from "../formats/gguf-reader.ts";
import { recommendedSampling, size, tokenId } from "../formats/schemas.ts";
import { ggufVocabulary } from "../formats/vocabularies.ts";
import { stopTokens } from "../formats/vocabulary.ts";
import type { ModelConfig, ModelDescription, Weight } from "./description.ts";
import { ggufConfig } from "./gguf-config.ts";
import { attentionShapes, describe, describeDraftHead } from "./layout.ts";
import type { OpenedModel } from "./types.ts";

export const PART_SUFFIX = /-\d{5}-of-(\d{5})\.gguf$/i;

const keys = z.object({
  "general.name": z.string().optional(),
  "tokenizer.chat_template": z.string().optional(),
  "tokenizer.ggml.eot_token_id": tokenId.optional(),
  "tokenizer.ggml.eos_token_ids": z.array(tokenId).default([]),
});

/** Any part of a split model opens the whole. */
async function readParts(path: string): Promise<GgufFile> {
  const file = await readGguf(path);
  const count = checked(size.max(99_999), file.metadata["split.count"] || 1, `${path}: split.count`);
  if (count === 1) return file;
  if (!PART_SUFFIX.test(path)) {
    throw new ModelError(`${path} is one of ${count} parts; keep their names, which end like -00001-of-00003.gguf`);
  }
  const parts: GgufFile[] = [];
  for (let number = 1; number <= count; number++) {
    const part = path.replace(PART_SUFFIX, (suffix) => `-${String(number).padStart(5, "0")}${suffix.slice(6)}`);
    if (!existsSync(part)) throw new ModelError(`${part} is missing: it is part ${number} of ${count} of the model`);
    parts.push(part === path ? file : await readGguf(part));
  }
  return { metadata: parts[0]!.metadata, tensors: new Map(parts.flatMap((part) => [...part.tensors])) };
}

/** Q, K and V follow one another as rows. V takes what is left, so that a wrong size shows in its shape. */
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

const ALIASES = new Map([
  ["post_attention_norm.weight", "ffn_norm.weight"],
  ["ssm_dt", "ssm_dt.bias"],
]);

/** Leaves out vision tensors, Ollama's old MTP ones and all but the first MTP block. The rest get uniform names. */
function textWeights({ tensors }: GgufFile, config: ModelConfig, blocks: number): Map<string, Weight> {
  const weights = new Map<string, Weight>();
  for (const [name, tensor] of tensors) {
    const [, layer, part] = /^blk\.(\d+)\.(.+)$/.exec(name) ?? [];
    if (part === undefined) {
      if (!/^(v|mm|mtp)\./.test(name)) weights.set(name, tensor);
      continue;
    }
    const inHead = tensors.has(`blk.${layer}.nextn.eh_proj.weight`) && Number(layer) === config.layers.length;
    const mixer = inHead ? "attention" : config.layers[Number(layer)];
    if (!mixer && Number(layer) < blocks) continue;
    const fused = mixer === "attention" && part === "attn_qkv.weight";
    const pieces: [string, Weight][] = fused ? splitQkv(tensor, config) : [[ALIASES.get(part) ?? part, tensor]];
    for (const [piece, weight] of pieces) weights.set(`blk.${layer}.${piece}`, weight);
  }
  return weights;
}

/** The MTP head in a file of its own. Its copies of the embedding and the LM head are left there. */
export async function openDraftHead(path: string, config: ModelConfig): Promise<ModelDescription["draftHead"]> {
  const file = await readParts(path);
  const weights = textWeights(file, config, Number.POSITIVE_INFINITY);
  const own = new Map(weights.entries().filter(([name]) => name.startsWith(`blk.${config.layers.length}.`)));
  const head = describeDraftHead(path, config, own);
  if (!head)
    throw new ModelError(
      `${path} holds no MTP head for a ${config.architecture} model of ${config.layers.length} layers`,
    );
  return head;
}

export async function openGguf(path: string): Promise<OpenedModel> {
  const file = await readParts(path);
  const { metadata } = file;
  const config = ggufConfig(path, file);
  const blocks = Number(metadata[`${config.architecture}.block_count`]);
  const description = describe(path, config, textWeights(file, config, blocks));
  const vocabulary = ggufVocabulary(path, metadata);
  const given = checked(keys, metadata, path);
  const fileName = basename(path).replace(PART_SUFFIX, "");
  return {
    // A blob in a cache is named by its hash, which tells a user nothing.
    name: /[0-9a-f]{64}$/.test(fileName) ? (given["general.name"] ?? fileName) : fileName.replace(/\.gguf$/i, ""),
    description,
    vocabulary,
    chatTemplate: given["tokenizer.chat_template"],
    stopTokens: stopTokens(vocabulary, [
      given["tokenizer.ggml.eot_token_id"],
      ...given["tokenizer.ggml.eos_token_ids"],
    ]),
    sampling: recommendedSampling.parse({
      temperature: metadata["general.sampling.temp"],
      topK: metadata["general.sampling.top_k"],
      topP: metadata["general.sampling.top_p"],
      minP: metadata["general.sampling.min_p"],
    }),
  };
}
