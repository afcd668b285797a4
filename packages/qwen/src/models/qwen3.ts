// Dense Qwen3: a plain transformer that norms each head's query and key.
import type { Architecture } from "./architecture.ts";
import { TRANSFORMER_WEIGHT_NAMES, transformerFromGguf, transformerFromJson } from "./transformer.ts";

export const qwen3: Architecture = {
  name: "qwen3",
  modelTypes: ["qwen3"],
  title: "dense Qwen3",
  advice: {
    usual: { temperature: 0.6, topK: 20, topP: 0.95, minP: 0 },
    notThinking: { temperature: 0.7, topK: 20, topP: 0.8, minP: 0 },
  },
  configFromGguf: (keys, path) => transformerFromGguf(keys, path, { qkNorm: true }),
  configFromJson: (keys, path) => transformerFromJson({ head_dim: 128, ...keys }, path, { qkNorm: true }),
  weightNames: TRANSFORMER_WEIGHT_NAMES,
};
