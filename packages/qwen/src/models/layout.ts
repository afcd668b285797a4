// Which weights a config calls for, and the check that a model has exactly those.

import { ModelError } from "../errors.ts";
import { unsupported } from "../formats/files.ts";
import { asF32 } from "../formats/weights.ts";
import type { DeltaConfig, ModelConfig, ModelDescription, Weight } from "./description.ts";
import { withStackedExperts } from "./experts.ts";

type Shapes = Record<string, number[]>;

/** Whether a weight may be quantised. The others are F32. */
export function isMatrix(name: string, shape: readonly number[]): boolean {
  return shape.length >= 2 && !/ssm_conv1d|conv_base|ffn_gate_inp/.test(name);
}

export function attentionShapes({ width, attention }: ModelConfig): Shapes {
  const { heads, kvHeads, headSize, gated, qkNorm } = attention;
  return {
    "attn_q.weight": [width, heads * headSize * (gated ? 2 : 1)],
    "attn_k.weight": [width, kvHeads * headSize],
    "attn_v.weight": [width, kvHeads * headSize],
    "attn_output.weight": [heads * headSize, width],
    ...(qkNorm && { "attn_q_norm.weight": [headSize], "attn_k_norm.weight": [headSize] }),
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

function feedForwardShapes({ width, ffnWidth, experts }: ModelConfig): Shapes {
  const matrices = (suffix: string, hidden: number, ...count: number[]): Shapes => ({
    [`ffn_gate${suffix}.weight`]: [width, hidden, ...count],
    [`ffn_up${suffix}.weight`]: [width, hidden, ...count],
    [`ffn_down${suffix}.weight`]: [hidden, width, ...count],
  });
  if (!experts) return matrices("", ffnWidth);
  return {
    "ffn_gate_inp.weight": [width, experts.count],
    ...matrices("_exps", ffnWidth, experts.count),
    "ffn_gate_inp_shexp.weight": [width],
    ...matrices("_shexp", experts.sharedWidth),
  };
}

export function blockShapes(config: ModelConfig, layer: number, more: Shapes = {}): [string, number[]][] {
  const block: Shapes = {
    "attn_norm.weight": [config.width],
    ...(config.layers[layer] === "delta" ? deltaShapes(config.width, config.delta!) : attentionShapes(config)),
    "ffn_norm.weight": [config.width],
    ...feedForwardShapes(config),
    ...more,
  };
  return Object.entries(block).map(([name, shape]) => [`blk.${layer}.${name}`, shape]);
}

function expectedShapes(config: ModelConfig, tied: boolean): Map<string, number[]> {
  const { width, vocabulary } = config;
  const shapes = new Map([
    ["token_embd.weight", [width, vocabulary]],
    ...config.layers.flatMap((_, layer) => blockShapes(config, layer)),
  ]);
  shapes.set("output_norm.weight", [width]);
  if (!tied) shapes.set("output.weight", [width, vocabulary]);
  return shapes;
}

/** Refuses shapes that Luce's kernels or ggml's would fail on. */
export function checkConfig(where: string, { attention, delta, experts, vocabulary }: ModelConfig): void {
  const { heads, kvHeads, headSize, ropeDimensions, ropeSections } = attention;
  if (headSize % 2 !== 0) throw unsupported(where, `attention heads of ${headSize} dimensions`);
  if (ropeSections?.every((pairs) => pairs === 0)) throw unsupported(where, "mRoPE with three empty sections");
  if (heads % kvHeads !== 0) throw unsupported(where, `${heads} query heads over ${kvHeads} KV heads`);
  if (ropeDimensions < 2 || ropeDimensions % 2 !== 0 || ropeDimensions > headSize) {
    throw unsupported(where, `RoPE over ${ropeDimensions} of ${headSize} dimensions`);
  }
  if (delta && delta.valueHeads % delta.keyHeads !== 0) {
    throw unsupported(where, `${delta.valueHeads} value heads over ${delta.keyHeads} key heads`);
  }
  if (delta && delta.convKernel !== 4) throw unsupported(where, `a convolution ${delta.convKernel} wide instead of 4`);
  if (delta && ![16, 32, 64, 128].includes(delta.headSize)) {
    throw unsupported(where, `DeltaNet heads of ${delta.headSize} dimensions instead of 16, 32, 64 or 128`);
  }
  if (vocabulary === 1 || vocabulary > 2 ** 24) throw unsupported(where, `a vocabulary of ${vocabulary} tokens`);
  if (experts && experts.picks > experts.count)
    throw unsupported(where, `${experts.picks} of ${experts.count} experts`);
}

/** What an unexpected tensor stands for. Ignoring it would give wrong text. */
const FEATURES: readonly [RegExp, string][] = [
  [/^(language_model\.model|vision_tower)\./, "MLX's layout"],
  [/\.bias$/, "biases"],
  [/scale(s|_inv|_2)?$/, "scales beside its weights, as in FP8 and NVFP4"],
  [/^rope_(freqs|factors)/, "scaled RoPE"],
  [/_exps|ffn_gate_inp|\.experts\./, "experts that its config doesn't describe"],
];

const withoutOnes = (shape: readonly number[]): string => shape.filter((size) => size !== 1).join();

export function matchShapes(
  where: string,
  expected: Map<string, number[]>,
  stored: ReadonlyMap<string, Weight>,
): Map<string, Weight> {
  const found = withStackedExperts(stored);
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
  return weights;
}

/** `found` is the layer after the model's last. It is an MTP head if it has the projection `nextn.eh_proj`. */
export function describeMtpHead(
  where: string,
  config: ModelConfig,
  found: ReadonlyMap<string, Weight>,
): ModelDescription["draftHead"] {
  const { width, vocabulary, layers } = config;
  const has = (name: string): boolean => found.has(`blk.${layers.length}.nextn.${name}.weight`);
  if (!has("eh_proj")) return undefined;
  const own = (shape: number[], names: string[]): Shapes =>
    Object.fromEntries(names.map((name) => [`nextn.${name}.weight`, shape]));
  const shapes = {
    ...own([2 * width, width], ["eh_proj"]),
    ...own([width], ["enorm", "hnorm", "shared_head_norm"]),
    ...own([width, vocabulary], ["embed_tokens", "shared_head_head"].filter(has)),
  };
  return matchShapes(where, new Map(blockShapes(config, layers.length, shapes)), found);
}

export function describeModel(
  where: string,
  config: ModelConfig,
  found: ReadonlyMap<string, Weight>,
  onNotice: (message: string) => void,
): ModelDescription {
  checkConfig(where, config);
  const prefix = `blk.${config.layers.length}.`;
  const hasMtp = found.has(`${prefix}nextn.eh_proj.weight`);
  const part = (inMtp: boolean): Map<string, Weight> =>
    new Map(found.entries().filter(([name]) => (hasMtp && name.startsWith(prefix)) === inMtp));
  const weights = matchShapes(where, expectedShapes(config, !found.has("output.weight")), part(false));
  let draftHead: ModelDescription["draftHead"];
  try {
    draftHead = describeMtpHead(where, config, part(true));
  } catch (error) {
    onNotice(`the MTP head is left out: ${(error as Error).message}`);
  }
  return { config, weights, ...(draftHead && { draftHead }) };
}
