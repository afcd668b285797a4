// Which kernel a product takes, from the device, the weights' type and shape, and the number of rows. `project` and
// `mixtureOfExperts` build what is decided here, and the kernels only compare a run's rows with `narrowRows`.
// On an exact device no choice depends on the rows. A GPU then takes tiles in F16 for quantised weights, and the narrow
// kernel for others.
import type { Device } from "../device.ts";
import { whyNotPackable } from "../packing.ts";
import { isPacked, type TensorSpec } from "../store.ts";
import type { Tensor } from "../tensor.ts";
import { defaultHint, inPlaceHint, keyOf, type ProductHint, sameKey, tileHolding } from "../tuning/table.ts";
import { blockSize, type TensorType } from "../types.ts";

export type RouteName =
  | "Luce narrow"
  | "Luce wide"
  | "Luce FP8"
  | "Luce int8 rotated"
  | "Luce int8 blocks"
  | "Luce F16 tiles"
  | "Luce grouped"
  | "Luce few rows"
  | "ggml";

/** How a tiled product takes its input, in the order of `InputForm` in the GPU library, which describes them. */
export const inputForms = ["rotated", "blocks", "halves"] as const;
export type InputForm = (typeof inputForms)[number];

export const routeOfForm = {
  rotated: "Luce int8 rotated",
  blocks: "Luce int8 blocks",
  halves: "Luce F16 tiles",
} as const satisfies Record<InputForm, RouteName>;

/** How a tiled product multiplies by a matrix. */
export interface Tiling {
  readonly form: InputForm;
  /** The matrix is rotated and rounded before the product, and not anew for each tile of rows. */
  readonly roundsFirst: boolean;
}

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
  /** The weights lie in F16, so the wide route needs no workspace. */
  readonly inPlace: boolean;
}

/** The types that ggml's GPU back end can turn into F16. */
const widenedByGgml = /^(F32|B?F16|Q[2-6]_K|Q[1-58]_0|Q[45]_1|IQ\d_[A-Z]+|(MX|NV)FP4)$/;
/** On the CPU, ggml's kernel for one row is bound by memory, and its tiled one wins from this many rows. */
const tiledRows = 32;

/** Shorter matrices, such as DeltaNet's gates, cost little and are sensitive to rounding, so they stay in F16. */
const minInt8Height = 128;
/** One block of the kernel that rounds the input holds a whole row. */
const maxTiledWidth = 32_768;
/** A lone row lies in shared memory, beside the weights. */
const maxLoneWidth = 24_576;

/**
 * The most rows of a program for each way of multiplying: by the narrow kernel, by the grouped one for experts, and
 * without rounding the weights first, where the device keeps no rounded copy and where it does. Hopper's follow from
 * timings of products on an H100, and the others from GeForce cards' rates, where F16 has a quarter of the integer one.
 */
const crossovers = {
  ampere: { narrow: 24, grouped: 256, unrounded: 1024, unroundedIfKept: 128 },
  hopper: { narrow: 32, grouped: 128, unrounded: 512, unroundedIfKept: 96 },
};

/** The same on gfx906, where the first is the most rows of its dot products, and the second that of experts' small jobs. */
const integerDotCrossovers = { narrow: 8, grouped: 128 };

const anyRows = 2 ** 24;

export const maxExperts = 512;
const maxPicks = 30;

function isQuantised(type: TensorType): boolean {
  return blockSize(type) > 1;
}

/** A matrix in a graph, as the functions here take it. */
export function specOf({ type, shape, node }: Tensor): TensorSpec {
  return { type, shape, productOnly: node.stored?.productOnly ?? false };
}

/** Whether a stored matrix is multiplied by a product node, in a program for up to `rows` rows. */
export function takesProductNode(device: Device, matrix: TensorSpec, rows: number): boolean {
  if (isPacked(device, matrix)) return true;
  const [width = 1, height = 1] = matrix.shape;
  const fits = width % 16 === 0 && height % 8 === 0 && (width * height) % 256 === 0;
  const widens = matrix.type !== "F32" && widenedByGgml.test(matrix.type);
  return device.gpuProducts && rows > defaultHint.narrowRows && fits && widens;
}

/**
 * Whether a product takes Luce's CPU kernel for a few rows: where it is faster than ggml's, or on an exact device for any
 * number of rows. That device's other products are ggml's dot products, one for each result.
 */
export function takesFewRows(device: Device, { type }: TensorSpec, rows: number): boolean {
  return device.products !== "ggml" && device.tiles(type) && (device.exact || (rows > 1 && rows < tiledRows));
}

/** Whether the narrow product by these matrices has the kernel for one row, whose blocks hold it in shared memory. */
export function takesLoneRow(device: Device, matrices: readonly TensorSpec[], rows: number): boolean {
  const fits = matrices.every((matrix) => isPacked(device, matrix) && matrix.shape[0]! <= maxLoneWidth);
  return rows === 1 && fits && device.kernels!.family !== "generic" && !device.exact;
}

/** Whether one row's experts have their own kernels. The second holds the hidden values of all picks in shared memory. */
export function takesLoneRowExperts(
  device: Device,
  stacks: readonly TensorSpec[],
  rows: number,
  picks: number,
): boolean {
  const hidden = stacks[0]!.shape[1]!;
  return (
    takesLoneRow(device, stacks, rows) && stacks.every(({ type }) => type !== "F32") && picks * hidden <= maxLoneWidth
  );
}

function tiledFamily({ gpuProducts, products, kernels }: Device): "ampere" | "hopper" | undefined {
  return gpuProducts && products !== "fp8" && kernels!.family !== "generic" ? kernels!.family : undefined;
}

/** gfx906 has no matrix instruction, and its dot products of bytes have twice the rate of those in F16. */
function hasIntegerDots({ gpuProducts, products, kernels }: Device): boolean {
  return gpuProducts && products === "luce" && kernels!.family === "generic" && kernels!.capability === 906;
}

function fitsTiles(device: Device, matrix: TensorSpec): boolean {
  return isPacked(device, matrix) && isQuantised(matrix.type) && matrix.shape[0]! <= maxTiledWidth;
}

/** Whether wide products by this matrix are rotated, so that a rounded copy of it would spare them work. */
export function isRotated(device: Device, matrix: TensorSpec): boolean {
  const { type, shape } = matrix;
  const takesBytes = tiledFamily(device) !== undefined && device.products === "luce" && fitsTiles(device, matrix);
  return takesBytes && type !== "Q8_0" && shape[1]! >= minInt8Height && (shape[2] ?? 1) === 1;
}

/**
 * The tiled product by a matrix in a program for up to `rows` rows, if it takes one. With `precise` that is in F16, and
 * with `kept` the device has a rounded copy of the matrix.
 */
export function tilingOf(
  device: Device,
  matrix: TensorSpec,
  rows: number,
  { precise = false, kept = false } = {},
): Tiling | undefined {
  if (hasIntegerDots(device)) {
    const suits = !precise && fitsTiles(device, matrix) && matrix.shape[1]! >= minInt8Height;
    return suits && rows > integerDotCrossovers.narrow ? { form: "blocks", roundsFirst: false } : undefined;
  }
  const family = tiledFamily(device);
  if (!family || !fitsTiles(device, matrix)) return undefined;
  if (device.exact) return { form: "halves", roundsFirst: false };
  if (rows <= crossovers[family].narrow) return undefined;
  const rotated = !precise && isRotated(device, matrix);
  if (rotated && rows > crossovers[family][kept ? "unroundedIfKept" : "unrounded"])
    return { form: "rotated", roundsFirst: true };
  if (family === "hopper") return { form: "halves", roundsFirst: false };
  if (precise || device.products !== "luce" || matrix.shape[1]! < minInt8Height) return undefined;
  return { form: rotated ? "rotated" : "blocks", roundsFirst: false };
}

/** The form of a tiled product by `stacks` of experts, which share an input, if they take one. */
export function expertFormOf(device: Device, stacks: readonly TensorSpec[], rows: number): InputForm | undefined {
  const family = tiledFamily(device);
  const { type } = stacks[0]!;
  const fits = stacks.every((stack) => stack.type === type && fitsTiles(device, stack));
  if (hasIntegerDots(device)) return fits && rows > integerDotCrossovers.grouped ? "blocks" : undefined;
  if (!family || !fits || (rows <= crossovers[family].grouped && !device.exact)) return undefined;
  if (family === "hopper" || device.exact) return "halves";
  return device.products === "luce" ? (type === "Q8_0" ? "blocks" : "rotated") : undefined;
}

/** The routes that are not tiled. `hint` replaces the device's tuning table. */
export function planProduct(
  device: Device,
  matrices: readonly TensorSpec[],
  rows: number,
  hint?: ProductHint,
): ProductPlan {
  if (!matrices.every((matrix) => isPacked(device, matrix)))
    return { narrowRows: 0, warps: 0, wide: "Luce wide", inPlace: false };
  const inPlace = matrices.every(({ type }) => type === "F16" || type === "BF16");
  if (device.exact) return { narrowRows: anyRows, warps: 0, wide: "Luce wide", inPlace };
  const key = keyOf(
    matrices[0]!.shape[0]!,
    matrices.map(({ type, shape }) => ({ type, height: shape[1]! })),
  );
  const { narrowRows, tiles } =
    hint ?? device.tuning.find((entry) => sameKey(entry, key)) ?? (inPlace ? inPlaceHint : defaultHint);
  const fp8 = device.products === "fp8" && matrices.every(({ type }) => isQuantised(type));
  const warps = tiles.find((tile) => tile.rows === tileHolding(rows))?.warps ?? 0;
  return { narrowRows, warps, wide: fp8 ? "Luce FP8" : "Luce wide", inPlace };
}

function whyNotGrouped({ type, shape }: TensorSpec, picks: number): string | undefined {
  const [width = 1, height = 1, experts = 1] = shape;
  if (picks > maxPicks) return `a row picks ${picks} experts, and Luce's kernels take ${maxPicks}`;
  if (experts > maxExperts) return `there are ${experts} experts, and Luce's kernels take ${maxExperts}`;
  // The kernel that fetches experts holds eight weight rows in shared memory.
  const maxWidth = isQuantised(type) ? 8192 : 4096;
  if (width > maxWidth) return `its width, ${width}, is more than ${maxWidth}`;
  if (width % 256) return `its width, ${width}, is not a multiple of 256`;
  if (height % 256) return `its height, ${height}, is not a multiple of 256`;
  return widenedByGgml.test(type) ? undefined : whyNotPackable(type, shape);
}

/**
 * Whether Luce's GPU kernels take these stacks. If so make all three `productOnly`, and otherwise none. A stack of a
 * type that has no packed form counts as taken: each step widens those of its experts that it uses.
 */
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
  const unpackable = whyNotPackable(matrix.type, matrix.shape);
  const shared = matrix.productOnly ? undefined : "other operations read it too, so it can't be packed";
  if (isStack) {
    const ungrouped = whyNotGrouped(matrix, picks) ?? shared;
    if (ungrouped) return routeWithReason("ggml", ungrouped);
    const form = expertFormOf(device, [matrix], rows);
    if (form) return { name: routeOfForm[form] };
    return routeWithReason("Luce grouped", unpackable && `${unpackable}, so each step widens the experts that it uses`);
  }
  const reason = unpackable ?? shared;
  if (!takesProductNode(device, matrix, rows)) return routeWithReason("ggml", reason);
  const tiling = tilingOf(device, matrix, rows);
  if (tiling) return { name: routeOfForm[tiling.form] };
  const { narrowRows, wide } = planProduct(device, [matrix], rows);
  // A wide product widens a plain matrix as quickly as a packed one, but only a packed one can be rounded to FP8.
  const missesFp8 = device.products === "fp8" && isQuantised(matrix.type);
  return routeWithReason(rows <= narrowRows ? "Luce narrow" : wide, missesFp8 ? reason : undefined);
}

/** The route that a result of `project` was built with, for a run of `rows` rows. */
export function routeTaken(result: Tensor, rows: number): RouteName {
  const { op, params = [], sources } = result.node;
  if (op === "view" || op === "add") return routeTaken(sources[0]!, rows);
  if (op === "loneRow") return "Luce narrow";
  if (op === "tiledProduct") return routeOfForm[inputForms[params[1]!]!];
  if (op !== "product") return op === "fewRows" ? "Luce few rows" : "ggml";
  const [, , narrowRows, , fp8] = params;
  if (rows <= narrowRows!) return "Luce narrow";
  return fp8 ? "Luce FP8" : "Luce wide";
}
