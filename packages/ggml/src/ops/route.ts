// Which kernel a product takes, from the device, the weights' type and shape, and the number of rows. `project` and
// `mixtureOfExperts` build what is decided here, and the kernels only compare a run's rows with `narrowRows`.
import type { Device } from "../device.ts";
import { whyNotPackable } from "../packing.ts";
import { isPacked, type TensorSpec } from "../store.ts";
import type { Tensor } from "../tensor.ts";
import { defaultHint, hintFor, keyOf, type ProductHint, tileHolding } from "../tuning/table.ts";

export type RouteName = "Luce narrow" | "Luce wide" | "Luce FP8" | "Luce grouped" | "Luce few rows" | "ggml";

export interface Route {
  readonly name: RouteName;
  /** Present if a GPU would be faster with other weights or options. It is a clause that can follow "because". */
  readonly slowerBecause?: string;
}

/** How one product node multiplies by its matrices. */
export interface ProductPlan {
  /** Runs of up to this many rows take the narrow kernel. It is zero unless every matrix is packed. */
  readonly narrowRows: number;
  /** The warps of the narrow kernel's blocks, or zero for its default. */
  readonly warps: number;
  /** The route of a run with more rows. */
  readonly wide: "Luce wide" | "Luce FP8";
}

/** The types that ggml's GPU back end turns into F16. F32 keeps its precision, and so stays with ggml. */
const widenedByGgml = /^(B?F16|Q[2-6]_K|Q[45]_[01]|Q8_0|IQ\d_[A-Z]+|MXFP4)$/;
/** On the CPU, ggml's kernel for one row is bound by memory, and its tiled one wins from this many rows. */
const tiledRows = 32;

export const maxExperts = 512;
const maxPicks = 30;
/** A block of the kernel that fetches experts holds eight weight rows in shared memory. */
const maxExpertWidth = 8192;

/** A matrix in a graph, as the functions here take it. */
export function specOf({ type, shape, node }: Tensor): TensorSpec {
  return { type, shape, productOnly: node.stored?.layout === "packed" };
}

/** Whether a stored matrix is multiplied by a product node, in a program for up to `rows` rows. */
export function takesProductNode(device: Device, matrix: TensorSpec, rows: number): boolean {
  if (isPacked(device, matrix)) return true;
  const [width = 1, height = 1] = matrix.shape;
  const fits = width % 32 === 0 && height % 8 === 0 && (width * height) % 256 === 0;
  return device.gpuProducts && rows > defaultHint.narrowRows && fits && widenedByGgml.test(matrix.type);
}

/** Whether Luce's CPU kernel for a few rows is faster than ggml's. */
export function takesFewRows(device: Device, { type }: TensorSpec, rows: number): boolean {
  return device.products !== "ggml" && device.tiles(type) && rows > 1 && rows < tiledRows;
}

/** `hint` replaces the device's tuning table. */
export function planProduct(
  device: Device,
  matrices: readonly TensorSpec[],
  rows: number,
  hint?: ProductHint,
): ProductPlan {
  if (!matrices.every((matrix) => isPacked(device, matrix))) return { narrowRows: 0, warps: 0, wide: "Luce wide" };
  const heights = matrices.map(({ type, shape }) => ({ type, height: shape[1]! }));
  const { narrowRows, tiles } = hint ?? hintFor(device.tuning, keyOf(matrices[0]!.shape[0]!, heights));
  return {
    narrowRows,
    warps: tiles.find((tile) => tile.rows === tileHolding(rows))?.warps ?? 0,
    wide: device.products === "fp8" ? "Luce FP8" : "Luce wide",
  };
}

function whyNotGrouped({ type, shape }: TensorSpec, picks: number): string | undefined {
  const [width = 1, height = 1, experts = 1] = shape;
  if (picks > maxPicks) return `a row picks ${picks} experts, and Luce's kernels take ${maxPicks}`;
  if (experts > maxExperts) return `there are ${experts} experts, and Luce's kernels take ${maxExperts}`;
  if (width > maxExpertWidth) return `its width, ${width}, is more than ${maxExpertWidth}`;
  return whyNotPackable(type, shape) ?? (height % 256 ? `its height, ${height}, is not a multiple of 256` : undefined);
}

/** Whether Luce's GPU kernels take these stacks. If so make all three `productOnly`, and otherwise none. */
export function hasExpertKernels(device: Device, stacks: readonly TensorSpec[], picks: number): boolean {
  return device.gpuProducts && stacks.every((stack) => !whyNotGrouped(stack, picks));
}

function whyNoGpuProducts(device: Device): string | undefined {
  if (device.info.backend === "cpu") return undefined;
  return device.kernels ? "Luce's products are turned off" : `Luce's kernels don't run on ${device.info.name}`;
}

function routeWithReason(name: RouteName, slowerBecause: string | undefined): Route {
  return slowerBecause ? { name, slowerBecause } : { name };
}

/**
 * The route of a product of `rows` rows by a [width, height] matrix, or by a [width, height, experts] stack of which
 * each row picks `picks`. `productOnly` counts as true unless it is given. Among matrices that share an input, a
 * tuning file may move the number of rows at which the narrow route ends.
 */
export function productRoute(device: Device, weights: TensorSpec, rows: number, picks = 1): Route {
  const matrix = { ...weights, productOnly: weights.productOnly ?? true };
  const isStack = matrix.shape.length === 3;
  if (!device.gpuProducts) {
    const name = !isStack && takesFewRows(device, matrix, rows) ? "Luce few rows" : "ggml";
    return routeWithReason(name, whyNoGpuProducts(device));
  }
  const reason =
    (isStack ? whyNotGrouped(matrix, picks) : whyNotPackable(matrix.type, matrix.shape)) ??
    (matrix.productOnly ? undefined : "other operations read it too, so it can't be packed");
  if (isStack) return routeWithReason(reason ? "ggml" : "Luce grouped", reason);
  if (!takesProductNode(device, matrix, rows)) return routeWithReason("ggml", reason);
  const { narrowRows, wide } = planProduct(device, [matrix], rows);
  // A wide product widens a plain matrix as quickly as a packed one, but only a packed one can be rounded to FP8.
  return routeWithReason(rows <= narrowRows ? "Luce narrow" : wide, device.products === "fp8" ? reason : undefined);
}

/** The route that a result of `project` was built with, for a run of `rows` rows. */
export function routeTaken(result: Tensor, rows: number): RouteName {
  const { op, params = [] } = result.node.op === "view" ? result.node.sources[0]!.node : result.node;
  if (op !== "product") return op === "fewRows" ? "Luce few rows" : "ggml";
  const [, , narrowRows, , fp8] = params;
  if (rows <= narrowRows!) return "Luce narrow";
  return fp8 ? "Luce FP8" : "Luce wide";
}
