// How an image is cut up: into square patches, of which each group of 2 × 2 becomes one token.

/** In pixels. */
export const PATCH_SIDE = 16;
export const CHANNELS = 3;
export const PATCH_VALUES = CHANNELS * PATCH_SIDE ** 2;
export const PATCHES_PER_TOKEN = 4;
/** In pixels. */
export const TOKEN_SIDE = 2 * PATCH_SIDE;

/** An image's tokens, down and across. */
export interface Grid {
  readonly rows: number;
  readonly columns: number;
}

/** An image, stretched to fill its grid. */
export interface Pixels {
  readonly grid: Grid;
  /** The bytes of F16 [3, width, height]: RGB from 0 to 255. */
  readonly values: Uint8Array;
}

export const tokensIn = ({ rows, columns }: Grid): number => rows * columns;

/** A patch's row and column among patches. Groups go row by row, and so do the patches within a group. */
export function placeOfPatch({ columns }: Grid, patch: number): [row: number, column: number] {
  const token = patch >> 2;
  return [2 * Math.floor(token / columns) + ((patch >> 1) & 1), 2 * (token % columns) + (patch & 1)];
}
