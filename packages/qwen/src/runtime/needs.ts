// How much memory a model needs, as far as that is known before it is loaded.
import { type Device, StreamedWeights } from "@luce/ggml";
import { Pools } from "@luce/kv/attention";
import type { EngineOptions } from "../api.ts";
import type { ModelConfig } from "../models/description.ts";
import { layerMemory } from "../models/layers.ts";
import type { ServedModel } from "./draft-model.ts";
import type { Needs } from "./placement.ts";
import { bytesOf, feedForwardOf, isExperts, isUntiedEmbedding, layerOf, partOf, weightSpecs } from "./weights.ts";

/** The pools that a placement has to leave room for. */
export interface PoolDemand {
  readonly tokens: number;
  readonly slots: number;
  readonly journalRows: number;
}

/** A little more than the intermediate results of the largest step take. */
export function workingBytes(config: ModelConfig, rows: number, sampledRows: number, multiprocessors: number): number {
  const { width, ffnWidth, attention, delta, experts, vocabulary } = config;
  const channels = delta ? (2 * delta.keyHeads + delta.valueHeads) * delta.headSize : 0;
  const mixer = Math.max(channels, 1.5 * attention.heads * attention.headSize);
  const feedForward = experts ? (experts.picks + 1) * (6 * ffnWidth + 2 * width) : 6 * ffnWidth;
  const widened = 4 * width * Math.max(ffnWidth, mixer);
  const fetched = experts ? 1.25 * experts.count * width * ffnWidth : 0;
  // Blocks that share a tile of a product, or a prompt's context, pass their sums through memory.
  // That comes beside weights in bytes, which are half of those widened to F16.
  const shared = multiprocessors * (2 ** 18 + 1536 * (attention.headSize + 8));
  const peaks = [
    12 * mixer * rows + Math.max(widened, widened / 2 + shared),
    feedForward * rows + Math.max(widened, widened / 2 + shared, fetched),
    8 * vocabulary * sampledRows,
  ];
  return 12 * width * rows + Math.max(...peaks);
}

export function needsOf(
  device: Device,
  model: ServedModel,
  kvType: EngineOptions["kvType"],
  pools: PoolDemand,
  embeddingOnHost: boolean,
): Needs {
  const { config, draftModel } = model;
  const named = weightSpecs(device, partOf(model));
  const specs = Object.entries(named).filter(([name]) => !(embeddingOnHost && isUntiedEmbedding(model, name)));
  const streamable = new Map(
    (config.experts ? [] : [...config.layers.keys()])
      .map((number) => [number, feedForwardOf(named, number)] as const)
      .filter(([, matrices]) => StreamedWeights.takes(device, matrices)),
  );
  const total = (wanted: (name: string) => boolean): number =>
    bytesOf(specs.filter(([name]) => wanted(name)).map(([, spec]) => spec));
  const layer = (number: number): Needs["layers"][number] => {
    const own = number < config.layers.length ? config : draftModel!.config;
    const { token, slot, journalRow } = Pools.costs([layerMemory(own, number, kvType)]);
    const pooled = token * pools.tokens + slot * pools.slots + journalRow * pools.journalRows;
    const experts = total((name) => layerOf(name) === number && isExperts(name));
    return {
      bytes: total((name) => layerOf(name) === number) - experts + pooled,
      experts,
      streamable: bytesOf(Object.values(streamable.get(number) ?? {})),
    };
  };
  const embedding = total((name) => name === "token_embd.weight");
  const common = draftModel || !model.weights.has("output.weight") ? embedding : 0;
  const draftLayers = draftModel?.layers.map(layer) ?? [];
  const ofDraftModel = (part: "bytes" | "experts"): number => draftLayers.reduce((sum, own) => sum + own[part], 0);
  return {
    layers: config.layers.map((_, number) => layer(number)),
    first: embedding,
    last: total((name) => name.startsWith("output")) + common + ofDraftModel("bytes"),
    common,
    lastExperts: ofDraftModel("experts"),
    streamingBuffers: StreamedWeights.deviceBytes(streamable.values()),
    expertCount: config.experts?.count ?? 0,
  };
}
