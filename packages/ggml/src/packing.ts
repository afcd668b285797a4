// Which matrices Luce's GPU kernels can read in their packed layout. `native/gpu/formats.h` describes that layout.
import type { TensorType } from "./types.ts";

const packableTypes: ReadonlySet<TensorType> = new Set(["Q4_K", "Q5_K", "Q6_K", "IQ4_XS", "Q8_0"]);

/** What keeps a matrix of this type and shape from being packed, if anything. */
export function whyNotPackable(type: TensorType, [width = 1, height = 1]: readonly number[]): string | undefined {
  if (!packableTypes.has(type)) return `Luce has no kernel for ${type} weights`;
  if (width % 256) return `its width, ${width}, is not a multiple of 256`;
  if (height % 8) return `its height, ${height}, is not a multiple of 8`;
  return undefined;
}
