import type { Batch } from "../batch.ts";
import type { Device } from "../device.ts";
import { ensure } from "../errors.ts";
import type { Tensor } from "../tensor.ts";

export interface HeadShapes {
  readonly attention?: { readonly headSize: number; readonly group: number; readonly kvType: string };
  readonly deltaHeadSize?: number | undefined;
}

/** Whether the device runs Luce's own attention and DeltaNet at these sizes. If not, use an unfused batch. */
export function hasKernels(device: Device, { attention, deltaHeadSize = 128 }: HeadShapes): boolean {
  if (!device.kernels) return device.info.backend === "cpu";
  const attends =
    !attention ||
    ([64, 128, 256].includes(attention.headSize) &&
      attention.group <= 16 &&
      ["F16", "Q8_0"].includes(attention.kvType));
  return attends && deltaHeadSize === 128;
}

export function ensureKernels({ graph }: Batch, shapes: HeadShapes): void {
  ensure(
    hasKernels(graph.device, shapes),
    () => `${graph.device.info.name} has no kernel for ${JSON.stringify(shapes)}; use Batch.unfused`,
  );
}

function offsetOf(tensor: Tensor): number {
  const { op, sources, params } = tensor.node;
  return op === "view" || op === "permute" ? offsetOf(sources[0]!) + (op === "view" ? params![0]! : 0) : 0;
}

/** GPU kernels read 16 bytes at a time. */
export function aligned(tensor: Tensor): Tensor {
  const steps = [offsetOf(tensor), ...tensor.strides.slice(1)];
  return !tensor.graph.device.kernels || steps.every((bytes) => bytes % 16 === 0) ? tensor : tensor.cast("F32");
}

export function ensureDense(role: string, tensor: Tensor): Tensor {
  ensure(tensor.isDense && offsetOf(tensor) % 16 === 0, () => `${role} must be dense, not a strided view`);
  return tensor;
}

export function concatAll(parts: readonly Tensor[], axis: number): Tensor {
  if (parts.length === 1) return parts[0]!;
  const half = parts.length >> 1;
  return concatAll(parts.slice(0, half), axis).concat(concatAll(parts.slice(half), axis), axis);
}

/** 1 where x ≥ bound, else 0. */
export function atLeast(x: Tensor, bound: Tensor): Tensor {
  return x.sub(bound).scale(-1).step().scale(-1, 1);
}

export function heightOf(matrices: readonly Tensor[]): number {
  return matrices.reduce((sum, { shape }) => sum + shape[1], 0);
}
