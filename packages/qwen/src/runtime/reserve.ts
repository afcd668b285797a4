// Memory that the weights and the pools leave free, for work between steps such as a vision tower's.
import type { Device } from "@luce/ggml";
import { isCpu } from "./memory.ts";

export interface Reserve {
  /** `arena` is the memory of the steps' intermediate results, which that work may use too. */
  bytes(device: Device, arena: number): Promise<number>;
  /** If not, it never makes a model spill that would fit its GPUs without it. */
  readonly required: boolean;
}

/** The one whose device keeps the reserve: the first GPU, if there is one. */
export function reserveHolder<T extends { readonly device: Device }>(all: readonly T[]): T {
  return all.find(({ device }) => !isCpu(device)) ?? all[0]!;
}
