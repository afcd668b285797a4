// Dense Qwen3.5, 3.6 and 3.8: Gated DeltaNet layers with gated attention among them, and an optional MTP head.
import { z } from "zod";
import { checked, unsupported } from "../formats/files.ts";
import { size } from "../formats/schemas.ts";
import { asF32, reordered } from "../formats/weights.ts";
import type { Architecture, Hyperparameters, Keys } from "./architecture.ts";
import type { DeltaConfig, ModelConfig, Weight } from "./description.ts";
import { TRANSFORMER_WEIGHT_NAMES, transformerFromGguf, transformerFromJson } from "./transformer.ts";

/** A GGUF adds a fourth section, which is empty. */
const pairs = z.int().min(0);
const ropeSections = z
  .tuple([pairs, pairs, pairs], pairs)
  .default([11, 11, 10])
  .transform(([time, height, width]) => [time, height, width] as const);

/** Unless the file lists which layers are recurrent, every `interval`-th layer is attention. */
function mixers(count: number, recurrent: readonly boolean[] | undefined, interval: number): ModelConfig["layers"] {
  const isRecurrent = (layer: number) => (recurrent ? recurrent[layer] : (layer + 1) % interval !== 0);
  return Array.from({ length: count }, (_, layer) => (isRecurrent(layer) ? "delta" : "attention"));
}

const ggufKeys = z.object({
  full_attention_interval: size.default(4),
  "attention.recurrent_layers": z.array(z.coerce.boolean()).optional(),
  "rope.dimension_sections": ropeSections,
});

const ggufDelta = z
  .object({ "ssm.group_count": size, "ssm.time_step_rank": size, "ssm.state_size": size, "ssm.conv_kernel": size })
  .transform((given) => ({
    keyHeads: given["ssm.group_count"],
    valueHeads: given["ssm.time_step_rank"],
    headSize: given["ssm.state_size"],
    convKernel: given["ssm.conv_kernel"],
  }));

function configFromGguf(keys: Keys, path: string): Hyperparameters {
  if (keys["ssm.v_head_reordered"] === false) throw unsupported(path, "Ollama's layout with value heads not reordered");
  const given = checked(ggufKeys, keys, path);
  const variant = { gated: true, qkNorm: true, ropeSections: given["rope.dimension_sections"] };
  const config = transformerFromGguf(keys, path, variant);
  // Ollama marks a DeltaNet layer by giving it no KV heads.
  const kvHeads = [keys["attention.head_count_kv"]].flat();
  const recurrent = given["attention.recurrent_layers"] ?? (kvHeads.includes(0) ? kvHeads.map((n) => !n) : undefined);
  const layers = mixers(config.layers.length, recurrent, given.full_attention_interval);
  return { ...config, layers, ...(layers.includes("delta") && { delta: checked(ggufDelta, keys, path) }) };
}

const jsonKeys = z.object({
  head_dim: size.default(256),
  partial_rotary_factor: z.number().positive().default(0.25),
  mrope_section: ropeSections,
  layer_types: z.array(z.string()).optional(),
  full_attention_interval: size.default(4),
  output_gate_type: z.string().default("swish"),
  linear_conv_kernel_dim: size.default(4),
  linear_key_head_dim: size.default(128),
  linear_value_head_dim: size.default(128),
  linear_num_key_heads: size.default(16),
  linear_num_value_heads: size.default(32),
});

function configFromJson(keys: Keys, path: string): Hyperparameters {
  const given = checked(jsonKeys, keys, path);
  if (given.linear_key_head_dim !== given.linear_value_head_dim) {
    throw unsupported(path, "DeltaNet keys and values of different sizes");
  }
  if (!["silu", "swish"].includes(given.output_gate_type))
    throw unsupported(path, `a ${given.output_gate_type} gate on DeltaNet's output`);
  const otherLayers = given.layer_types?.filter((type) => type !== "linear_attention");
  const config = transformerFromJson({ ...keys, head_dim: given.head_dim, layer_types: otherLayers }, path, {
    gated: true,
    qkNorm: true,
    ropeDimensions: Math.floor(given.head_dim * given.partial_rotary_factor),
    ropeSections: given.mrope_section,
  });
  const recurrent = given.layer_types?.map((type) => type === "linear_attention");
  const layers = mixers(config.layers.length, recurrent, given.full_attention_interval);
  const delta = {
    keyHeads: given.linear_num_key_heads,
    valueHeads: given.linear_num_value_heads,
    headSize: given.linear_key_head_dim,
    convKernel: given.linear_conv_kernel_dim,
  };
  return { ...config, layers, ...(layers.includes("delta") && { delta }) };
}

/** In Transformers, value head j reads key head ⌊j / ratio⌋. In a GGUF, it reads key head j mod keyHeads. */
function withValueHeadsReordered(part: string, weight: Weight, { keyHeads, valueHeads }: DeltaConfig): Weight {
  const ratio = valueHeads / keyHeads;
  const order = Array.from({ length: valueHeads }, (_, j) => (j % keyHeads) * ratio + Math.floor(j / keyHeads));
  if (["attn_gate", "ssm_alpha", "ssm_beta", "ssm_a", "ssm_dt"].includes(part)) return reordered(weight, order);
  if (part === "ssm_out") return reordered(weight, order, weight.shape[1]);
  if (part !== "attn_qkv" && part !== "ssm_conv1d") return weight;
  const queriesAndKeys = Array.from({ length: 2 * keyHeads }, (_, head) => head);
  return reordered(weight, [...queriesAndKeys, ...order.map((head) => 2 * keyHeads + head)]);
}

export const qwen35: Required<Architecture> = {
  name: "qwen35",
  modelTypes: ["qwen3_5", "qwen3_5_text"],
  title: "dense Qwen3.5 to 3.8",
  advice: {
    usual: { temperature: 1, topK: 20, topP: 0.95, minP: 0 },
    notThinking: { temperature: 0.7, topK: 20, topP: 0.8, minP: 0, presencePenalty: 1.5 },
  },
  configFromGguf,
  configFromJson,
  configToGguf: ({ config: { layers, attention, delta }, draftHead }) => ({
    "rope.dimension_sections": ["INT32", attention.ropeSections && [...attention.ropeSections, 0]],
    "attention.recurrent_layers": ["BOOL", layers.map((mixer) => mixer === "delta").concat(draftHead ? [false] : [])],
    "ssm.conv_kernel": ["UINT32", delta?.convKernel],
    "ssm.state_size": ["UINT32", delta?.headSize],
    "ssm.group_count": ["UINT32", delta?.keyHeads],
    "ssm.time_step_rank": ["UINT32", delta?.valueHeads],
    "ssm.inner_size": ["UINT32", delta && delta.valueHeads * delta.headSize],
  }),
  weightNames: {
    ...TRANSFORMER_WEIGHT_NAMES,
    "linear_attn.in_proj_qkv.weight": "attn_qkv.weight",
    "linear_attn.in_proj_z.weight": "attn_gate.weight",
    "linear_attn.in_proj_a.weight": "ssm_alpha.weight",
    "linear_attn.in_proj_b.weight": "ssm_beta.weight",
    "linear_attn.conv1d.weight": "ssm_conv1d.weight",
    "linear_attn.A_log": "ssm_a",
    "linear_attn.dt_bias": "ssm_dt.bias",
    "linear_attn.norm.weight": "ssm_norm.weight",
    "linear_attn.out_proj.weight": "ssm_out.weight",
    "mtp.fc.weight": "nextn.eh_proj.weight",
    "mtp.pre_fc_norm_embedding.weight": "nextn.enorm.weight",
    "mtp.pre_fc_norm_hidden.weight": "nextn.hnorm.weight",
    "mtp.norm.weight": "nextn.shared_head_norm.weight",
  },
  ggufAliases: { "post_attention_norm.weight": "ffn_norm.weight", ssm_dt: "ssm_dt.bias" },
  importWeight(name, weight, { delta }) {
    const part = name.replace(/^blk\.\d+\./, "").replace(/\.(weight|bias)$/, "");
    // Transformers stores these norms less 1, and the decay as the logarithm of its magnitude.
    if (part.endsWith("norm") && part !== "ssm_norm") return asF32(weight, (offset) => offset + 1);
    const converted = part === "ssm_a" ? asF32(weight, (log) => -Math.exp(log)) : weight;
    return delta ? withValueHeadsReordered(part, converted, delta) : converted;
  },
  exportWeight: (name, weight) => [name.replace("ffn_norm", "post_attention_norm"), weight],
};
