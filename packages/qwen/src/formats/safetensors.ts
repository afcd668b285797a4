import { basename, join } from "node:path";
import { byteSize } from "@luce/ggml";
import { z } from "zod";
import { ModelError } from "../errors.ts";
import { checked, cutOff, type Files, parseJson, readJson, refuseLfsPointer, unsupported } from "./files.ts";
import { FP8_BYTES } from "./fp8.ts";
import { checkComplete, type StoredWeight, storedWeight } from "./gguf-reader.ts";

export const SINGLE_FILE = "model.safetensors";
export const SHARD_INDEX = "model.safetensors.index.json";

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;

const count = z.int().nonnegative();
const entry = z.object({ dtype: z.string(), shape: z.array(count), data_offsets: z.tuple([count, count]) });
const shardIndex = z.object({
  weight_map: z.record(
    z.string(),
    z.string().refine((name) => name === basename(name), "a shard must lie in the model's folder"),
  ),
});

/** ggml has one to four axes, so a 3-D convolution's channels are folded into its last. */
function ggmlShape(shape: readonly number[]): number[] {
  const sizes = shape.toReversed();
  if (sizes.length > 4) return [...sizes.slice(0, 3), sizes.slice(3).reduce((a, b) => a * b)];
  return sizes.length > 0 ? sizes : [1];
}

async function readShard(
  files: Files,
  path: string,
  wanted: (name: string) => boolean,
): Promise<Map<string, StoredWeight>> {
  const size = await files.size(path);
  if (size === undefined) throw new ModelError(`${path} is missing; Luce needs all of a model's safetensors files`);
  const head = await files.read(path, 0, Math.max(8, Math.min(size, 32)));
  refuseLfsPointer(path, head);
  const length = Number(head.readBigUInt64LE());
  if (length > MAX_HEADER_BYTES) throw new ModelError(`${path} is not a safetensors file`);
  if (8 + length > size) throw cutOff(path, size, 8 + length);
  const header = checked(z.looseObject({}), parseJson(await files.read(path, 8, length), path), path);

  const tensors = new Map<string, StoredWeight>();
  for (const [name, value] of Object.entries(header)) {
    if (name === "__metadata__" || !wanted(name)) continue;
    const { dtype, shape, data_offsets } = checked(entry, value, `${path}: ${name}`);
    if (!["F32", "F16", "BF16", "F8_E4M3"].includes(dtype)) throw unsupported(path, `${dtype} weights (${name})`);
    const type = dtype === "F8_E4M3" ? FP8_BYTES : dtype;
    const [from, to] = data_offsets;
    if (to - from !== byteSize(type, [shape.reduce((a, b) => a * b, 1)])) {
      throw new ModelError(`${path} is damaged: ${name} has ${to - from} bytes, which don't fit the shape [${shape}]`);
    }
    tensors.set(name, storedWeight(path, 8 + length + from, { type, shape: ggmlShape(shape) }));
  }
  checkComplete(path, size, tensors);
  return tensors;
}

/** The names of the files that hold a folder's weights. */
export async function shardNames(files: Files, folder: string): Promise<string[]> {
  const has = async (name: string): Promise<boolean> => (await files.size(join(folder, name))) !== undefined;
  if ((await has(SINGLE_FILE)) || !(await has(SHARD_INDEX))) return [SINGLE_FILE];
  return [...new Set(Object.values((await readJson(files, join(folder, SHARD_INDEX), shardIndex)).weight_map))];
}

/** Shapes come out in ggml's order. */
export async function readSafetensors(
  files: Files,
  folder: string,
  wanted: (name: string) => boolean,
): Promise<Map<string, StoredWeight>> {
  const shards = await Promise.all(
    (await shardNames(files, folder)).map((name) => readShard(files, join(folder, name), wanted)),
  );
  return new Map(shards.flatMap((shard) => [...shard]));
}
