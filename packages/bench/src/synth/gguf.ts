import { type Tensor, tensorBytes } from "./tensors.ts";

/** A plain number is stored as a uint32. */
type Value = number | { float: number } | boolean | string | string[] | boolean[] | Int32Array | Float32Array;
export type Metadata = Record<string, Value>;

const VERSION = 3;
const ALIGNMENT = 32;
const F32_TENSOR = 0;
const TAG = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 };

export function bytesOf(array: ArrayBufferView): Buffer {
  return Buffer.from(array.buffer, array.byteOffset, array.byteLength);
}

const uint32 = (value: number): Buffer => bytesOf(Uint32Array.of(value));
const uint64 = (value: number): Buffer => bytesOf(BigUint64Array.of(BigInt(value)));

function text(value: string): Buffer {
  const length = Buffer.byteLength(value);
  const bytes = Buffer.allocUnsafe(8 + length);
  bytes.writeBigUInt64LE(BigInt(length));
  bytes.write(value, 8);
  return bytes;
}

function tagged(value: Value): Buffer[] {
  if (typeof value === "number") return [uint32(TAG.uint32), uint32(value)];
  if (typeof value === "boolean") return [uint32(TAG.bool), Buffer.of(Number(value))];
  if (typeof value === "string") return [uint32(TAG.string), text(value)];
  if ("float" in value) return [uint32(TAG.float32), bytesOf(Float32Array.of(value.float))];
  const [tag, items] = Array.isArray(value)
    ? [TAG[typeof value[0] === "boolean" ? "bool" : "string"], Buffer.concat(value.map((item) => tagged(item)[1]!))]
    : [value instanceof Int32Array ? TAG.int32 : TAG.float32, bytesOf(value)];
  return [uint32(TAG.array), uint32(tag), uint64(value.length), items];
}

/** The zeros that follow the header and each tensor. */
export function padding(bytes: number): Buffer {
  return Buffer.alloc((ALIGNMENT - (bytes % ALIGNMENT)) % ALIGNMENT);
}

/** All of a GGUF file before the data of its first tensor. */
export function ggufHeader(metadata: Metadata, tensors: Tensor[]): Buffer {
  const entries = Object.entries(metadata);
  const parts = [Buffer.from("GGUF"), uint32(VERSION), uint64(tensors.length), uint64(entries.length)];
  for (const [key, value] of entries) parts.push(text(key), ...tagged(value));
  let offset = 0;
  for (const tensor of tensors) {
    parts.push(text(tensor.name), uint32(tensor.dimensions.length), ...tensor.dimensions.map(uint64));
    parts.push(uint32("type" in tensor ? tensor.type.id : F32_TENSOR), uint64(offset));
    offset += tensorBytes(tensor) + padding(tensorBytes(tensor)).length;
  }
  const header = Buffer.concat(parts);
  return Buffer.concat([header, padding(header.length)]);
}
