// Makes a quantised GGUF of a safetensors folder, once.
import { createHash, randomUUID } from "node:crypto";
import { existsSync, realpathSync, statSync } from "node:fs";
import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { blockSize, byteSize, dequantize, quantize, type TensorType } from "@luce/ggml";
import type { PullOptions } from "../api.ts";
import { ModelError } from "../errors.ts";
import { disk } from "../formats/files.ts";
import { writeGguf } from "../formats/gguf-writer.ts";
import { shardNames } from "../formats/safetensors.ts";
import type { Weight } from "../models/description.ts";
import { folderName, SETTINGS_FILES } from "../models/folder.ts";
import { ggufMetadata, ggufTensors } from "../models/gguf-export.ts";
import { isMatrix } from "../models/layout.ts";
import { openModel } from "../models/open.ts";

/** Raise this whenever the same folder would give a different file. */
const FORMAT_VERSION = 1;

/** Each type that can be asked for, and the next to try for rows that its block doesn't divide. */
const FALLBACKS = new Map<TensorType, TensorType>([
  ["F32", "F32"],
  ["F16", "F16"],
  ["BF16", "BF16"],
  ["Q8_0", "F16"],
  ["Q6_K", "Q8_0"],
  ["Q5_K", "Q5_1"],
  ["Q5_1", "F16"],
  ["Q5_0", "F16"],
  ["Q4_K", "Q5_0"],
  ["Q4_1", "F16"],
  ["Q4_0", "F16"],
  ["IQ4_XS", "IQ4_NL"],
  ["IQ4_NL", "F16"],
]);

/** Values converted at a time. It bounds memory, and how long the event loop waits. */
const BATCH_VALUES = 2 ** 22;

export function quantizationTypeNamed(tag: string): TensorType | undefined {
  return FALLBACKS.keys().find((name) => name === tag.toUpperCase());
}

export function cannotQuantize(tag: string): ModelError {
  return new ModelError(`safetensors can't be quantised to ${tag}; use one of ${[...FALLBACKS.keys()].join(", ")}`);
}

function typeFor(wanted: TensorType, rowLength: number, isLmHead: boolean): TensorType {
  // An error in the LM head goes straight into the logits, so it keeps at least six bits.
  let type: TensorType = isLmHead && /Q[45]/.test(wanted) ? "Q6_K" : wanted;
  while (rowLength % blockSize(type) !== 0) type = FALLBACKS.get(type)!;
  return type;
}

async function convert(weight: Weight, type: TensorType, onBatch: (bytes: number) => void): Promise<Uint8Array> {
  const rowLength = weight.shape[0]!;
  const rows = weight.shape.slice(1).reduce((a, b) => a * b);
  const source = await weight.read();
  const target = Buffer.allocUnsafeSlow(byteSize(type, weight.shape));
  const sourceRow = source.length / rows;
  const step = Math.ceil(BATCH_VALUES / rowLength);
  for (let row = 0; row < rows; row += step) {
    const values = dequantize(weight.type, source.subarray(row * sourceRow, (row + step) * sourceRow));
    const batch = await quantize(type, values, rowLength);
    target.set(batch, row * (target.length / rows));
    onBatch(batch.length);
  }
  return target;
}

/** Names a folder's copies. It changes when any file that is read does, as after more training. */
async function fingerprint(folder: string): Promise<string> {
  const paths = [...SETTINGS_FILES, ...(await shardNames(disk, folder))]
    .map((name) => join(folder, name))
    .filter(existsSync);
  const facts = paths.map((path) => [realpathSync(path), statSync(path).size, statSync(path).mtimeMs]);
  return createHash("sha256").update(JSON.stringify(facts)).digest("hex").slice(0, 16);
}

const copiesFolder = (cache: string): string => join(cache, "luce", `quantized-v${FORMAT_VERSION}`);

async function ggufsUnder(folder: string): Promise<string[]> {
  const names = await readdir(folder, { recursive: true }).catch(() => []);
  return names.filter((name) => name.endsWith(".gguf")).map((name) => join(folder, name));
}

/** The paths of all finished copies. */
export function quantizedCopies(cache: string): Promise<string[]> {
  return ggufsUnder(copiesFolder(cache));
}

/** The paths of the copies of a folder as it is now. */
export async function copiesOf(folder: string, cache: string): Promise<string[]> {
  return ggufsUnder(join(copiesFolder(cache), await fingerprint(folder)));
}

async function writeQuantized(folder: string, wanted: TensorType, path: string, options: PullOptions): Promise<void> {
  const model = await openModel(folder, { onNotice: options.onNotice });
  const tensors = ggufTensors(model.description);
  const output = tensors.has("output.weight") ? "output.weight" : "token_embd.weight";
  let doneBytes = 0;
  let totalBytes = 0;
  const onBatch = (bytes: number): void => {
    options.signal?.throwIfAborted();
    doneBytes += bytes;
    options.onProgress?.({ stage: "quantize", name: model.name, doneBytes, totalBytes });
  };
  for (const [name, weight] of tensors) {
    if (!isMatrix(name, weight.shape)) continue;
    const type = typeFor(wanted, weight.shape[0]!, name === output);
    totalBytes += byteSize(type, weight.shape);
    tensors.set(name, { type, shape: weight.shape, read: () => convert(weight, type, onBatch) });
  }
  await mkdir(dirname(path), { recursive: true });
  await writeGguf(path, ggufMetadata(model), tensors);
}

export async function quantizeFolder(
  folder: string,
  tag: string,
  cache: string,
  options: PullOptions,
): Promise<string> {
  const type = quantizationTypeNamed(tag);
  if (!type) throw cannotQuantize(tag);
  const name = `${folderName(folder)}-${type}.gguf`;
  const path = join(copiesFolder(cache), await fingerprint(folder), name);
  if (existsSync(path)) return path;
  const partial = `${path}.${randomUUID()}.incomplete`;
  try {
    await writeQuantized(folder, type, partial, options);
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
  return path;
}
