import type { Device, StoredTensor } from "@luce/ggml";
import type { LayerMemory, Pools } from "@luce/kv/attention";
import type { ModelConfig } from "../description.ts";
import type { EngineOptions } from "../engine/types.ts";

/** Consecutive layers on one device, with their weights and pools. A model on one device is one stage. */
export interface Stage {
  readonly device: Device;
  readonly config: ModelConfig;
  /** The model's numbers for the layers, in the order of the pools. */
  readonly layers: readonly number[];
  readonly weights: Readonly<Record<string, StoredTensor>>;
  readonly pools: Pools;
  readonly deltaKernel?: EngineOptions["deltaKernel"];
}

export function layerMemory(config: ModelConfig, kvType: NonNullable<EngineOptions["kvType"]>): LayerMemory[] {
  return config.layers.map((kind) =>
    kind === "attention" ? { kind, ...config.attention, type: kvType } : { kind, ...config.delta! },
  );
}
