// Putting a model's weights on a device.
import { byteSize, type Device, dequantize, quantize, type StoredTensor, type TensorSpec } from "@luce/ggml";
import type { ModelDescription, Weight } from "../description.ts";
import { isMatrix } from "../source/layout.ts";

export interface LoadControl {
  signal?: AbortSignal | undefined;
  onProgress?(doneBytes: number, totalBytes: number): void;
}

/** Enough for reading to overlap uploading, without holding much of the model on the host. */
const WEIGHTS_IN_FLIGHT = 4;

/** A matrix of a type that the device can't use is widened to F16. */
export function weightSpecs(device: Device, { weights }: ModelDescription): Record<string, TensorSpec> {
  const specOf = (name: string, { type, shape }: Weight): TensorSpec => {
    if (!isMatrix(name, shape)) return { type, shape };
    const lookedUp = name === "token_embd.weight";
    const multiplied = !lookedUp || !weights.has("output.weight");
    const can = device.supports(type, shape[0]!);
    const usable = (can.lookup || !lookedUp) && (can.product || !multiplied);
    return { type: usable ? type : "F16", shape, productOnly: !lookedUp };
  };
  return Object.fromEntries([...weights].map(([name, weight]) => [name, specOf(name, weight)]));
}

export function bytesOf(specs: Record<string, TensorSpec>): number {
  return Object.values(specs).reduce((sum, { type, shape }) => sum + byteSize(type, shape), 0);
}

/** The weights stay until the device is closed. */
export async function uploadWeights(
  device: Device,
  { weights }: ModelDescription,
  specs: Record<string, TensorSpec>,
  { signal, onProgress }: LoadControl,
): Promise<Record<string, StoredTensor>> {
  const { tensors } = await device.allocate(specs);
  const total = bytesOf(specs);
  const queue = [...weights].reverse();
  let done = 0;
  const upload = async (): Promise<void> => {
    for (let next = queue.pop(); next; next = queue.pop()) {
      signal?.throwIfAborted();
      const [name, { type, shape, read }] = next;
      const tensor = tensors[name]!;
      const bytes = await read();
      await tensor.write(
        tensor.type === type ? bytes : await quantize(tensor.type, dequantize(type, bytes), shape[0]!),
      );
      done += tensor.bytes;
      onProgress?.(done, total);
    }
  };
  await Promise.all(Array.from({ length: WEIGHTS_IN_FLIGHT }, upload));
  return tensors;
}
