// Which weights a stage has, and in which form its device holds them.
import { byteSize, type Device, type ExpertStacks, hasExpertKernels, type TensorSpec } from "@luce/ggml";
import type { ModelConfig, Weight } from "../models/description.ts";
import { isMatrix } from "../models/layout.ts";
import type { ServedModel } from "./draft-model.ts";

const EMBEDDING = /(token_embd|embed_tokens|selector_(prede|suc)cessor)\.weight$/;

export const isExperts = (name: string): boolean => name.endsWith("_exps.weight");

export function endsModel(config: ModelConfig, layers: readonly number[]): boolean {
  return layers.at(-1) === config.layers.length - 1;
}

/** The number of a weight's layer. The embedding, the final norm and the LM head have none. */
export function layerOf(name: string): number | undefined {
  return name.startsWith("blk.") ? Number.parseInt(name.slice(4), 10) : undefined;
}

export function feedForwardOf<T>(named: Readonly<Record<string, T>>, layer: number, suffix = ""): ExpertStacks<T> {
  const matrix = (name: string): T => named[`blk.${layer}.ffn_${name}${suffix}.weight`]!;
  return { gate: matrix("gate"), up: matrix("up"), down: matrix("down") };
}

export function expertsOf<T>(named: Readonly<Record<string, T>>, layer: number): ExpertStacks<T> {
  return feedForwardOf(named, layer, "_exps");
}

/** A table of which a step reads only a few rows. A tied one is the LM head too, and is read whole. */
export function isUntiedEmbedding({ weights }: ServedModel, name: string): boolean {
  return EMBEDDING.test(name) && weights.has("output.weight");
}

/** What a stage with these layers needs, by default all. The last stage has the draft model's layers too. */
export function partOf(
  { config, weights, draftModel }: ServedModel,
  layers: readonly number[] = [...config.layers.keys()],
): ServedModel {
  const last = endsModel(config, layers);
  const needed = (name: string): boolean => {
    if (name === "token_embd.weight")
      return layers[0] === 0 || (last && (!!draftModel || !weights.has("output.weight")));
    const layer = layerOf(name) ?? config.layers.length;
    return layer >= config.layers.length ? last : layers.includes(layer);
  };
  return { config, weights: new Map([...weights, ...(draftModel?.weights ?? [])].filter(([name]) => needed(name))) };
}

/** A matrix of a type that the device can't use is widened to F16. */
export function weightSpecs(device: Device, { config, weights }: ServedModel): Record<string, TensorSpec> {
  const usable = (name: string, { type, shape }: Weight): TensorSpec => {
    if (!isMatrix(name, shape)) return { type, shape };
    const lookedUp = EMBEDDING.test(name);
    const multiplied = !lookedUp || !weights.has("output.weight");
    const can = device.supports(type, shape[0]!);
    const supported = (can.lookup || !lookedUp) && (can.product || !multiplied);
    return { type: supported ? type : "F16", shape, productOnly: !lookedUp };
  };
  const specs = Object.fromEntries([...weights].map(([name, weight]) => [name, usable(name, weight)]));
  for (const name of Object.keys(specs).filter(isExperts)) {
    const stacks = Object.values(expertsOf(specs, layerOf(name)!));
    specs[name] = { ...specs[name]!, productOnly: hasExpertKernels(device, stacks, config.experts!.picks) };
  }
  return specs;
}

/** Whether no expert has to go through stock operations. */
export function expertsAreGrouped(specs: Record<string, TensorSpec>): boolean {
  return Object.entries(specs).every(([name, { productOnly }]) => productOnly || !isExperts(name));
}

export function bytesOf(specs: readonly TensorSpec[]): number {
  return specs.reduce((sum, { type, shape }) => sum + byteSize(type, shape), 0);
}
