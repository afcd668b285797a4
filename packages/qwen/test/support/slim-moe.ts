import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeTinyModel } from "./tiny-models.ts";

const FEWER_HEADS = {
  num_attention_heads: 2,
  num_key_value_heads: 1,
  linear_num_key_heads: 1,
  linear_num_value_heads: 2,
  mtp_num_hidden_layers: 0,
};
/** The shapes that those heads give, by the end of a tensor's name. */
const SHAPES = {
  "q_proj.weight": [256, 96],
  "k_proj.weight": [64, 96],
  "v_proj.weight": [64, 96],
  "o_proj.weight": [96, 128],
  "in_proj_qkv.weight": [128, 96],
  "in_proj_z.weight": [64, 96],
  "in_proj_a.weight": [2, 96],
  "in_proj_b.weight": [2, 96],
  "out_proj.weight": [96, 64],
  "conv1d.weight": [128, 1, 4],
  A_log: [2],
  dt_bias: [2],
};

/** The tiny mixture with fewer heads and no MTP head, for tests that run many long prompts. Gives its folder. */
export function writeSlimMoe() {
  const folder = writeTinyModel("moe", undefined, (tensors) => {
    for (const [name, { values }] of tensors) {
      const shape = Object.entries(SHAPES).find(([end]) => name.endsWith(`.${end}`))?.[1];
      const count = shape?.reduce((a, b) => a * b);
      if (name.startsWith("mtp.")) tensors.delete(name);
      else if (shape) tensors.set(name, { shape, values: values.slice(0, count) });
    }
  });
  const path = join(folder, "config.json");
  const config = JSON.parse(readFileSync(path, "utf8"));
  writeFileSync(path, JSON.stringify({ ...config, text_config: { ...config.text_config, ...FEWER_HEADS } }));
  return folder;
}
