// @ts-nocheck: scripts import this file, and tests need no annotations.
// Tiny F32 models with seeded weights, as Hugging Face folders. `scripts/reference/tiny.py` runs Transformers and
// llama.cpp's converter on them, so after any change here it has to be run again.
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PIPELINES } from "../../src/formats/vocabulary.ts";
import { BYTE_CHARACTERS } from "../../src/frontend/text/byte-level.ts";

export type TinyKind = "hybrid" | "moe" | "qwen3";

const MERGES = ["Ġ t", "h e", "Ġt he", "i n", "e r", "Ġ a", "o n", "Ċ Ċ"];
const CONTROL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"];
const TAGS = ["<think>", "</think>"];
const WORDS = [...BYTE_CHARACTERS, ...MERGES.map((merge) => merge.replace(" ", ""))];
/** Ids 0 to 255 are the bytes. The ids after these, up to the vocabulary's size, are padding. */
export const TINY_TOKENS = [...WORDS, ...CONTROL, ...TAGS];
export const TINY_VOCABULARY = 288;

const TEMPLATE = `{%- for message in messages %}
  {%- if message.role == 'system' and not loop.first %}{{- raise_exception('The system message must be first.') }}{%- endif %}
  {{- '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{- '<|im_start|>assistant\\n' }}{%- endif %}`;

const COMMON = {
  vocab_size: TINY_VOCABULARY,
  hidden_size: 96,
  intermediate_size: 160,
  head_dim: 64,
  hidden_act: "silu",
  max_position_embeddings: 4096,
  rms_norm_eps: 1e-6,
  eos_token_id: TINY_TOKENS.indexOf("<|im_end|>"),
};

// The 27B's head ratios, 6 and 3, with two groups of each so that a wrong grouping shows. A second attention layer
// and a DeltaNet layer after the first catch pools that are indexed by the wrong layer number.
const HYBRID = {
  ...COMMON,
  model_type: "qwen3_5_text",
  num_hidden_layers: 6,
  full_attention_interval: 3,
  layer_types: Array.from({ length: 6 }, (_, i) => (i % 3 === 2 ? "full_attention" : "linear_attention")),
  num_attention_heads: 12,
  num_key_value_heads: 2,
  linear_num_key_heads: 2,
  linear_num_value_heads: 6,
  linear_key_head_dim: 32,
  linear_value_head_dim: 32,
  linear_conv_kernel_dim: 4,
  rope_parameters: {
    rope_type: "default",
    rope_theta: 50_000,
    partial_rotary_factor: 0.25,
    mrope_interleaved: true,
    mrope_section: [3, 3, 2],
  },
};

// Its shared expert is wider than the others. It has a whole MTP head, whose experts are stored one by one.
const MOE = {
  ...HYBRID,
  model_type: "qwen3_5_moe_text",
  num_hidden_layers: 3,
  layer_types: HYBRID.layer_types.slice(0, 3),
  intermediate_size: undefined,
  num_experts: 10,
  num_experts_per_tok: 3,
  moe_intermediate_size: 32,
  shared_expert_intermediate_size: 64,
  mtp_num_hidden_layers: 1,
};

const QWEN3 = {
  ...COMMON,
  architectures: ["Qwen3ForCausalLM"],
  model_type: "qwen3",
  num_hidden_layers: 2,
  num_attention_heads: 4,
  num_key_value_heads: 2,
  rope_theta: 1_000_000,
  rope_scaling: null,
  tie_word_embeddings: true,
};

const CONFIGS = {
  hybrid: {
    architectures: ["Qwen3_5ForConditionalGeneration"],
    model_type: "qwen3_5",
    text_config: HYBRID,
    tie_word_embeddings: false,
  },
  moe: {
    architectures: ["Qwen3_5MoeForConditionalGeneration"],
    model_type: "qwen3_5_moe",
    text_config: MOE,
    tie_word_embeddings: false,
  },
  qwen3: QWEN3,
};

/** Xorshift: the same unsigned 32-bit integers on every machine. */
export function seededIntegers(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) | 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return state >>> 0;
  };
}

function tinyTensors(kind) {
  const hybrid = kind !== "qwen3";
  const config = { hybrid: HYBRID, moe: MOE, qwen3: QWEN3 }[kind];
  const { hidden_size: width, intermediate_size: ffn, head_dim: head } = config;
  const next = seededIntegers(hybrid ? 1 : 2);
  const tensors = new Map();
  const uniform = (name, shape, centre, reach) => {
    const values = new Float32Array(shape.reduce((a, b) => a * b));
    for (let i = 0; i < values.length; i++) values[i] = centre + reach * (next() / 2 ** 31 - 1);
    tensors.set(name, { shape, values });
  };
  // A product keeps the size of its input, so every gate and score works over its whole range.
  const matrix = (name, rows, columns) => uniform(`${name}.weight`, [rows, columns], 0, Math.sqrt(3 / columns));
  const norm = (name, size) => uniform(`${name}.weight`, [size], hybrid ? 0 : 1, 0.5);

  const attention = (at) => {
    const queries = config.num_attention_heads * head;
    matrix(`${at}.q_proj`, hybrid ? 2 * queries : queries, width);
    matrix(`${at}.k_proj`, config.num_key_value_heads * head, width);
    matrix(`${at}.v_proj`, config.num_key_value_heads * head, width);
    uniform(`${at}.o_proj.weight`, [width, queries], 0, 3 * Math.sqrt(3 / queries));
    uniform(`${at}.q_norm.weight`, [head], hybrid ? 1 : 2, 0.5);
    norm(`${at}.k_norm`, head);
  };
  const delta = (at) => {
    const { linear_num_value_heads: heads, linear_key_head_dim: size } = HYBRID;
    const channels = (2 * HYBRID.linear_num_key_heads + heads) * size;
    matrix(`${at}.in_proj_qkv`, channels, width);
    matrix(`${at}.in_proj_z`, heads * size, width);
    matrix(`${at}.in_proj_a`, heads, width);
    matrix(`${at}.in_proj_b`, heads, width);
    matrix(`${at}.out_proj`, width, heads * size);
    uniform(`${at}.conv1d.weight`, [channels, 1, 4], 0, 1);
    // Some heads forget within a few tokens, and some remember for a hundred.
    uniform(`${at}.A_log`, [heads], -2.5, 2.5);
    uniform(`${at}.dt_bias`, [heads], 0, 1);
    uniform(`${at}.norm.weight`, [size], 1, 0.5);
  };

  const feedForward = (at, hidden) => {
    matrix(`${at}.gate_proj`, hidden, width);
    matrix(`${at}.up_proj`, hidden, width);
    matrix(`${at}.down_proj`, width, hidden);
  };
  const mixture = (at, fused) => {
    const { num_experts: count, moe_intermediate_size: hidden } = MOE;
    matrix(`${at}.gate`, count, width);
    if (fused) {
      uniform(`${at}.experts.gate_up_proj`, [count, 2 * hidden, width], 0, Math.sqrt(3 / width));
      uniform(`${at}.experts.down_proj`, [count, width, hidden], 0, 3 * Math.sqrt(3 / hidden));
    } else for (let expert = 0; expert < count; expert++) feedForward(`${at}.experts.${expert}`, hidden);
    feedForward(`${at}.shared_expert`, MOE.shared_expert_intermediate_size);
    matrix(`${at}.shared_expert_gate`, 1, width);
  };

  const root = hybrid ? "model.language_model" : "model";
  uniform(`${root}.embed_tokens.weight`, [TINY_VOCABULARY, width], 0, hybrid ? 1.5 : 0.4);
  for (let layer = 0; layer < config.num_hidden_layers; layer++) {
    const at = `${root}.layers.${layer}`;
    norm(`${at}.input_layernorm`, width);
    if (hybrid && HYBRID.layer_types[layer] === "linear_attention") delta(`${at}.linear_attn`);
    else attention(`${at}.self_attn`);
    norm(`${at}.post_attention_layernorm`, width);
    if (kind === "moe") mixture(`${at}.mlp`, true);
    else feedForward(`${at}.mlp`, ffn);
  }
  norm(`${root}.norm`, width);
  if (hybrid) {
    uniform("lm_head.weight", [TINY_VOCABULARY, width], 0, 0.4);
    // Real checkpoints carry a vision tower, which is passed over, as is a part of an MTP head.
    norm("model.visual.merger.norm", width);
    norm("mtp.norm", width);
  }
  if (kind === "moe") {
    matrix("mtp.fc", width, 2 * width);
    for (const name of ["pre_fc_norm_embedding", "pre_fc_norm_hidden"]) norm(`mtp.${name}`, width);
    for (const name of ["input_layernorm", "post_attention_layernorm"]) norm(`mtp.layers.0.${name}`, width);
    attention("mtp.layers.0.self_attn");
    mixture("mtp.layers.0.mlp", false);
  }
  return tensors;
}

/** `tensors` holds pairs of a name and `{ shape, values, dtype? }`, where `values` is a typed array. */
export function writeSafetensors(path, tensors) {
  const header = { __metadata__: { format: "pt" } };
  const data = [];
  let end = 0;
  for (const [name, { shape, values, dtype = "F32" }] of tensors) {
    header[name] = { dtype, shape, data_offsets: [end, end + values.byteLength] };
    data.push(new Uint8Array(values.buffer));
    end += values.byteLength;
  }
  const json = JSON.stringify(header);
  const text = Buffer.from(json.padEnd(Math.ceil(json.length / 8) * 8));
  writeFileSync(path, Buffer.concat([new Uint8Array(BigUint64Array.of(BigInt(text.length)).buffer), text, ...data]));
}

function tokenizerFile(kind) {
  const { normalizer, pretokenizers } = PIPELINES[kind === "qwen3" ? "qwen2" : "qwen35"];
  const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false };
  return {
    version: "1.0",
    added_tokens: [...CONTROL, ...TAGS].map((content) => ({
      id: TINY_TOKENS.indexOf(content),
      content,
      special: CONTROL.includes(content),
      ...flags,
    })),
    normalizer,
    pre_tokenizer: { type: "Sequence", pretokenizers },
    decoder: pretokenizers[1],
    model: { type: "BPE", vocab: Object.fromEntries(WORDS.map((word, id) => [word, id])), merges: MERGES },
  };
}

const SCRATCH = join(import.meta.dirname, "../../node_modules/.cache/test-scratch");
const SCRATCH_LIFE_MS = 10 * 60_000;

/** A fresh folder with a space in its path. Vitest ends its workers abruptly, so later calls clear old ones away. */
export function scratchFolder() {
  mkdirSync(SCRATCH, { recursive: true });
  for (const name of readdirSync(SCRATCH)) {
    if (Number.parseInt(name, 10) > Date.now() - SCRATCH_LIFE_MS) continue;
    rmSync(join(SCRATCH, name), { recursive: true, force: true });
  }
  return mkdtempSync(join(SCRATCH, `${Date.now()} `));
}

/** Writes the model and returns its folder. `edit` may change the map of tensors first. */
export function writeTinyModel(kind: TinyKind, folder = join(scratchFolder(), `tiny-${kind}`), edit = (_) => {}) {
  mkdirSync(folder, { recursive: true });
  const json = (name, value) => writeFileSync(join(folder, name), JSON.stringify(value));
  json("config.json", CONFIGS[kind]);
  json("generation_config.json", { do_sample: true, temperature: 0.75, top_k: 20, top_p: 0.875 });
  json("tokenizer.json", tokenizerFile(kind));
  json("tokenizer_config.json", {
    tokenizer_class: "PreTrainedTokenizerFast",
    eos_token: "<|im_end|>",
    bos_token: null,
    chat_template: TEMPLATE,
  });
  const tensors = tinyTensors(kind);
  edit(tensors);
  writeSafetensors(join(folder, "model.safetensors"), tensors);
  return folder;
}
