// What all architectures start from: a dense transformer with grouped-query attention, RoPE and SwiGLU.
import { z } from "zod";
import { checked, unsupported } from "../formats/files.ts";
import { layerCount, size } from "../formats/schemas.ts";
import type { Hyperparameters, Keys } from "./architecture.ts";
import type { AttentionConfig } from "./description.ts";

export const TRANSFORMER_WEIGHT_NAMES: Readonly<Record<string, string>> = {
  "embed_tokens.weight": "token_embd.weight",
  "norm.weight": "output_norm.weight",
  "lm_head.weight": "output.weight",
  "input_layernorm.weight": "attn_norm.weight",
  "post_attention_layernorm.weight": "ffn_norm.weight",
  "mlp.gate_proj.weight": "ffn_gate.weight",
  "mlp.up_proj.weight": "ffn_up.weight",
  "mlp.down_proj.weight": "ffn_down.weight",
  "self_attn.q_proj.weight": "attn_q.weight",
  "self_attn.k_proj.weight": "attn_k.weight",
  "self_attn.v_proj.weight": "attn_v.weight",
  "self_attn.o_proj.weight": "attn_output.weight",
  "self_attn.q_norm.weight": "attn_q_norm.weight",
  "self_attn.k_norm.weight": "attn_k_norm.weight",
};

/** How an architecture's attention differs from the plain kind. */
type Variant = Partial<AttentionConfig>;
const PLAIN = { gated: false, qkNorm: false, ropePairing: "halves" } as const;

/** Ollama gives a head count for each layer, with 0 for a layer without attention. */
const headCount = z.union([size, z.array(z.int().min(0)).transform((all) => all.reduce((a, b) => Math.max(a, b), 1))]);

const ggufKeys = z.object({
  block_count: layerCount,
  vocab_size: z.int(),
  context_length: size,
  embedding_length: size,
  feed_forward_length: size,
  "attention.head_count": headCount,
  "attention.head_count_kv": headCount.optional(),
  "attention.key_length": size.optional(),
  "attention.layer_norm_rms_epsilon": z.number().positive(),
  "rope.freq_base": z.number().positive().default(10_000),
  "rope.dimension_count": size.optional(),
});

export function transformerFromGguf(keys: Keys, path: string, variant: Variant): Hyperparameters {
  const scaling = keys["rope.scaling.type"];
  const factor = keys["rope.scaling.factor"] ?? keys["rope.scale_linear"];
  if (scaling === undefined ? factor && factor !== 1 : scaling !== "none") {
    throw unsupported(path, `scaled RoPE (${scaling ?? "linear"})`);
  }
  if (keys["attention.sliding_window"]) throw unsupported(path, "sliding-window attention");
  if (keys["attention.causal"] === false) throw unsupported(path, "attention that isn't causal");
  if (keys.expert_count) throw unsupported(path, "a mixture of experts in another layout than Qwen3.5's");

  const given = checked(ggufKeys, keys, path);
  const heads = given["attention.head_count"];
  const headSize = given["attention.key_length"] ?? given.embedding_length / heads;
  return {
    vocabulary: given.vocab_size,
    width: given.embedding_length,
    ffnWidth: given.feed_forward_length,
    contextLength: given.context_length,
    epsilon: given["attention.layer_norm_rms_epsilon"],
    layers: new Array(given.block_count).fill("attention"),
    attention: {
      heads,
      kvHeads: given["attention.head_count_kv"] ?? heads,
      headSize,
      ropeBase: given["rope.freq_base"],
      ropeDimensions: given["rope.dimension_count"] ?? headSize,
      ...PLAIN,
      ...variant,
    },
  };
}

/** Defaults are those of Transformers. */
const jsonKeys = z.object({
  vocab_size: size,
  hidden_size: size,
  intermediate_size: size,
  num_hidden_layers: layerCount,
  num_attention_heads: size,
  num_key_value_heads: size.optional(),
  head_dim: size.optional(),
  max_position_embeddings: size,
  rms_norm_eps: z.number().positive().default(1e-6),
  hidden_act: z.string().default("silu"),
  rope_theta: z.number().positive().default(10_000),
  layer_types: z.array(z.string()).default([]),
});

export function transformerFromJson(keys: Keys, path: string, variant: Variant): Hyperparameters {
  const given = checked(jsonKeys, keys, path);
  const scaling = [keys.rope_type, keys.type].find((type) => type && type !== "default");
  const layerType = given.layer_types.find((type) => type !== "full_attention");
  if (scaling) throw unsupported(path, `scaled RoPE (${scaling})`);
  if (layerType) throw unsupported(path, `the layer type ${layerType}`);
  if (keys.attention_bias || keys.mlp_bias) throw unsupported(path, "biases");
  if (keys.use_sliding_window) throw unsupported(path, "sliding-window attention");
  if (!["silu", "swish"].includes(given.hidden_act)) throw unsupported(path, `the activation ${given.hidden_act}`);

  const heads = given.num_attention_heads;
  const headSize = given.head_dim ?? given.hidden_size / heads;
  return {
    vocabulary: given.vocab_size,
    width: given.hidden_size,
    ffnWidth: given.intermediate_size,
    contextLength: given.max_position_embeddings,
    epsilon: Math.fround(given.rms_norm_eps),
    layers: new Array(given.num_hidden_layers).fill("attention"),
    attention: {
      heads,
      kvHeads: given.num_key_value_heads ?? heads,
      headSize,
      ropeBase: given.rope_theta,
      ropeDimensions: headSize,
      ...PLAIN,
      ...variant,
    },
  };
}
