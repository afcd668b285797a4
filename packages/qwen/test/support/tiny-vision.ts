// @ts-nocheck: scripts import this file, and tests need no annotations.
// A tiny model with a vision tower, and drawings for it. After any change here, run `scripts/reference/vision.py`.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { QWEN35 } from "./templates.ts";
import { scratchFolder, seededIntegers, TINY_TOKENS, writeTinyModel } from "./tiny-models.ts";

const VISION_TOKENS = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>"];
const [START, PAD, END] = VISION_TOKENS.map((_, index) => TINY_TOKENS.length + index);

// Heads of 72 as in the large models, whose FFN's width is no multiple of 32 either.
export const VISION_CONFIG = {
  depth: 2,
  hidden_size: 288,
  num_heads: 4,
  intermediate_size: 176,
  num_position_embeddings: 49,
  out_hidden_size: 96,
};

/** Under their names in safetensors, without "model.visual.". */
export function towerTensors(outputWidth = VISION_CONFIG.out_hidden_size) {
  const { depth, hidden_size: width, intermediate_size: hidden, num_position_embeddings: positions } = VISION_CONFIG;
  const next = seededIntegers(3);
  const tensors = new Map();
  const uniform = (name, shape, centre, reach) => {
    const values = new Float32Array(shape.reduce((a, b) => a * b)).map(() => centre + reach * (next() / 2 ** 31 - 1));
    tensors.set(name, { shape, values });
  };
  const linear = (name, rows, inputs, gain = 1) => {
    uniform(`${name}.weight`, [rows, ...inputs], 0, gain * Math.sqrt(3 / inputs.reduce((a, b) => a * b)));
    uniform(`${name}.bias`, [rows], 0, 0.3);
  };
  const norm = (name) => {
    uniform(`${name}.weight`, [width], 1, 0.5);
    uniform(`${name}.bias`, [width], 0, 0.3);
  };
  linear("patch_embed.proj", width, [3, 2, 16, 16]);
  uniform("pos_embed.weight", [positions, width], 0, 1);
  for (let block = 0; block < depth; block++) {
    norm(`blocks.${block}.norm1`);
    // Large scores make attention sharp, so that RoPE matters.
    linear(`blocks.${block}.attn.qkv`, 3 * width, [width], 1.5);
    linear(`blocks.${block}.attn.proj`, width, [width]);
    norm(`blocks.${block}.norm2`);
    linear(`blocks.${block}.mlp.linear_fc1`, hidden, [width]);
    linear(`blocks.${block}.mlp.linear_fc2`, width, [hidden]);
  }
  norm("merger.norm");
  linear("merger.linear_fc1", 4 * width, [4 * width], 1.5);
  linear("merger.linear_fc2", outputWidth, [4 * width]);
  return tensors;
}

/** Writes the folder of a tiny "hybrid" or "moe" model that can see, with Qwen3.5's chat template. */
export function writeSeeingModel(kind = "hybrid", folder = join(scratchFolder(), "tiny-seeing")) {
  writeTinyModel(kind, folder, (tensors) => {
    for (const [name, tensor] of towerTensors()) tensors.set(`model.visual.${name}`, tensor);
  });
  const edit = (name, change) => {
    const json = JSON.parse(readFileSync(join(folder, name), "utf8"));
    writeFileSync(join(folder, name), JSON.stringify({ ...json, ...change(json) }));
  };
  edit("config.json", () => ({
    vision_config: VISION_CONFIG,
    vision_start_token_id: START,
    image_token_id: PAD,
    vision_end_token_id: END,
  }));
  edit("tokenizer.json", ({ added_tokens: added }) => ({
    added_tokens: [...added, ...VISION_TOKENS.map((content, index) => ({ ...added[0], id: START + index, content }))],
  }));
  edit("tokenizer_config.json", () => ({ chat_template: QWEN35 }));
  return folder;
}

/** A sharp image of ramps, hard-edged squares and noise. */
export function drawing(width, height, seed = 0) {
  const next = seededIntegers(seed);
  const rgb = new Uint8Array(3 * width * height).map((_, at) => {
    const [x, y] = [Math.floor(at / 3) % width, Math.floor(at / 3 / width)];
    return [x * (seed + 1) + 2 * y, (Math.floor(x / 37) + Math.floor(y / 23)) % 2 ? 255 : 0, next()][at % 3];
  });
  return sharp(rgb, { raw: { width, height, channels: 3 } });
}

export const png = (width, height, seed = 0) => drawing(width, height, seed).png().toBuffer();
