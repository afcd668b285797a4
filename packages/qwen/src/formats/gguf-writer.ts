import { writeFile } from "node:fs/promises";
import { byteSize, tensorTypeId } from "@luce/ggml";
import { alignUp, MAGIC, SCALARS, VALUE_TYPES, type ValueType } from "./gguf-format.ts";
import type { Weight } from "./weights.ts";

type Scalar = string | number | boolean;
type ScalarType = Exclude<ValueType, "ARRAY">;

/** For a list, the type is that of its items. */
export type TypedMetadata = Record<string, readonly [ScalarType, Scalar | readonly Scalar[]]>;
/** The same, where a key may have no value. */
export type OptionalMetadata = Record<string, readonly [ScalarType, Scalar | readonly Scalar[] | undefined]>;

function scalar(type: ScalarType, value: Scalar): Buffer {
  if (type === "STRING") {
    const text = Buffer.from(String(value));
    return Buffer.concat([u64(text.length), text]);
  }
  const [size, method] = SCALARS[type];
  const bytes = Buffer.alloc(size);
  if (method === "BigInt64LE" || method === "BigUInt64LE") bytes[`write${method}`](BigInt(value));
  else bytes[`write${method}`](Number(value));
  return bytes;
}

const u32 = (value: number): Buffer => scalar("UINT32", value);
const u64 = (value: number): Buffer => scalar("UINT64", value);
const typeId = (type: ValueType): Buffer => u32(VALUE_TYPES.indexOf(type));
const padding = (length: number): Buffer => Buffer.alloc(alignUp(length) - length);

function header(metadata: TypedMetadata, tensors: ReadonlyMap<string, Weight>): Buffer {
  const parts: Buffer[] = [Buffer.from(MAGIC), u32(3), u64(tensors.size), u64(Object.keys(metadata).length)];
  for (const [key, [type, value]] of Object.entries(metadata)) {
    parts.push(scalar("STRING", key));
    if (typeof value !== "object") parts.push(typeId(type), scalar(type, value));
    else parts.push(typeId("ARRAY"), typeId(type), u64(value.length), Buffer.concat(value.map((v) => scalar(type, v))));
  }
  let offset = 0;
  for (const [name, { type, shape }] of tensors) {
    parts.push(scalar("STRING", name), u32(shape.length), ...shape.map(u64), u32(tensorTypeId(type)), u64(offset));
    offset += alignUp(byteSize(type, shape));
  }
  return Buffer.concat(parts);
}

/** Holds one tensor in memory at a time. */
export async function writeGguf(
  path: string,
  metadata: TypedMetadata,
  tensors: ReadonlyMap<string, Weight>,
): Promise<void> {
  async function* chunks(): AsyncGenerator<Uint8Array> {
    const head = header(metadata, tensors);
    yield* [head, padding(head.length)];
    for (const tensor of tensors.values()) {
      const bytes = await tensor.read();
      yield* [bytes, padding(bytes.length)];
    }
  }
  await writeFile(path, chunks());
}
