// Which weights a config calls for, and the check that a model has exactly those.

import { ModelError } from "../errors.ts";
import { asF32 } from "../formats/weights.ts";
import { type DeltaConfig, isHybrid, type ModelConfig, type ModelDescription, type Weight } from "./description.ts";
import { withStackedExperts } from "./experts.ts";

type Shapes = Record<string, number[]>;

export function unsupported(where: string, feature: string): ModelError {
  return new ModelError(`${where} uses ${feature}, which Luce doesn't compute`);
}

export function unknownArchitecture(where: string, name: string): ModelError {
  if (name === "clip") return new ModelError(`${where} is a vision projector (mmproj); give the language model's file`);
  return new ModelError(`${where} is a "${name}" model; Luce runs Qwen3.5 and 3.6, dense Qwen3, and Llama's layout`);
}

/** Every `interval`-th layer is attention. */
export function hybridLayers(count: number, interval: number): ModelConfig["layers"] {
  return Array.from({ length: count }, (_, i) => ((i + 1) % interval === 0 ? "attention" : "delta"));
}

/** Whether a weight may be quantised. The others are F32. */
export function isMatrix(name: string, shape: readonly number[]): boolean {
  return shape.length >= 2 && !/ssm_conv1d|ffn_gate_inp/.test(name);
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

function blockShapes(config: ModelConfig, layer: number, more: Shapes = {}): [string, number[]][] {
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

function checkConfig(where: string, { attention, delta, experts }: ModelConfig): void {
  const { heads, kvHeads, headSize, ropeDimensions } = attention;
  if (heads % kvHeads !== 0) throw unsupported(where, `${heads} query heads over ${kvHeads} KV heads`);
  if (ropeDimensions < 2 || ropeDimensions % 2 !== 0 || ropeDimensions > headSize) {
    throw unsupported(where, `RoPE over ${ropeDimensions} of ${headSize} dimensions`);
  }
  if (delta && delta.valueHeads % delta.keyHeads !== 0) {
    throw unsupported(where, `${delta.valueHeads} value heads over ${delta.keyHeads} key heads`);
  }
  if (experts && experts.picks > experts.count)
    throw unsupported(where, `${experts.picks} of ${experts.count} experts`);
}

/** What an unexpected tensor stands for. Ignoring it would give wrong text. */
const FEATURES: readonly [RegExp, string][] = [
  [/\.bias$/, "biases"],
  [/scale(s|_inv|_2)?$/, "scales beside its weights, as in FP8 and NVFP4"],
  [/^rope_(freqs|factors)/, "scaled RoPE"],
  [/_exps|ffn_gate_inp|\.experts\./, "experts that its config doesn't describe"],
];

const withoutOnes = (shape: readonly number[]): string => shape.filter((size) => size !== 1).join();

function exactly(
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

/** `found` is the layer after the model's last. It is a draft head if it has the head's own projection. */
export function describeDraftHead(
  where: string,
  config: ModelConfig,
  found: ReadonlyMap<string, Weight>,
): ModelDescription["draftHead"] {
  const { width, vocabulary, layers } = config;
  const has = (name: string): boolean => found.has(`blk.${layers.length}.nextn.${name}.weight`);
  if (!isHybrid(config.architecture) || !has("eh_proj")) return undefined;
  const own = (shape: number[], names: string[]): Shapes =>
    Object.fromEntries(names.map((name) => [`nextn.${name}.weight`, shape]));
  const shapes = {
    ...own([2 * width, width], ["eh_proj"]),
    ...own([width], ["enorm", "hnorm", "shared_head_norm"]),
    ...own([width, vocabulary], ["embed_tokens", "shared_head_head"].filter(has)),
  };
  return exactly(where, new Map(blockShapes(config, layers.length, shapes)), found);
}

export function describe(where: string, config: ModelConfig, found: ReadonlyMap<string, Weight>): ModelDescription {
  checkConfig(where, config);
  const prefix = `blk.${config.layers.length}.`;
  const hasHead = found.has(`${prefix}nextn.eh_proj.weight`);
  const part = (inHead: boolean): Map<string, Weight> =>
    new Map(found.entries().filter(([name]) => (hasHead && name.startsWith(prefix)) === inHead));
  const weights = exactly(where, expectedShapes(config, !found.has("output.weight")), part(false));
  let draftHead: ModelDescription["draftHead"];
  try {
    draftHead = describeDraftHead(where, config, part(true));
  } catch (error) {
    process.emitWarning(`the MTP head is left out: ${(error as Error).message}`);
  }
  return { config, weights, ...(draftHead && { draftHead }) };
}
