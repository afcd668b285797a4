// Which matrices Luce's GPU kernels can read in their packed layout. `native/gpu/formats/unit.h` describes that layout.
import type { TensorType } from "./types.ts";

/** The types of `native/gpu/formats/types.h`. */
export const packableTypes: readonly TensorType[] = [
  ...["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "MXFP4"],
  ...["IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S", "IQ4_NL", "IQ4_XS", "F16", "BF16", "F32"],
];

/**
 * Luce's products round their input to F16. Small F32 matrices, such as DeltaNet's gates, accept that in order to share
 * a product with their neighbours. Larger ones are in F32 for its precision, and stay with ggml.
 */
const maxF32Height = 128;

/** What keeps a matrix of this type and shape from being packed, if anything. */
export function whyNotPackable(type: TensorType, [width = 1, height = 1]: readonly number[]): string | undefined {
  if (!packableTypes.includes(type)) return `Luce has no kernel for ${type} weights`;
  if (type === "F32" && height > maxF32Height) return `Luce packs F32 weights of up to ${maxF32Height} rows only`;
  if (width % 256) return `its width, ${width}, is not a multiple of 256`;
  if (height % 8) return `its height, ${height}, is not a multiple of 8`;
  return undefined;
}
