// Gives Transformers' weights the names and conventions of a GGUF.

import { readSafetensors } from "../formats/safetensors.ts";
import { asF32, reordered } from "../formats/weights.ts";
import { type DeltaConfig, isHybrid, type ModelConfig, type ModelDescription, type Weight } from "./description.ts";
import { describe } from "./layout.ts";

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
    "mlp.gate.weight": "ffn_gate_inp.weight",
    "mlp.experts.gate_up_proj": "ffn_gate_up_exps.weight",
    "mlp.experts.down_proj": "ffn_down_exps.weight",
    "mlp.shared_expert_gate.weight": "ffn_gate_inp_shexp.weight",
    "mlp.shared_expert.gate_proj.weight": "ffn_gate_shexp.weight",
    "mlp.shared_expert.up_proj.weight": "ffn_up_shexp.weight",
    "mlp.shared_expert.down_proj.weight": "ffn_down_shexp.weight",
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

const DRAFT_HEAD_NAMES = new Map(
  Object.entries({
    "fc.weight": "nextn.eh_proj.weight",
    "pre_fc_norm_embedding.weight": "nextn.enorm.weight",
    "pre_fc_norm_hidden.weight": "nextn.hnorm.weight",
    "norm.weight": "nextn.shared_head_norm.weight",
  }),
);

/** Of an MTP head, only the first layer is used. */
const UNUSED = /^(model\.)?(visual\.|mtp\.layers\.[1-9])|\.rotary_emb\.inv_freq$/;

/** An unknown name stays as it is, to be refused under it. The MTP head becomes the layer after the last. */
function ggufName(name: string, layers: number): string {
  const [, mtp, layer, part] = /^(?:model\.)?(?:language_model\.)?(mtp\.)?(?:layers\.(\d+)\.)?(.*)$/s.exec(name)!;
  const [, expert, matrix] = /^mlp\.experts\.(\d+)\.(gate|up|down)_proj\.weight$/.exec(part!) ?? [];
  const known = expert ? `ffn_${matrix}_exps.weight.${expert}` : (mtp && !layer ? DRAFT_HEAD_NAMES : NAMES).get(part!);
  if (mtp) return `blk.${layers}.${known ?? name}`;
  if (!known || Number(layer) >= layers) return name;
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
  if (part.endsWith("norm") && part !== "ssm_norm") return asF32(weight, (offset) => offset + 1);
  const converted = part === "ssm_a" ? asF32(weight, (log) => -Math.exp(log)) : weight;
  return delta ? withHeadsDealt(part, converted, delta) : converted;
}

export async function describeFolder(folder: string, config: ModelConfig): Promise<ModelDescription> {
  const stored = await readSafetensors(folder, (name) => !UNUSED.test(name));
  const hasHead = stored.keys().some((name) => name.endsWith("mtp.fc.weight"));
  const used = stored.entries().filter(([name]) => hasHead || !name.includes("mtp."));
  const named = new Map(used.map(([name, weight]) => [ggufName(name, config.layers.length), weight]));
  const { weights, draftHead } = describe(folder, config, named);
  if (!isHybrid(config.architecture)) return { config, weights };
  const converted = (some: typeof weights): typeof weights =>
    new Map(some.entries().map(([name, weight]) => [name, hybridWeight(name, weight, config.delta)]));
  return { config, weights: converted(weights), ...(draftHead && { draftHead: converted(draftHead) }) };
}
