// Putting a stage's weights on its device.
import {
  byteSize,
  type Device,
  dequantize,
  ExpertCache,
  type ExpertStacks,
  hasExpertKernels,
  quantize,
  type StoredTensor,
  type TensorSpec,
} from "@luce/ggml";
import type { ModelDescription, Weight } from "../models/description.ts";
import { isMatrix } from "../models/layout.ts";
import { endsModel, type Stage } from "./stage.ts";

export interface LoadControl {
  signal?: AbortSignal | undefined;
  onProgress?(doneBytes: number, totalBytes: number): void;
}

/** Enough for reading to overlap uploading, without holding much of the model on the host. */
const WEIGHTS_IN_FLIGHT = 4;
const EMBEDDING = /(token_embd|embed_tokens)\.weight$/;

export const isExperts = (name: string): boolean => name.endsWith("_exps.weight");

/** A global weight has none. */
export function layerOf(name: string): number | undefined {
  return name.startsWith("blk.") ? Number.parseInt(name.slice(4), 10) : undefined;
}

export function expertsOf<T>(named: Readonly<Record<string, T>>, layer: number): ExpertStacks<T> {
  const stack = (name: string): T => named[`blk.${layer}.ffn_${name}_exps.weight`]!;
  return { gate: stack("gate"), up: stack("up"), down: stack("down") };
}

/** What a stage with these layers needs, by default all. The last stage has the draft head among its weights. */
export function partOf(
  { config, weights, draftHead }: ModelDescription,
  layers: readonly number[] = [...config.layers.keys()],
): ModelDescription {
  const last = endsModel(config, layers);
  const needed = (name: string): boolean => {
    if (name === "token_embd.weight")
      return layers[0] === 0 || (last && (!!draftHead || !weights.has("output.weight")));
    return layerOf(name) === undefined ? last : layers.includes(layerOf(name)!);
  };
  return {
    config,
    weights: new Map([...weights.entries().filter(([name]) => needed(name)), ...((last && draftHead) || [])]),
  };
}

/** A matrix of a type that the device can't use is widened to F16. */
export function weightSpecs(device: Device, { config, weights }: ModelDescription): Record<string, TensorSpec> {
  const named = Object.fromEntries(weights);
  const specOf = (name: string, { type, shape }: Weight): TensorSpec => {
    if (!isMatrix(name, shape)) return { type, shape };
    const lookedUp = EMBEDDING.test(name);
    const multiplied = !lookedUp || !weights.has("output.weight");
    const can = device.supports(type, shape[0]!);
    const usable = (can.lookup || !lookedUp) && (can.product || !multiplied);
    const productOnly = isExperts(name)
      ? hasExpertKernels(device, Object.values(expertsOf(named, layerOf(name)!)), config.experts!.picks)
      : !lookedUp;
    return { type: usable ? type : "F16", shape, productOnly };
  };
  return Object.fromEntries([...weights].map(([name, weight]) => [name, specOf(name, weight)]));
}

/** Whether no expert has to go through stock operations. */
export function expertsAreGrouped(specs: Record<string, TensorSpec>): boolean {
  return Object.entries(specs).every(([name, { productOnly }]) => productOnly || !isExperts(name));
}

export function bytesOf(specs: readonly TensorSpec[]): number {
  return specs.reduce((sum, { type, shape }) => sum + byteSize(type, shape), 0);
}

async function allocate(device: Device, specs: Record<string, TensorSpec>, expertPlaces: number | undefined) {
  const cached = Object.keys(specs).filter((name) => expertPlaces && isExperts(name));
  const { tensors } = await device.allocate(
    Object.fromEntries(Object.entries(specs).filter(([name]) => !cached.includes(name))),
  );
  if (!expertPlaces) return { weights: tensors, targets: tensors };
  const layers = [...new Set(cached.map((name) => layerOf(name)!))].sort((a, b) => a - b);
  const expertCache = await ExpertCache.allocate(
    device,
    layers.map((layer) => expertsOf(specs, layer)),
    expertPlaces,
  );
  const onHost = layers.flatMap((layer, index) =>
    Object.entries(expertCache.stacksOf(index)).map(([name, tensor]) => [
      `blk.${layer}.ffn_${name}_exps.weight`,
      tensor,
    ]),
  );
  return {
    weights: tensors,
    expertCache,
    targets: { ...tensors, ...Object.fromEntries(onHost) } as Record<string, StoredTensor>,
  };
}

/** With `expertPlaces`, the device holds only so many experts of each layer. All stays until it is closed. */
export async function uploadWeights(
  device: Device,
  part: ModelDescription,
  specs: Record<string, TensorSpec>,
  expertPlaces: number | undefined,
  { signal, onBytes }: { signal?: AbortSignal | undefined; onBytes(bytes: number): void },
): Promise<Pick<Stage, "weights" | "expertCache">> {
  const { targets, ...placed } = await allocate(device, specs, expertPlaces);
  const queue = [...part.weights].reverse();
  const upload = async (): Promise<void> => {
    for (let next = queue.pop(); next; next = queue.pop()) {
      signal?.throwIfAborted();
      const [name, { type, shape, read }] = next;
      const tensor = targets[name]!;
      const bytes = await read();
      await tensor.write(
        tensor.type === type ? bytes : await quantize(tensor.type, dequantize(type, bytes), shape[0]!),
      );
      onBytes(tensor.bytes);
    }
  };
  await Promise.all(Array.from({ length: WEIGHTS_IN_FLIGHT }, upload));
  await placed.expertCache?.fill();
  return placed;
}
