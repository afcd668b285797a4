// Where a GPU has memory to spare, it keeps its matrices rounded to bytes too, which wide steps would otherwise do anew.
import { keepRounded, roundedBytes, type StoredTensor } from "@luce/ggml";
import type { EngineOptions } from "../api.ts";
import { ModelError } from "../errors.ts";
import { isOutOfMemory } from "./limits.ts";
import { type Room, type Sizes, type SizingContext, sizePools } from "./sizing.ts";
import type { Stage } from "./stage.ts";
import { layerOf } from "./weights.ts";

/** The LM head's product stays in F16. */
function matricesOf({ weights }: Stage): StoredTensor[] {
  return Object.entries(weights).flatMap(([name, tensor]) => (layerOf(name) === undefined ? [] : tensor));
}

/** More sequences than this, if the user did not ask for them, are worth less than quicker prompts. */
const AMPLE_SEQUENCES = 64;

/** Whether pools in the smaller rooms serve enough at once, and could still hold the whole trained context. */
export function poolsCanSpare(
  options: EngineOptions,
  rooms: readonly Room[],
  smaller: readonly Room[],
  context: SizingContext,
): boolean {
  if (smaller.some(({ bytes, costs }) => bytes < costs.slot + context.trainedContext * costs.token)) return false;
  const kept: (keyof Sizes)[] = ["contextLength", "journalRows"];
  if (options.snapshotMemory !== undefined) kept.push("snapshots");
  try {
    const [before, after] = [rooms, smaller].map((each) => sizePools(options, each, context));
    const ample = after!.maxSequences >= Math.min(before!.maxSequences, AMPLE_SEQUENCES);
    return ample && kept.every((name) => before![name] === after![name]);
  } catch (error) {
    if (error instanceof ModelError) return false;
    throw error;
  }
}

/** Makes the copies if the pools can spare their memory, and gives the rooms that are then left. */
export async function keepRoundedIfRoomy(
  stages: readonly Stage[],
  rooms: readonly Room[],
  context: SizingContext,
  options: EngineOptions,
): Promise<readonly Room[]> {
  const sizes = stages.map((stage) => roundedBytes(stage.device, matricesOf(stage)));
  const smaller = rooms.map(({ bytes, costs }, index) => ({ bytes: bytes - sizes[index]!, costs }));
  if (sizes.every((bytes) => bytes === 0) || !poolsCanSpare(options, rooms, smaller, context)) return rooms;
  await using held = new AsyncDisposableStack();
  try {
    for (const stage of stages) held.use(await keepRounded(stage.device, matricesOf(stage)));
  } catch (error) {
    if (isOutOfMemory(error)) return rooms;
    throw error;
  }
  // Closing a device frees all that is on it.
  held.move();
  for (const [index, stage] of stages.entries()) stage.noteRounded(sizes[index]!);
  return smaller;
}
