// An opened model as the contents of a GGUF that llama.cpp reads too.
import type { OptionalMetadata, TypedMetadata } from "../formats/gguf-writer.ts";
import type { ModelDescription, Weight } from "./description.ts";
import { architectureNamed } from "./registry.ts";
import type { OpenedModel } from "./types.ts";

const architectureOf = ({ config }: ModelDescription) => architectureNamed(config.architecture, "the model");

function configKeys(description: ModelDescription): OptionalMetadata {
  const { config, draftHead } = description;
  const { architecture, attention } = config;
  const keys: OptionalMetadata = {
    block_count: ["UINT32", config.layers.length + (draftHead ? 1 : 0)],
    nextn_predict_layers: ["UINT32", draftHead && 1],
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
    ...architectureOf(description).configToGguf?.(description),
  };
  return Object.fromEntries(Object.entries(keys).map(([key, entry]) => [`${architecture}.${key}`, entry]));
}

export function ggufMetadata(model: OpenedModel): TypedMetadata {
  const { vocabulary, sampling, description } = model;
  const entries: OptionalMetadata = {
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

export function ggufTensors(description: ModelDescription): Map<string, Weight> {
  const { config, weights, draftHead = [] } = description;
  const { exportWeight } = architectureOf(description);
  return new Map([...weights, ...draftHead].map((entry) => exportWeight?.(...entry, config) ?? entry));
}
