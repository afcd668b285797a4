// A hybrid of two layers as a safetensors folder. Its weights are multiples of 1/1024 that Q8_0 holds exactly.
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const scratch = realpathSync(mkdtempSync(join(tmpdir(), "luce-promises-")));
process.on("exit", () => rmSync(scratch, { recursive: true }));
process.env.HF_ASSETS_CACHE = join(scratch, "assets");
process.env.LUCE_TUNING_FILE = join(scratch, "tuning.json");

export const sample = (name: string): string => join(import.meta.dirname, "../samples", name);

type Weight = [gguf: string, transformers: string, shape: number[]];
const layer = (index: number, mixer: Weight[]): Weight[] =>
  [
    ...mixer,
    ["attn_norm.weight", "input_layernorm.weight", [64]] as Weight,
    ["post_attention_norm.weight", "post_attention_layernorm.weight", [64]] as Weight,
    ...["gate", "up", "down"].map((name): Weight => [`ffn_${name}.weight`, `mlp.${name}_proj.weight`, [64, 64]]),
  ].map(([gguf, transformers, shape]) => [`blk.${index}.${gguf}`, `model.layers.${index}.${transformers}`, shape]);

const WEIGHTS: Weight[] = [
  ["token_embd.weight", "model.embed_tokens.weight", [288, 64]],
  ["output_norm.weight", "model.norm.weight", [64]],
  ["output.weight", "lm_head.weight", [288, 64]],
  ...layer(0, [
    ["attn_qkv.weight", "linear_attn.in_proj_qkv.weight", [192, 64]],
    ["attn_gate.weight", "linear_attn.in_proj_z.weight", [64, 64]],
    ["ssm_alpha.weight", "linear_attn.in_proj_a.weight", [2, 64]],
    ["ssm_beta.weight", "linear_attn.in_proj_b.weight", [2, 64]],
    ["ssm_conv1d.weight", "linear_attn.conv1d.weight", [192, 1, 4]],
    ["ssm_a", "linear_attn.A_log", [2]],
    ["ssm_dt.bias", "linear_attn.dt_bias", [2]],
    ["ssm_norm.weight", "linear_attn.norm.weight", [32]],
    ["ssm_out.weight", "linear_attn.out_proj.weight", [64, 64]],
  ]),
  ...layer(1, [
    ["attn_q.weight", "self_attn.q_proj.weight", [256, 64]],
    ["attn_k.weight", "self_attn.k_proj.weight", [64, 64]],
    ["attn_v.weight", "self_attn.v_proj.weight", [64, 64]],
    ["attn_output.weight", "self_attn.o_proj.weight", [64, 128]],
    ["attn_q_norm.weight", "self_attn.q_norm.weight", [64]],
    ["attn_k_norm.weight", "self_attn.k_norm.weight", [64]],
  ]),
];

/** A weight's values as a GGUF holds them. Each block of 32 starts with 127/1024, which fixes Q8_0's scale. */
export function ggufValues(name: string, count: number): Float32Array {
  if (name.endsWith("ssm_a")) return new Float32Array(count).fill(-1);
  const noise = createHash("shake128", { outputLength: count }).update(name).digest();
  const centre = name.endsWith("norm.weight") ? 1 : 0;
  return Float32Array.from(noise, (byte, index) => centre + (index % 32 === 0 ? 127 : (byte % 255) - 127) / 1024);
}

/** Transformers keeps the logarithm of the decay, and most norms as offsets from 1. */
function transformersValues(name: string, count: number): Float32Array {
  if (name.endsWith("ssm_a")) return new Float32Array(count);
  const offset = /(?<!ssm_)norm\.weight$/.test(name) ? 1 : 0;
  return ggufValues(name, count).map((value) => value - offset);
}

export const u64 = (value: number): Buffer => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
export const product = (shape: number[]): number => shape.reduce((a, b) => a * b);

function safetensors(): Buffer {
  let end = 0;
  const entries = WEIGHTS.map(([, name, shape]) => {
    const start = end;
    end += 4 * product(shape);
    return [name, { dtype: "F32", shape, data_offsets: [start, end] }];
  });
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const data = WEIGHTS.map(([name, , shape]) => Buffer.from(transformersValues(name, product(shape)).buffer));
  return Buffer.concat([u64(header.length), header, ...data]);
}

/** One token for each byte, under the names that byte-level BPE gives them. */
function byteTokens(): Record<string, number> {
  let unprintable = 256;
  const isPrintable = (byte: number): boolean => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
  const names = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(isPrintable(byte) ? byte : unprintable++));
  return Object.fromEntries(names.map((name, byte) => [name, byte]));
}

const SETTINGS = {
  "config.json": {
    model_type: "qwen3_5_text",
    vocab_size: 288,
    hidden_size: 64,
    intermediate_size: 64,
    num_hidden_layers: 2,
    full_attention_interval: 2,
    num_attention_heads: 2,
    num_key_value_heads: 1,
    head_dim: 64,
    linear_key_head_dim: 32,
    linear_value_head_dim: 32,
    linear_num_key_heads: 2,
    linear_num_value_heads: 2,
    max_position_embeddings: 4096,
  },
  "tokenizer.json": {
    pre_tokenizer: {
      pretokenizers: [
        { type: "Digits", individual_digits: true },
        { type: "ByteLevel", add_prefix_space: false, use_regex: true },
      ],
    },
    added_tokens: ["<|im_start|>", "<|im_end|>"].map((content, index) => ({ id: 256 + index, content, special: true })),
    model: { vocab: byteTokens(), merges: [] },
  },
  "tokenizer_config.json": {
    eos_token: "<|im_end|>",
    chat_template:
      "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}" +
      "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}",
  },
};

export const folder = join(scratch, "tiny");
export const FOLDER_FILES = [...Object.keys(SETTINGS), "model.safetensors"];
mkdirSync(folder);
for (const [name, value] of Object.entries(SETTINGS)) writeFileSync(join(folder, name), JSON.stringify(value));
writeFileSync(join(folder, "model.safetensors"), safetensors());
