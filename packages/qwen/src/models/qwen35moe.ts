// Qwen3.5's layers, with routed experts and one shared expert in place of each FFN.
import { z } from "zod";
import { checked } from "../formats/files.ts";
import { size } from "../formats/schemas.ts";
import type { Architecture } from "./architecture.ts";
import { qwen35 } from "./qwen35.ts";

const ggufKeys = z.object({
  expert_count: size,
  expert_used_count: size,
  expert_feed_forward_length: size,
  expert_shared_feed_forward_length: size,
});

const jsonKeys = z.object({
  num_experts: size.default(256),
  num_experts_per_tok: size.default(8),
  moe_intermediate_size: size.default(512),
  shared_expert_intermediate_size: size.default(512),
});

export const qwen35moe: Architecture = {
  ...qwen35,
  name: "qwen35moe",
  modelTypes: ["qwen3_5_moe", "qwen3_5_moe_text"],
  title: "their mixtures of experts",
  configFromGguf(keys, path) {
    const given = checked(ggufKeys, keys, path);
    const { expert_count: count, expert_used_count: picks, expert_shared_feed_forward_length: sharedWidth } = given;
    const dense = { ...keys, expert_count: 0, feed_forward_length: given.expert_feed_forward_length };
    return { ...qwen35.configFromGguf(dense, path), experts: { count, picks, sharedWidth } };
  },
  configFromJson(keys, path) {
    const given = checked(jsonKeys, keys, path);
    const { num_experts: count, num_experts_per_tok: picks, shared_expert_intermediate_size: sharedWidth } = given;
    const dense = { ...keys, intermediate_size: given.moe_intermediate_size };
    return { ...qwen35.configFromJson(dense, path), experts: { count, picks, sharedWidth } };
  },
  configToGguf: (description) => ({
    ...qwen35.configToGguf(description),
    expert_count: ["UINT32", description.config.experts?.count],
    expert_used_count: ["UINT32", description.config.experts?.picks],
    expert_feed_forward_length: ["UINT32", description.config.ffnWidth],
    expert_shared_feed_forward_length: ["UINT32", description.config.experts?.sharedWidth],
  }),
  weightNames: {
    ...qwen35.weightNames,
    "mlp.gate.weight": "ffn_gate_inp.weight",
    "mlp.experts.gate_up_proj": "ffn_gate_up_exps.weight",
    "mlp.experts.down_proj": "ffn_down_exps.weight",
    "mlp.experts.N.gate_proj.weight": "ffn_gate_exps.weight.N",
    "mlp.experts.N.up_proj.weight": "ffn_up_exps.weight.N",
    "mlp.experts.N.down_proj.weight": "ffn_down_exps.weight.N",
    "mlp.shared_expert_gate.weight": "ffn_gate_inp_shexp.weight",
    "mlp.shared_expert.gate_proj.weight": "ffn_gate_shexp.weight",
    "mlp.shared_expert.up_proj.weight": "ffn_up_shexp.weight",
    "mlp.shared_expert.down_proj.weight": "ffn_down_shexp.weight",
  },
};
