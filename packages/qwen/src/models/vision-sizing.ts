// The size that an image is stretched to, as Transformers' `smart_resize` chooses it.
import { optionError } from "../errors.ts";
import { type Grid, TOKEN_SIDE, tokensIn } from "./vision-grid.ts";

/** Qwen's processor enlarges images to the first, and its models were trained on up to the second. */
const MIN_IMAGE_TOKENS = 64;
const MAX_IMAGE_TOKENS = 16_384;

export function imageBudget(maxImageTokens = 4096): number {
  if (Number.isInteger(maxImageTokens) && maxImageTokens >= MIN_IMAGE_TOKENS && maxImageTokens <= MAX_IMAGE_TOKENS) {
    return maxImageTokens;
  }
  const range = `from ${MIN_IMAGE_TOKENS} to ${MAX_IMAGE_TOKENS}`;
  throw optionError(`maxImageTokens is ${maxImageTokens}; it must be a whole number ${range}`);
}

/** Python's `round`, which takes a tie to the even neighbour. */
function roundToEven(value: number): number {
  return value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}

/** The order of the operations is Transformers' own, since a last bit can decide how a side is rounded. */
export function gridFor(width: number, height: number, maxTokens: number): Grid {
  const gridBy = (tokensAlong: (pixels: number) => number): Grid => ({
    rows: tokensAlong(height),
    columns: tokensAlong(width),
  });
  const nearest = gridBy((pixels) => roundToEven(pixels / TOKEN_SIDE));
  if (tokensIn(nearest) > maxTokens) {
    const excess = Math.sqrt((height * width) / (maxTokens * TOKEN_SIDE ** 2));
    return gridBy((pixels) => Math.max(1, Math.floor(pixels / excess / TOKEN_SIDE)));
  }
  if (tokensIn(nearest) >= MIN_IMAGE_TOKENS) return nearest;
  const growth = Math.sqrt((MIN_IMAGE_TOKENS * TOKEN_SIDE ** 2) / (height * width));
  return gridBy((pixels) => Math.ceil((pixels * growth) / TOKEN_SIDE));
}
