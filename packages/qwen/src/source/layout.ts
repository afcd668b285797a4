// Which weights a config calls for, and the check that a model has exactly those.
import type { DeltaConfig, ModelConfig, ModelDescription, Weight } from "../description.ts";
import { ModelError } from "../errors.ts";
import { asF32 } from "./weights.ts";

type Shapes = Record<string, number[]>;

export function unsupported(where: string, feature: string): ModelError {
  return new ModelError(`${where} uses ${feature}, which Luce doesn't compute`);
}

export function unknownArchitecture(where: string, name: string): ModelError {
  if (name.includes("moe")) return unsupported(where, `a mixture of experts ("${name}")`);
  if (name === "clip") return new ModelError(`${where} is a vision projector (mmproj); give the language model's file`);
  return new ModelError(`${where} is a "${name}" model; Luce runs dense Qwen3.5 and 3.6, Qwen3, and Llama's layout`);
}

/** Every `interval`-th layer is attention. */
export function hybridLayers(count: number, interval: number): ModelConfig["layers"] {
  return Array.from({ length: count }, (_, i) => ((i + 1) % interval === 0 ? "attention" : "delta"));
}

/** Whether a weight may be quantised. The others are F32. */
export function isMatrix(name: string, shape: readonly number[]): boolean {
  return shape.length === 2 && !name.includes("ssm_conv1d");
}

export function attentionShapes({ architecture, width, attention }: ModelConfig): Shapes {
  const { heads, kvHeads, headSize, gated } = attention;
  return {
    "attn_q.weight": [width, heads * headSize * (gated ? 2 : 1)],
    "attn_k.weight": [width, kvHeads * headSize],
    "attn_v.weight": [width, kvHeads * headSize],
    "attn_output.weight": [heads * headSize, width],
    ...(architecture !== "llama" && { "attn_q_norm.weight": [headSize], "attn_k_norm.weight": [headSize] }),
  };
}

function deltaShapes(width: number, { keyHeads, valueHeads, headSize, convKernel }: DeltaConfig): Shapes {
  const channels = (2 * keyHeads + valueHeads) * headSize;
  return {
    "attn_qkv.weight": [width, channels],
    "attn_gate.weight": [width, valueHeads * headSize],
    "ssm_conv1d.weight": [convKernel, channels],
    "ssm_alpha.weight": [width, valueHeads],
    "ssm_beta.weight": [width, valueHeads],
    ssm_a: [valueHeads],
    "ssm_dt.bias": [valueHeads],
    "ssm_norm.weight": [headSize],
    "ssm_out.weight": [valueHeads * headSize, width],
  };
}

function expectedShapes(config: ModelConfig, tied: boolean): Map<string, number[]> {
  const { width, ffnWidth, vocabulary } = config;
  const shapes = new Map([["token_embd.weight", [width, vocabulary]]]);
  config.layers.forEach((mixer, layer) => {
    const block: Shapes = {
      "attn_norm.weight": [width],
      ...(mixer === "attention" ? attentionShapes(config) : deltaShapes(width, config.delta!)),
      "ffn_norm.weight": [width],
      "ffn_gate.weight": [width, ffnWidth],
      "ffn_up.weight": [width, ffnWidth],
      "ffn_down.weight": [ffnWidth, width],
    };
    for (const [name, shape] of Object.entries(block)) shapes.set(`blk.${layer}.${name}`, shape);
  });
  shapes.set("output_norm.weight", [width]);
  if (!tied) shapes.set("output.weight", [width, vocabulary]);
  return shapes;
}

function checkConfig(where: string, { attention, delta }: ModelConfig): void {
  const { heads, kvHeads, headSize, ropeDimensions } = attention;
  if (heads % kvHeads !== 0) throw unsupported(where, `${heads} query heads over ${kvHeads} KV heads`);
  if (ropeDimensions < 2 || ropeDimensions % 2 !== 0 || ropeDimensions > headSize) {
    throw unsupported(where, `RoPE over ${ropeDimensions} of ${headSize} dimensions`);
  }
  if (delta && delta.valueHeads % delta.keyHeads !== 0) {
    throw unsupported(where, `${delta.valueHeads} value heads over ${delta.keyHeads} key heads`);
  }
}

/** What an unexpected tensor stands for. Ignoring it would give wrong text. */
const FEATURES: readonly [RegExp, string][] = [
  [/\.bias$/, "biases"],
  [/scale(s|_inv|_2)?$/, "scales beside its weights, as in FP8 and NVFP4"],
  [/^rope_(freqs|factors)/, "scaled RoPE"],
  [/_exps|ffn_gate_inp|\.experts\./, "a mixture of experts"],
];

const withoutOnes = (shape: readonly number[]): string => shape.filter((size) => size !== 1).join();

export function describe(where: string, config: ModelConfig, found: ReadonlyMap<string, Weight>): ModelDescription {
  checkConfig(where, config);
  const expected = expectedShapes(config, !found.has("output.weight"));
  for (const name of found.keys()) {
    if (expected.has(name)) continue;
    const feature = FEATURES.find(([pattern]) => pattern.test(name))?.[1] ?? "an unknown tensor";
    throw unsupported(where, `${feature} (${name})`);
  }
  const weights = new Map<string, Weight>();
  for (const [name, shape] of expected) {
    const weight = found.get(name);
    if (!weight) throw new ModelError(`${where} lacks the tensor ${name}; it is not a whole model`);
    if (withoutOnes(weight.shape) !== withoutOnes(shape)) {
      throw new ModelError(`${where}: ${name} has the shape [${weight.shape}], but the config calls for [${shape}]`);
    }
    if (/^I\d|^F64/.test(weight.type)) throw unsupported(where, `${weight.type} weights (${name})`);
    const { type, read } = isMatrix(name, shape) ? weight : asF32(weight);
    weights.set(name, { type, shape, read });
  }
  return { config, weights };
}
