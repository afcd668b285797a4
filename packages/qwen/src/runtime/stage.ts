import type { Device, ExpertCache, StoredTensor } from "@luce/ggml";
import type { LayerMemory, Pools } from "@luce/kv/attention";
import type { EngineOptions } from "../api.ts";
import type { ModelConfig } from "../models/description.ts";

/** Consecutive layers on one device, with their weights and pools. A model on one device is one stage. */
export interface Stage {
  readonly device: Device;
  readonly config: ModelConfig;
  /** The model's numbers for the layers, in the order of the pools. The draft head's layer follows them there. */
  readonly layers: readonly number[];
  readonly weights: Readonly<Record<string, StoredTensor>>;
  /** In the same order, if the experts are not among the weights. */
  readonly expertCache?: ExpertCache | undefined;
  readonly pools: Pools;
  readonly deltaKernel?: EngineOptions["deltaKernel"];
  /**
   * F32 [1, places]: the token last sampled at each place. Each slot has a place, then comes one for tokens that nobody
   * wants, and then one for each row of the journals.
   */
  readonly board: StoredTensor;
  /** F32 [width, rows], if there are other stages: the residual stream on its way in, and then out. */
  readonly boundary?: StoredTensor | undefined;
  /** F32 [width, places], with a draft head: the final hidden state that each of those tokens was sampled from. */
  readonly hidden?: StoredTensor | undefined;
}

export function endsModel(config: ModelConfig, layers: readonly number[]): boolean {
  return layers.at(-1) === config.layers.length - 1;
}

/** The layer after the model's last is the draft head's. */
export function mixerOf(config: ModelConfig, layer: number): ModelConfig["layers"][number] {
  return config.layers[layer] ?? "attention";
}

export function layerMemory(config: ModelConfig, layer: number, kvType: EngineOptions["kvType"] = "F16"): LayerMemory {
  const kind = mixerOf(config, layer);
  return kind === "attention" ? { kind, ...config.attention, type: kvType } : { kind, ...config.delta! };
}
