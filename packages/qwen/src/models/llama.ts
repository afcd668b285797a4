// Llama's layout, as SmolLM2 has it. Its GGUFs interleave the two halves of each query and key head.
import { reordered } from "../formats/weights.ts";
import type { Architecture } from "./architecture.ts";
import { TRANSFORMER_WEIGHT_NAMES, transformerFromGguf, transformerFromJson } from "./transformer.ts";

export const llama: Architecture = {
  name: "llama",
  modelTypes: ["llama"],
  title: "SmolLM2",
  advice: { usual: { temperature: 1, topK: 0, topP: 1, minP: 0 } },
  configFromGguf: (keys, path) => transformerFromGguf(keys, path, { ropePairing: "adjacent" }),
  configFromJson: (keys, path) => transformerFromJson(keys, path, { ropePairing: "halves" }),
  weightNames: TRANSFORMER_WEIGHT_NAMES,
  exportWeight(name, weight, { attention: { headSize, ropePairing } }) {
    if (ropePairing === "adjacent" || !/attn_[qk]\.weight$/.test(name)) return [name, weight];
    const order = Array.from({ length: headSize }, (_, i) => ((i % 2) * headSize) / 2 + Math.floor(i / 2));
    return [name, reordered(weight, order, weight.shape[1]! / headSize)];
  },
};
