// Reads Transformers' config.json. Defaults are those of Transformers.
import { z } from "zod";
import { checked, readJson } from "../formats/files.ts";
import { layerCount, size, tokenId } from "../formats/schemas.ts";
import { type DeltaConfig, isHybrid, type ModelConfig } from "./description.ts";
import { hybridLayers, unknownArchitecture, unsupported } from "./layout.ts";

const ARCHITECTURES = new Map<string, ModelConfig["architecture"]>([
  ["qwen3_5", "qwen35"],
  ["qwen3_5_text", "qwen35"],
  ["qwen3_5_moe", "qwen35moe"],
  ["qwen3_5_moe_text", "qwen35moe"],
  ["qwen3", "qwen3"],
  ["llama", "llama"],
]);

export const endTokens = z.union([tokenId.transform((id) => [id]), z.array(tokenId)]).optional();

/** A multimodal model keeps its language model's settings in `text_config`. */
const wrapper = z.looseObject({
  model_type: z.string(),
  text_config: z.looseObject({}).optional(),
  tie_word_embeddings: z.boolean().optional(),
  quantization_config: z.object({ quant_method: z.string().default("unnamed") }).optional(),
});

const rope = z.object({
  rope_type: z.string().optional(),
  type: z.string().optional(),
  rope_theta: z.number().positive().optional(),
  partial_rotary_factor: z.number().positive().optional(),
  mrope_section: z.tuple([tokenId, tokenId, tokenId]).optional(),
});

const settings = z.object({
  vocab_size: size,
  hidden_size: size,
  num_hidden_layers: layerCount,
  num_attention_heads: size,
  num_key_value_heads: size.optional(),
  head_dim: size.optional(),
  max_position_embeddings: size,
  rms_norm_eps: z.number().positive().default(1e-6),
  hidden_act: z.string().default("silu"),
  tie_word_embeddings: z.boolean().optional(),
  eos_token_id: endTokens,
  attention_bias: z.boolean().optional(),
  mlp_bias: z.boolean().optional(),
  use_sliding_window: z.boolean().optional(),
  rope_theta: rope.shape.rope_theta,
  partial_rotary_factor: rope.shape.partial_rotary_factor,
  rope_parameters: rope.optional(),
  rope_scaling: rope.optional(),
  layer_types: z.array(z.string()).optional(),
  full_attention_interval: size.default(4),
  linear_conv_kernel_dim: size.default(4),
  linear_key_head_dim: size.default(128),
  linear_value_head_dim: size.default(128),
  linear_num_key_heads: size.default(16),
  linear_num_value_heads: size.default(32),
});
type Settings = z.infer<typeof settings>;

const dense = z.object({ intermediate_size: size }).transform((given) => ({ ffnWidth: given.intermediate_size }));

const mixture = z
  .object({
    num_experts: size.default(256),
    num_experts_per_tok: size.default(8),
    moe_intermediate_size: size.default(512),
    shared_expert_intermediate_size: size.default(512),
  })
  .transform((given) => ({
    ffnWidth: given.moe_intermediate_size,
    experts: {
      count: given.num_experts,
      picks: given.num_experts_per_tok,
      sharedWidth: given.shared_expert_intermediate_size,
    },
  }));

function refuseVariants(path: string, given: Settings): void {
  for (const parameters of [given.rope_scaling, given.rope_parameters]) {
    const type = parameters?.rope_type ?? parameters?.type ?? "default";
    if (type !== "default") throw unsupported(path, `scaled RoPE (${type})`);
  }
  if (given.attention_bias || given.mlp_bias) throw unsupported(path, "biases");
  if (given.use_sliding_window) throw unsupported(path, "sliding-window attention");
  if (!["silu", "swish"].includes(given.hidden_act)) throw unsupported(path, `the activation ${given.hidden_act}`);
}

function mixers(path: string, given: Settings, hybrid: boolean): ModelConfig["layers"] {
  const types = given.layer_types;
  if (!types) return hybridLayers(given.num_hidden_layers, hybrid ? given.full_attention_interval : 1);
  return Array.from({ length: given.num_hidden_layers }, (_, i) => {
    if (types[i] === "full_attention") return "attention";
    if (types[i] === "linear_attention" && hybrid) return "delta";
    throw unsupported(path, `the layer type ${types[i]}`);
  });
}

function deltaConfig(path: string, given: Settings): DeltaConfig {
  if (given.linear_key_head_dim !== given.linear_value_head_dim) {
    throw unsupported(path, "DeltaNet keys and values of different sizes");
  }
  return {
    keyHeads: given.linear_num_key_heads,
    valueHeads: given.linear_num_value_heads,
    headSize: given.linear_key_head_dim,
    convKernel: given.linear_conv_kernel_dim,
  };
}

export async function folderConfig(path: string): Promise<{ config: ModelConfig; tied: boolean; eos: number[] }> {
  const outer = await readJson(path, wrapper);
  const architecture = ARCHITECTURES.get(outer.model_type);
  if (!architecture) throw unknownArchitecture(path, outer.model_type);
  if (outer.quantization_config) throw unsupported(path, `${outer.quantization_config.quant_method} quantisation`);
  const given = checked(settings, outer.text_config ?? outer, path);
  refuseVariants(path, given);

  const hybrid = isHybrid(architecture);
  const layers = mixers(path, given, hybrid);
  const heads = given.num_attention_heads;
  const headSize = given.head_dim ?? (hybrid ? 256 : architecture === "qwen3" ? 128 : given.hidden_size / heads);
  const { rope_theta, partial_rotary_factor, mrope_section } = {
    ...given,
    ...given.rope_parameters,
    ...given.rope_scaling,
  };
  const config: ModelConfig = {
    architecture,
    vocabulary: given.vocab_size,
    width: given.hidden_size,
    ...checked<{ ffnWidth: number }>(architecture === "qwen35moe" ? mixture : dense, outer.text_config ?? outer, path),
    contextLength: given.max_position_embeddings,
    epsilon: Math.fround(given.rms_norm_eps),
    layers,
    attention: {
      heads,
      kvHeads: given.num_key_value_heads ?? heads,
      headSize,
      gated: hybrid,
      ropeBase: rope_theta ?? 10_000,
      ropeDimensions: hybrid ? Math.floor(headSize * (partial_rotary_factor ?? 0.25)) : headSize,
      ropePairing: "halves",
      ...(hybrid && { ropeSections: mrope_section ?? [11, 11, 10] }),
      qkNorm: architecture !== "llama",
    },
    ...(layers.includes("delta") && { delta: deltaConfig(path, given) }),
  };
  return {
    config,
    tied: Boolean(outer.tie_word_embeddings || given.tie_word_embeddings),
    eos: given.eos_token_id ?? [],
  };
}
