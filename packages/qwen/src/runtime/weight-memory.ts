// Where a stage's weights lie: on its device, or in the host's page-locked memory, which a GPU reaches across the bus.
import {
  type Device,
  ExpertCache,
  type ExpertStacks,
  type StoredTensor,
  StreamedWeights,
  type StreamingOptions,
  type TensorSpec,
} from "@luce/ggml";
import type { StageInfo } from "../api.ts";
import { ModelError } from "../errors.ts";
import type { LayerTensors } from "../models/layers.ts";
import type { ServedModel } from "./draft-model.ts";
import type { LayerRange } from "./placement.ts";
import { gibibytes } from "./sizing.ts";
import {
  bytesOf,
  expertsAreGrouped,
  expertsOf,
  feedForwardOf,
  isExperts,
  isUntiedEmbedding,
  layerOf,
  partOf,
  weightSpecs,
} from "./weights.ts";

export interface StageWeights
  extends Pick<LayerTensors, "weights" | "expertCache" | "streamedWeights">,
    Pick<StageInfo, "weightBytes" | "experts" | "streamed"> {
  readonly expertsAreGrouped: boolean;
  /** Where each of the stage's weights is to be written. */
  readonly targets: Readonly<Record<string, StoredTensor>>;
}

interface Destination extends LayerRange {
  readonly device: Device;
  readonly embeddingOnHost: boolean;
}

function named(layer: number, suffix: string, matrices: ExpertStacks<StoredTensor>): [string, StoredTensor][] {
  return Object.entries(matrices).map(([name, tensor]) => [`blk.${layer}.ffn_${name}${suffix}.weight`, tensor]);
}

/** Page-locked memory can't be swapped out, so taking more than there is would end the process. */
function checkHostMemory(bytes: number): void {
  if (bytes <= process.availableMemory()) return;
  throw new ModelError(
    `the weights that the GPU has no room for need ${gibibytes(bytes)}, but the host has ${gibibytes(process.availableMemory())} to use`,
  );
}

/** Makes room for a stage's weights. What it allocates goes to `held`. */
export async function allocateWeights(
  { device, layers, cachedExperts, streamedLayers = [], embeddingOnHost }: Destination,
  model: ServedModel,
  options: StreamingOptions,
  held: AsyncDisposableStack,
): Promise<StageWeights> {
  const specs = weightSpecs(device, partOf(model, layers));
  const cached = Object.keys(specs).filter((name) => cachedExperts && isExperts(name));
  const cachedLayers = [...new Set(cached.map((name) => layerOf(name)!))].sort((a, b) => a - b);
  const feedForwards = new Map(streamedLayers.map((layer) => [layer, feedForwardOf(specs, layer)]));
  const expertBytes = bytesOf(cached.map((name) => specs[name]!));
  const streamedBytes = bytesOf([...feedForwards.values()].flatMap((layer) => Object.values(layer)));
  checkHostMemory(expertBytes + streamedBytes);

  const stacks = cachedLayers.map((layer) => expertsOf(specs, layer));
  const expertCache = cachedExperts ? held.use(await ExpertCache.allocate(device, stacks, cachedExperts)) : undefined;
  const streamedWeights =
    feedForwards.size > 0 ? held.use(await StreamedWeights.allocate(device, feedForwards, options)) : undefined;
  const onHost = Object.fromEntries([
    ...cachedLayers.flatMap((layer, index) => named(layer, "_exps", expertCache!.stacksOf(index))),
    ...streamedLayers.flatMap((layer) => named(layer, "", streamedWeights!.matricesOf(layer))),
  ]);
  const others = Object.entries(specs)
    .filter(([name]) => !(name in onHost))
    .map(([name, spec]): [string, TensorSpec] => [
      name,
      { ...spec, mapped: embeddingOnHost && isUntiedEmbedding(model, name) },
    ]);
  const { tensors } = held.use(await device.allocate(Object.fromEntries(others)));

  const of = model.config.experts?.count ?? 1;
  const residentBytes = bytesOf(others.flatMap(([, spec]) => (spec.mapped ? [] : spec)));
  const cacheBytes = Math.round((expertBytes * (cachedExperts ?? 0)) / of);
  return {
    weights: tensors,
    expertCache,
    streamedWeights,
    targets: { ...tensors, ...onHost },
    weightBytes: residentBytes + cacheBytes + StreamedWeights.deviceBytes(feedForwards.values()),
    ...(cachedExperts && { experts: { held: cachedExperts, of, hostBytes: expertBytes } }),
    ...(streamedWeights && { streamed: { layers: feedForwards.size, hostBytes: streamedBytes } }),
    expertsAreGrouped: expertsAreGrouped(specs),
  };
}
