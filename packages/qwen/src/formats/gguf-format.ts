export const MAGIC = "GGUF";
export const DEFAULT_ALIGNMENT = 32;

/** Types of metadata values, in the order of their ids. */
export const VALUE_TYPES = [
  "UINT8",
  "INT8",
  "UINT16",
  "INT16",
  "UINT32",
  "INT32",
  "FLOAT32",
  "BOOL",
  "STRING",
  "ARRAY",
  "UINT64",
  "INT64",
  "FLOAT64",
] as const;
export type ValueType = (typeof VALUE_TYPES)[number];

/** Bytes of each fixed-size type, and its name in the methods of `Buffer`. */
export const SCALARS = {
  UINT8: [1, "UInt8"],
  INT8: [1, "Int8"],
  UINT16: [2, "UInt16LE"],
  INT16: [2, "Int16LE"],
  UINT32: [4, "UInt32LE"],
  INT32: [4, "Int32LE"],
  FLOAT32: [4, "FloatLE"],
  BOOL: [1, "UInt8"],
  UINT64: [8, "BigUInt64LE"],
  INT64: [8, "BigInt64LE"],
  FLOAT64: [8, "DoubleLE"],
} as const;

export function alignUp(offset: number, alignment: number = DEFAULT_ALIGNMENT): number {
  return Math.ceil(offset / alignment) * alignment;
}
