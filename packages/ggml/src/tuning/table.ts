// Which route and tile a product takes on a GPU.
import type { TensorType } from "../types.ts";

export interface ProductKey {
  /** Of the tallest matrix. */
  readonly type: TensorType;
  readonly width: number;
  /** Of all matrices together. */
  readonly height: number;
}

export interface ProductHint {
  /** The most rows for the narrow kernel. More go to the BLAS library. */
  readonly narrowRows: number;
  /** For some of `tileRows`, the warps of a block. Where no kernel has that many, the default tile runs. */
  readonly tiles: readonly { readonly rows: number; readonly warps: number }[];
}

export interface ProductTuning extends ProductKey, ProductHint {}

export const defaultHint: ProductHint = { narrowRows: 256, tiles: [] };

/** The sizes of the narrow kernel. */
export const tileRows: readonly number[] = [8, 16, 24, 32, 48, 64];

export function tileHolding(rows: number): number {
  return tileRows.find((size) => size >= rows) ?? tileRows.at(-1)!;
}

export function keyOf(width: number, matrices: readonly { type: TensorType; height: number }[]): ProductKey {
  const tallest = matrices.reduce((a, b) => (b.height > a.height ? b : a));
  return { type: tallest.type, width, height: matrices.reduce((sum, { height }) => sum + height, 0) };
}

export function sameKey(a: ProductKey, b: ProductKey): boolean {
  return a.type === b.type && a.width === b.width && a.height === b.height;
}

export function hintFor(table: readonly ProductTuning[], key: ProductKey): ProductHint {
  return table.find((entry) => sameKey(entry, key)) ?? defaultHint;
}
