// @ts-nocheck: scripts import this file, and tests need no annotations.
// Tiny DFlash drafts with seeded weights, as Hugging Face folders. `scripts/reference/dflash_drafts.py` runs the reference
// implementation and llama.cpp's converter on them, so after any change here it has to be run again.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder, seededIntegers, TINY_VOCABULARY, writeSafetensors } from "./tiny-models.ts";

const WIDTH = 96;
const COMMON = {
  model_type: "qwen3",
  vocab_size: TINY_VOCABULARY,
  hidden_size: WIDTH,
  intermediate_size: 128,
  num_attention_heads: 4,
  num_key_value_heads: 2,
  head_dim: 64,
  max_position_embeddings: 4096,
  rms_norm_eps: 1e-6,
  rope_theta: 20_000,
  use_sliding_window: true,
};

const second = (targetLayers, taps) => ({
  ...COMMON,
  architectures: ["DFlash2DraftModel"],
  num_hidden_layers: 2,
  num_target_layers: targetLayers,
  layer_types: ["sliding_attention", "sliding_attention"],
  sliding_window: 48,
  is_causal: false,
  dflash_config: {
    block_size: 8,
    mask_token_id: 280,
    target_layer_ids: taps,
    conv_kernel_size: 2,
    conv_group_size: 16,
    selector_rank: 32,
    selector_top_k: 16,
  },
});

/** `gains` scale the matrices that they name. */
export const TINY_DRAFTS = {
  // Its keys take twice the room of its model's, as beside the 35B-A3B.
  first: {
    target: "hybrid",
    config: {
      ...COMMON,
      architectures: ["DFlashDraftModel"],
      head_dim: 128,
      num_hidden_layers: 3,
      num_target_layers: 6,
      layer_types: ["sliding_attention", "sliding_attention", "full_attention"],
      sliding_window: 24,
      block_size: 16,
      dflash_config: { mask_token_id: 275, target_layer_ids: [1, 2, 4] },
    },
  },
  second: { target: "moe", config: second(3, [0, 1]) },
  // Its FFN's hidden values and its residual stream reach the millions.
  huge: {
    target: "qwen3",
    config: second(2, [0]),
    gains: { up_proj: 2 ** 14, gate_proj: 2 ** 6, v_proj: 2 ** 6, o_proj: 2 ** 14 },
  },
};

export function tinyDraftTensors(kind) {
  const { config, gains = {} } = TINY_DRAFTS[kind];
  const { head_dim: head, intermediate_size: ffn, dflash_config: own } = config;
  const next = seededIntegers(7);
  const tensors = new Map();
  // The values are exact in F16, so that a copy in that type has the same reference.
  const uniform = (name, shape, centre, reach) => {
    const length = shape.reduce((a, b) => a * b);
    const values = Float32Array.from({ length }, () => Math.f16round(centre + reach * (next() / 2 ** 31 - 1)));
    tensors.set(name, { shape, values });
  };
  const matrix = (name, rows, columns, gain = 1) =>
    uniform(`${name}.weight`, [rows, columns], 0, gain * (gains[name.split(".").at(-1)] ?? 1) * Math.sqrt(3 / columns));
  const norm = (name, size, centre = 1) => uniform(`${name}.weight`, [size], centre, 0.5);

  matrix("fc", WIDTH, own.target_layer_ids.length * WIDTH);
  for (const name of ["hidden_norm", "norm"]) norm(name, WIDTH);
  for (let layer = 0; layer < config.num_hidden_layers; layer++) {
    const at = `layers.${layer}`;
    for (const name of ["input_layernorm", "post_attention_layernorm"]) norm(`${at}.${name}`, WIDTH);
    matrix(`${at}.self_attn.q_proj`, 4 * head, WIDTH);
    for (const name of ["k_proj", "v_proj"]) matrix(`${at}.self_attn.${name}`, 2 * head, WIDTH);
    // Sharp and strong attention makes every guess depend on the context.
    matrix(`${at}.self_attn.o_proj`, WIDTH, 4 * head, 3);
    norm(`${at}.self_attn.q_norm`, head, 2.5);
    norm(`${at}.self_attn.k_norm`, head);
    for (const name of ["gate_proj", "up_proj"]) matrix(`${at}.mlp.${name}`, ffn, WIDTH);
    matrix(`${at}.mlp.down_proj`, WIDTH, ffn);
    for (const name of own.conv_kernel_size ? ["attention_conv", "mlp_conv"] : []) {
      uniform(`${at}.${name}.base_kernel`, [2, 2, WIDTH], 0.5, 0.5);
      matrix(`${at}.${name}.kernel_projection`, (4 * WIDTH) / own.conv_group_size, WIDTH, 0.3);
    }
  }
  if (!own.selector_rank) return tensors;
  matrix("candidate_selector.hidden_projection", own.selector_rank, WIDTH);
  for (const name of ["predecessor", "successor"])
    uniform(`candidate_selector.${name}_codebook`, [TINY_VOCABULARY, own.selector_rank], 0, 0.8);
  return tensors;
}

/** Writes the draft and returns its folder. `edit` may change `{ config, tensors }` first. */
export function writeTinyDraft(kind, folder = join(scratchFolder(), `tiny-draft-${kind}`), edit = (_) => {}) {
  const parts = { config: structuredClone(TINY_DRAFTS[kind].config), tensors: tinyDraftTensors(kind) };
  edit(parts);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "config.json"), JSON.stringify(parts.config));
  writeSafetensors(join(folder, "model.safetensors"), parts.tensors);
  return folder;
}
