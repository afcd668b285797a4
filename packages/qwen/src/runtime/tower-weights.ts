// Where the vision tower's weights lie between images: on the host, unless they are a trifle to the device.
import { type Device, dequantize, quantize, type Store, type TensorSpec } from "@luce/ggml";
import type { Tower, Weight } from "../models/description.ts";
import { isCpu } from "./memory.ts";
import { bytesOf } from "./weights.ts";

/** The most of a device's memory that a tower may hold for good. The 27B's then needs a card of 64 GB. */
const RESIDENT_SHARE = 1 / 64;

type Tensors = Store["tensors"];

export interface TowerWeights {
  readonly ends: Tensors;
  readonly blocks: readonly Tensors[];
}

/**
 * The tensors that the tower computes with: its ends, and one block's. A matrix whose type differs among the blocks,
 * or that the device can't multiply by, is F16.
 */
export function workingSpecs(device: Device, { ends, blocks }: Tower): Record<string, TensorSpec> {
  const specOf = (name: string, { type, shape }: Weight): TensorSpec => {
    const uniform = blocks.every((block) => (block[name]?.type ?? type) === type);
    return { type: uniform && device.supports(type, shape[0]!).product ? type : "F16", shape };
  };
  return Object.fromEntries(Object.entries({ ...ends, ...blocks[0] }).map(([name, one]) => [name, specOf(name, one)]));
}

/** What the weights take of the device between images. `memory` is the user's limit for it. */
export async function residentBytes(device: Device, tower: Tower, memory = Infinity): Promise<number> {
  const specs = workingSpecs(device, tower);
  const bytes = bytesOf([tower.ends, ...tower.blocks].flatMap(Object.keys).map((name) => specs[name]!));
  return !isCpu(device) && bytes <= RESIDENT_SHARE * Math.min(memory, (await device.memory()).total) ? bytes : 0;
}

/** Reads a block at a time, so that steps run in between. The tensors last until the device closes. */
export async function loadTower(device: Device, tower: Tower, memory?: number): Promise<TowerWeights> {
  const specs = workingSpecs(device, tower);
  const onHost = (await residentBytes(device, tower, memory)) === 0;
  await using stores = new AsyncDisposableStack();
  const load = async (weights: Readonly<Record<string, Weight>>): Promise<Tensors> => {
    const own = Object.keys(weights).map((name): [string, TensorSpec] => [name, { ...specs[name]!, onHost }]);
    const { tensors } = stores.use(await device.allocate(Object.fromEntries(own)));
    const writes = Object.entries(weights).map(async ([name, { type, shape, read }]) => {
      const [tensor, bytes] = [tensors[name]!, await read()];
      await tensor.write(
        tensor.type === type ? bytes : await quantize(tensor.type, dequantize(type, bytes), shape[0]!),
      );
    });
    await Promise.all(writes);
    return tensors;
  };
  const ends = await load(tower.ends);
  const blocks: Tensors[] = [];
  for (const block of tower.blocks) blocks.push(await load(block));
  stores.move();
  return { ends, blocks };
}
