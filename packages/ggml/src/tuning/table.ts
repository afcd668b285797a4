// The tuning table: for a product's shape on one card, where the narrow route ends and which tiles it uses.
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

/** As `narrowRows`, this leaves no run to the BLAS library. It is the largest size that a tuning file takes. */
export const allRows = 2 ** 24;

export interface ProductTuning extends ProductKey, ProductHint {}

/** For products that the table lacks. 256 rows is also the crossover that was published for Q4_K on gfx1151. */
export const defaultHint: ProductHint = { narrowRows: 256, tiles: [] };

/** The BLAS library reads weights that lie in F16 once for any number of rows, and the narrow kernel once for every 64. */
export const inPlaceHint: ProductHint = { narrowRows: 32, tiles: [] };

/** Experts' tiles that replace 64 rows in large steps. They come from published timings, so each is opt-in by its variable. */
const expertTiles = [
  { variable: "LUCE_GFX906_EXPERT_TILE", capability: 906, type: "Q4_K", width: 2048, hidden: 512, rows: 48 },
];

/** `gate` is the stack of all experts of a layer. */
export function expertTileRows(capability: number, gate: { type: TensorType; shape: readonly number[] }): number {
  const [width, hidden] = gate.shape;
  const fits = (tile: (typeof expertTiles)[number]): boolean =>
    tile.capability === capability && tile.type === gate.type && tile.width === width && tile.hidden === hidden;
  return expertTiles.find((tile) => process.env[tile.variable] === "1" && fits(tile))?.rows ?? 64;
}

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
