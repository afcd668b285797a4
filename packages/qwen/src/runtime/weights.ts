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
import type { StageInfo } from "../api.ts";
import type { ModelConfig, Weight } from "../models/description.ts";
import type { LayerTensors } from "../models/layers.ts";
import { isMatrix } from "../models/layout.ts";
import type { ServedModel } from "./draft-model.ts";
import type { LayerRange } from "./placement.ts";

export interface LoadControl {
  signal?: AbortSignal | undefined;
  onProgress?(doneBytes: number, totalBytes: number): void;
}

export interface StageWeights
  extends Pick<LayerTensors, "weights" | "expertCache">,
    Pick<StageInfo, "weightBytes" | "experts"> {
  readonly expertsAreGrouped: boolean;
}

/** Enough for reading to overlap uploading, without holding much of the model on the host. */
const WEIGHTS_IN_FLIGHT = 4;
const EMBEDDING = /(token_embd|embed_tokens)\.weight$/;

export const isExperts = (name: string): boolean => name.endsWith("_exps.weight");

export function endsModel(config: ModelConfig, layers: readonly number[]): boolean {
  return layers.at(-1) === config.layers.length - 1;
}

/** The number of a weight's layer. The embedding, the final norm and the LM head have none. */
export function layerOf(name: string): number | undefined {
  return name.startsWith("blk.") ? Number.parseInt(name.slice(4), 10) : undefined;
}

export function expertsOf<T>(named: Readonly<Record<string, T>>, layer: number): ExpertStacks<T> {
  const stack = (name: string): T => named[`blk.${layer}.ffn_${name}_exps.weight`]!;
  return { gate: stack("gate"), up: stack("up"), down: stack("down") };
}

/** What a stage with these layers needs, by default all. The last stage has the draft model's weights too. */
export function partOf(
  { config, weights, draftModel }: ServedModel,
  layers: readonly number[] = [...config.layers.keys()],
): ServedModel {
  const last = endsModel(config, layers);
  const needed = (name: string): boolean => {
    if (name === "token_embd.weight")
      return layers[0] === 0 || (last && (!!draftModel || !weights.has("output.weight")));
    return layerOf(name) === undefined ? last : layers.includes(layerOf(name)!);
  };
  return {
    config,
    weights: new Map([...weights.entries().filter(([name]) => needed(name)), ...((last && draftModel?.weights) || [])]),
  };
}

/** A matrix of a type that the device can't use is widened to F16. */
export function weightSpecs(device: Device, { config, weights }: ServedModel): Record<string, TensorSpec> {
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

type Destination = LayerRange & { readonly device: Device };

async function allocate(device: Device, specs: Record<string, TensorSpec>, cachedExperts: number | undefined) {
  const cached = Object.keys(specs).filter((name) => cachedExperts && isExperts(name));
  const { tensors } = await device.allocate(
    Object.fromEntries(Object.entries(specs).filter(([name]) => !cached.includes(name))),
  );
  if (!cachedExperts) return { weights: tensors, targets: tensors };
  const layers = [...new Set(cached.map((name) => layerOf(name)!))].sort((a, b) => a - b);
  const expertCache = await ExpertCache.allocate(
    device,
    layers.map((layer) => expertsOf(specs, layer)),
    cachedExperts,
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

/** With `cachedExperts`, the device holds only so many experts of each layer. All stays until it is closed. */
async function uploadPart(
  { device, cachedExperts }: Destination,
  part: ServedModel,
  specs: Record<string, TensorSpec>,
  { signal, onBytes }: { signal?: AbortSignal | undefined; onBytes(bytes: number): void },
): Promise<StageWeights> {
  const { targets, ...placed } = await allocate(device, specs, cachedExperts);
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

  const hostBytes = bytesOf(Object.entries(specs).flatMap(([name, spec]) => (isExperts(name) ? spec : [])));
  const experts = cachedExperts ? { held: cachedExperts, of: part.config.experts!.count, hostBytes } : undefined;
  const absentBytes = experts ? Math.round(hostBytes * (1 - experts.held / experts.of)) : 0;
  const weightBytes = bytesOf(Object.values(specs)) - absentBytes;
  return { ...placed, weightBytes, experts, expertsAreGrouped: expertsAreGrouped(specs) };
}

/** Puts each stage's weights on its device, and reports the progress over all of them. */
export async function uploadWeights(
  destinations: readonly Destination[],
  model: ServedModel,
  { signal, onProgress }: LoadControl,
): Promise<StageWeights[]> {
  const parts = destinations.map(({ layers }) => partOf(model, layers));
  const specs = parts.map((part, index) => weightSpecs(destinations[index]!.device, part));
  const total = bytesOf(specs.flatMap((named) => Object.values(named)));
  let done = 0;
  const onBytes = (bytes: number): void => {
    done += bytes;
    onProgress?.(done, total);
  };
  const loaded: StageWeights[] = [];
  for (const [index, destination] of destinations.entries()) {
    loaded.push(await uploadPart(destination, parts[index]!, specs[index]!, { signal, onBytes }));
  }
  return loaded;
}
