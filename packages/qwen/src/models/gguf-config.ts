import { z } from "zod";
import { ModelError } from "../errors.ts";
import { checked } from "../formats/files.ts";
import type { GgufFile } from "../formats/gguf-reader.ts";
import { layerCount, size } from "../formats/schemas.ts";
import { type DeltaConfig, isHybrid, type ModelConfig } from "./description.ts";
import { hybridLayers, unknownArchitecture, unsupported } from "./layout.ts";

/** Ollama gives head counts by layer, with 0 for a DeltaNet layer. */
const headCount = z.union([size, z.array(z.int().nonnegative())]);

const keys = z.object({
  block_count: layerCount,
  nextn_predict_layers: z.int().nonnegative().default(0),
  context_length: size,
  embedding_length: size,
  full_attention_interval: size.default(4),
  "attention.recurrent_layers": z.array(z.coerce.boolean()).optional(),
  "attention.head_count": headCount,
  "attention.head_count_kv": headCount.optional(),
  "attention.key_length": size.optional(),
  "attention.layer_norm_rms_epsilon": z.number().positive(),
  "rope.freq_base": z.number().positive().default(10_000),
  "rope.dimension_count": size.optional(),
  "rope.dimension_sections": z.tuple([z.int().min(0), z.int().min(0), z.int().min(0)], z.int()).default([11, 11, 10]),
});

const deltaKeys = z.object({
  "ssm.group_count": size,
  "ssm.time_step_rank": size,
  "ssm.state_size": size,
  "ssm.conv_kernel": size,
});

const denseKeys = z.object({ feed_forward_length: size });

const expertKeys = z.object({
  expert_count: size,
  expert_used_count: size,
  expert_feed_forward_length: size,
  expert_shared_feed_forward_length: size,
});

const ARCHITECTURES: readonly ModelConfig["architecture"][] = ["qwen35", "qwen35moe", "qwen3", "llama"];

function feedForwardConfig(
  path: string,
  own: Record<string, unknown>,
  mixture: boolean,
): Pick<ModelConfig, "ffnWidth" | "experts"> {
  if (!mixture && own.expert_count) throw unsupported(path, "a mixture of experts in another layout than Qwen3.5's");
  if (!mixture) return { ffnWidth: checked(denseKeys, own, path).feed_forward_length };
  const given = checked(expertKeys, own, path);
  return {
    ffnWidth: given.expert_feed_forward_length,
    experts: {
      count: given.expert_count,
      picks: given.expert_used_count,
      sharedWidth: given.expert_shared_feed_forward_length,
    },
  };
}

function refuseVariants(path: string, own: Record<string, unknown>, allKeys: string[]): void {
  const scaling = own["rope.scaling.type"];
  const factor = own["rope.scaling.factor"] ?? own["rope.scale_linear"];
  if (scaling === undefined ? factor && factor !== 1 : scaling !== "none") {
    throw unsupported(path, `scaled RoPE (${scaling ?? "linear"})`);
  }
  if (own["attention.sliding_window"]) throw unsupported(path, "sliding-window attention");
  if (own["attention.causal"] === false) throw unsupported(path, "attention that isn't causal");
  if (own["ssm.v_head_reordered"] === false) throw unsupported(path, "Ollama's layout with value heads not reordered");
  if (allKeys.some((key) => key.startsWith("prism.hadamard."))) throw unsupported(path, "Hadamard-rotated weights");
}

/** The MTP key can be set without its tensors, and `block_count` may or may not include the absent block. */
function ordinaryLayers({ tensors }: GgufFile, blocks: number, mtpBlocks: number): number {
  const last = `blk.${blocks - 1}`;
  const lastIsOrdinary = tensors.has(`${last}.attn_norm.weight`) && !tensors.has(`${last}.nextn.eh_proj.weight`);
  return lastIsOrdinary ? blocks : blocks - mtpBlocks;
}

function mixers(given: z.infer<typeof keys>, count: number): ModelConfig["layers"] {
  const kvHeads = given["attention.head_count_kv"];
  const byHeads = Array.isArray(kvHeads) && kvHeads.includes(0) ? kvHeads.map((heads) => heads === 0) : undefined;
  const recurrent = given["attention.recurrent_layers"] ?? byHeads;
  if (!recurrent) return hybridLayers(count, given.full_attention_interval);
  return Array.from({ length: count }, (_, i) => (recurrent[i] ? "delta" : "attention"));
}

function deltaConfig(given: z.infer<typeof deltaKeys>): DeltaConfig {
  return {
    keyHeads: given["ssm.group_count"],
    valueHeads: given["ssm.time_step_rank"],
    headSize: given["ssm.state_size"],
    convKernel: given["ssm.conv_kernel"],
  };
}

const largest = (count: number | number[]): number => [count].flat().reduce((a, b) => Math.max(a, b), 1);

export function ggufConfig(path: string, file: GgufFile): ModelConfig {
  const named = String(file.metadata["general.architecture"]);
  const architecture = ARCHITECTURES.find((known) => known === named);
  if (file.metadata["general.type"] === "adapter") {
    throw new ModelError(`${path} is a LoRA adapter; merge it into its base model first`);
  }
  if (!architecture) throw unknownArchitecture(path, named);
  const own = Object.fromEntries(
    Object.entries(file.metadata)
      .filter(([key]) => key.startsWith(`${architecture}.`))
      .map(([key, value]) => [key.slice(architecture.length + 1), value]),
  );
  refuseVariants(path, own, Object.keys(file.metadata));
  const given = checked(keys, own, path);
  const count = ordinaryLayers(file, given.block_count, given.nextn_predict_layers);
  if (count < 1 || (count < given.block_count && !file.tensors.has("blk.0.attn_norm.weight"))) {
    throw new ModelError(`${path} holds only an MTP head; give the main model's file, and this one as its mtp`);
  }
  const hybrid = isHybrid(architecture);
  const layers = hybrid ? mixers(given, count) : hybridLayers(count, 1);
  const heads = largest(given["attention.head_count"]);
  const headSize = given["attention.key_length"] ?? given.embedding_length / heads;
  const [time, height, width] = given["rope.dimension_sections"];
  return {
    architecture,
    vocabulary: file.tensors.get("token_embd.weight")?.shape[1] ?? 0,
    width: given.embedding_length,
    ...feedForwardConfig(path, own, architecture === "qwen35moe"),
    contextLength: given.context_length,
    epsilon: given["attention.layer_norm_rms_epsilon"],
    layers,
    attention: {
      heads,
      kvHeads: largest(given["attention.head_count_kv"] ?? heads),
      headSize,
      gated: hybrid,
      ropeBase: given["rope.freq_base"],
      ropeDimensions: given["rope.dimension_count"] ?? headSize,
      ropePairing: architecture === "llama" ? "adjacent" : "halves",
      ...(hybrid && { ropeSections: [time, height, width] as const }),
      qkNorm: architecture !== "llama",
    },
    ...(layers.includes("delta") && { delta: deltaConfig(checked(deltaKeys, own, path)) }),
  };
}
