// An opened model as the contents of a GGUF that llama.cpp reads too.

import type { TypedMetadata } from "../formats/gguf-writer.ts";
import { reordered } from "../formats/weights.ts";
import { isHybrid, type ModelDescription, type Weight } from "./description.ts";
import type { OpenedModel } from "./types.ts";

type Entries = Record<string, readonly [TypedMetadata[string][0], TypedMetadata[string][1] | undefined]>;

function hybridKeys({ config, draftHead }: ModelDescription): Entries {
  const { layers, attention, delta, experts } = config;
  return {
    "rope.dimension_sections": ["INT32", attention.ropeSections && [...attention.ropeSections, 0]],
    "attention.recurrent_layers": [
      "BOOL",
      [...layers.map((mixer) => mixer === "delta"), ...(draftHead ? [false] : [])],
    ],
    nextn_predict_layers: ["UINT32", draftHead && 1],
    "ssm.conv_kernel": ["UINT32", delta?.convKernel],
    "ssm.state_size": ["UINT32", delta?.headSize],
    "ssm.group_count": ["UINT32", delta?.keyHeads],
    "ssm.time_step_rank": ["UINT32", delta?.valueHeads],
    "ssm.inner_size": ["UINT32", delta && delta.valueHeads * delta.headSize],
    expert_count: ["UINT32", experts?.count],
    expert_used_count: ["UINT32", experts?.picks],
    expert_feed_forward_length: ["UINT32", experts && config.ffnWidth],
    expert_shared_feed_forward_length: ["UINT32", experts?.sharedWidth],
  };
}

function configKeys(description: ModelDescription): Entries {
  const { config, draftHead } = description;
  const { architecture, attention } = config;
  const keys: Entries = {
    block_count: ["UINT32", config.layers.length + (draftHead ? 1 : 0)],
    context_length: ["UINT32", config.contextLength],
    embedding_length: ["UINT32", config.width],
    feed_forward_length: ["UINT32", config.ffnWidth],
    "attention.head_count": ["UINT32", attention.heads],
    "attention.head_count_kv": ["UINT32", attention.kvHeads],
    "attention.key_length": ["UINT32", attention.headSize],
    "attention.value_length": ["UINT32", attention.headSize],
    "attention.layer_norm_rms_epsilon": ["FLOAT32", config.epsilon],
    "rope.freq_base": ["FLOAT32", attention.ropeBase],
    "rope.dimension_count": ["UINT32", attention.ropeDimensions],
    ...(isHybrid(architecture) && hybridKeys(description)),
  };
  return Object.fromEntries(Object.entries(keys).map(([key, entry]) => [`${architecture}.${key}`, entry]));
}

export function ggufMetadata(model: OpenedModel): TypedMetadata {
  const { vocabulary, sampling, description } = model;
  const entries: Entries = {
    "general.architecture": ["STRING", description.config.architecture],
    "general.name": ["STRING", model.name],
    "general.quantization_version": ["UINT32", 2],
    "general.sampling.temp": ["FLOAT32", sampling.temperature],
    "general.sampling.top_k": ["INT32", sampling.topK],
    "general.sampling.top_p": ["FLOAT32", sampling.topP],
    "general.sampling.min_p": ["FLOAT32", sampling.minP],
    ...configKeys(description),
    "tokenizer.ggml.model": ["STRING", "gpt2"],
    "tokenizer.ggml.pre": ["STRING", vocabulary.pipeline],
    "tokenizer.ggml.tokens": ["STRING", vocabulary.tokens],
    "tokenizer.ggml.token_type": ["INT32", vocabulary.kinds],
    "tokenizer.ggml.merges": ["STRING", vocabulary.merges],
    "tokenizer.ggml.bos_token_id": ["UINT32", vocabulary.bos],
    "tokenizer.ggml.eos_token_id": ["UINT32", vocabulary.eos],
    "tokenizer.ggml.eos_token_ids": ["INT32", [...model.stopTokens]],
    "tokenizer.ggml.add_bos_token": ["BOOL", vocabulary.addBos],
    "tokenizer.chat_template": ["STRING", model.chatTemplate],
  };
  return Object.fromEntries(Object.entries(entries).filter(([, [, value]]) => value !== undefined)) as TypedMetadata;
}

export function ggufTensors({ config, weights, draftHead = new Map() }: ModelDescription): Map<string, Weight> {
  const { headSize, ropePairing } = config.attention;
  // A Llama GGUF has the two halves of each query and key head interleaved.
  const interleave = config.architecture === "llama" && ropePairing === "halves";
  const order = Array.from({ length: headSize }, (_, i) => ((i % 2) * headSize) / 2 + Math.floor(i / 2));
  return new Map(
    [...weights, ...draftHead].map(([name, weight]) => [
      isHybrid(config.architecture) ? name.replace("ffn_norm", "post_attention_norm") : name,
      interleave && /attn_[qk]\.weight$/.test(name) ? reordered(weight, order, weight.shape[1]! / headSize) : weight,
    ]),
  );
}
