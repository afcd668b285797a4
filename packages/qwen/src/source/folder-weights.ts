// Gives Transformers' weights the names and conventions of a GGUF.
import type { DeltaConfig, ModelConfig, ModelDescription, Weight } from "../description.ts";
import { describe } from "./layout.ts";
import { readSafetensors } from "./safetensors.ts";
import { asF32, reordered } from "./weights.ts";

const NAMES = new Map(
  Object.entries({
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
    "linear_attn.in_proj_qkv.weight": "attn_qkv.weight",
    "linear_attn.in_proj_z.weight": "attn_gate.weight",
    "linear_attn.in_proj_a.weight": "ssm_alpha.weight",
    "linear_attn.in_proj_b.weight": "ssm_beta.weight",
    "linear_attn.conv1d.weight": "ssm_conv1d.weight",
    "linear_attn.A_log": "ssm_a",
    "linear_attn.dt_bias": "ssm_dt.bias",
    "linear_attn.norm.weight": "ssm_norm.weight",
    "linear_attn.out_proj.weight": "ssm_out.weight",
  }),
);

const NOT_OF_THE_TEXT_MODEL = /^(model\.)?(visual|mtp)\.|\.rotary_emb\.inv_freq$/;

/** An unknown name stays as it is, to be refused under it. */
function ggufName(name: string): string {
  const [, layer, part] = /^(?:model\.)?(?:language_model\.)?(?:layers\.(\d+)\.)?(.*)$/s.exec(name)!;
  const known = NAMES.get(part!);
  if (!known) return name;
  return layer === undefined ? known : `blk.${layer}.${known}`;
}

/** Transformers keeps the value heads of one key head together; a GGUF deals them out in turn. */
function withHeadsDealt(part: string, weight: Weight, { keyHeads, valueHeads }: DeltaConfig): Weight {
  const ratio = valueHeads / keyHeads;
  const order = Array.from({ length: valueHeads }, (_, j) => (j % keyHeads) * ratio + Math.floor(j / keyHeads));
  switch (part) {
    case "attn_qkv":
    case "ssm_conv1d": {
      const queriesAndKeys = Array.from({ length: 2 * keyHeads }, (_, head) => head);
      return reordered(weight, [...queriesAndKeys, ...order.map((head) => 2 * keyHeads + head)]);
    }
    case "attn_gate":
    case "ssm_alpha":
    case "ssm_beta":
    case "ssm_a":
    case "ssm_dt":
      return reordered(weight, order);
    case "ssm_out":
      return reordered(weight, order, weight.shape[1]);
    default:
      return weight;
  }
}

function hybridWeight(name: string, weight: Weight, delta: DeltaConfig | undefined): Weight {
  const part = name.replace(/^blk\.\d+\./, "").replace(/\.(weight|bias)$/, "");
  if (part.endsWith("_norm") && part !== "ssm_norm") return asF32(weight, (offset) => offset + 1);
  const converted = part === "ssm_a" ? asF32(weight, (log) => -Math.exp(log)) : weight;
  return delta ? withHeadsDealt(part, converted, delta) : converted;
}

export async function describeFolder(folder: string, config: ModelConfig): Promise<ModelDescription> {
  const stored = await readSafetensors(folder, (name) => !NOT_OF_THE_TEXT_MODEL.test(name));
  const description = describe(folder, config, new Map(stored.entries().map(([name, w]) => [ggufName(name), w])));
  if (config.architecture !== "qwen35") return description;
  const weights = new Map(
    description.weights.entries().map(([name, w]) => [name, hybridWeight(name, w, config.delta)]),
  );
  return { config, weights };
}
