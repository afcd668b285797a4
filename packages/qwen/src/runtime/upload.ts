// Filling the stages' tensors with the model's weights.
import { setMaxListeners } from "node:events";
import { type Device, dequantize, quantize, type StoredTensor } from "@luce/ggml";
import { fileRangeOf } from "../formats/files.ts";
import type { Weight } from "../models/description.ts";
import type { ServedModel } from "./draft-model.ts";
import type { StageWeights } from "./weight-memory.ts";
import { bytesOf } from "./weights.ts";

export interface LoadControl {
  signal?: AbortSignal | undefined;
  onProgress?(doneBytes: number, totalBytes: number): void;
  /** Called once the devices are reading the weights by themselves, so that work on this thread overlaps that. */
  whileUploading?(): void;
  onNotice?: ((message: string) => void) | undefined;
}

interface Upload {
  readonly tensors: readonly StoredTensor[];
  /** Whether its bytes pass through this thread. */
  readonly converts: boolean;
  run(signal: AbortSignal): Promise<void>;
}

/** Enough for reading to overlap uploading, without holding much of the model on the host. */
const CONVERSIONS_IN_FLIGHT = 4;
/** Progress is reported, and an abort is noticed, after about this much. */
const BATCH_BYTES = 256 * 2 ** 20;

function throughJavaScript({ type, shape, read }: Weight, tensor: StoredTensor): Upload {
  const run = async (): Promise<void> => {
    const bytes = await read();
    await tensor.write(tensor.type === type ? bytes : await quantize(tensor.type, dequantize(type, bytes), shape[0]!));
  };
  return { tensors: [tensor], converts: true, run };
}

/** The addon reads the weights that need no conversion itself, in the order of their files. */
function uploadsTo(device: Device, pairs: readonly (readonly [Weight, StoredTensor])[]): Upload[] {
  const uploads: Upload[] = [];
  const stored: { path: string; offset: number; tensor: StoredTensor }[] = [];
  for (const [weight, tensor] of pairs) {
    const range = tensor.type === weight.type ? fileRangeOf(weight.read) : undefined;
    if (range) stored.push({ ...range, tensor });
    else uploads.push(throughJavaScript(weight, tensor));
  }
  for (const [path, inFile] of Map.groupBy(stored, ({ path }) => path)) {
    let end = 0;
    const batches = Map.groupBy(
      inFile.toSorted((a, b) => a.offset - b.offset),
      ({ tensor }) => {
        end += tensor.bytes;
        return Math.floor(end / BATCH_BYTES);
      },
    );
    for (const batch of batches.values()) {
      uploads.push({
        tensors: batch.map(({ tensor }) => tensor),
        converts: false,
        run: (signal) => device.load(path, batch, signal),
      });
    }
  }
  return uploads;
}

/** Reports the progress over all stages. */
export async function uploadWeights(
  stages: readonly { readonly device: Device; readonly weights: StageWeights }[],
  model: ServedModel,
  { signal, onProgress, whileUploading }: LoadControl,
): Promise<void> {
  const weightOf = (name: string): Weight => model.draftModel?.weights.get(name) ?? model.weights.get(name)!;
  const uploads = stages.flatMap(({ device, weights }) =>
    uploadsTo(
      device,
      Object.entries(weights.targets).map(([name, tensor]) => [weightOf(name), tensor]),
    ),
  );
  const total = bytesOf(uploads.flatMap(({ tensors }) => tensors));
  const failed = new AbortController();
  const stopped = AbortSignal.any([failed.signal, ...(signal ? [signal] : [])]);
  setMaxListeners(0, stopped);
  let done = 0;
  const work = async (queue: Upload[]): Promise<void> => {
    for (let next = queue.shift(); next; next = queue.shift()) {
      stopped.throwIfAborted();
      await next.run(stopped);
      done += bytesOf(next.tensors);
      onProgress?.(done, total);
    }
  };
  const conversions = uploads.filter(({ converts }) => converts);
  await Promise.all([
    ...uploads.filter(({ converts }) => !converts).map((upload) => work([upload])),
    ...Array.from({ length: CONVERSIONS_IN_FLIGHT }, () => work(conversions)),
    Promise.resolve().then(whileUploading),
  ]).finally(() => failed.abort());
  for (const { weights } of stages) await weights.expertCache?.fill();
}
