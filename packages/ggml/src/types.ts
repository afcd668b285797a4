import { promisify } from "node:util";
import { ensure, ensureInteger } from "./errors.ts";
import { native } from "./native.ts";

/** Any of ggml's type names, in upper case. */
export type TensorType = "F32" | "F16" | "BF16" | "I32" | "Q8_0" | "Q4_K" | "Q6_K" | "IQ4_XS" | (string & {});

const byName = new Map(native.types.map((type) => [type.name.toUpperCase(), type]));

function traits(type: TensorType): (typeof native.types)[number] {
  const found = byName.get(type);
  ensure(found, () => `ggml has no type ${type}; it has ${[...byName.keys()].join(", ")}`);
  return found;
}

/** The type that a GGUF file means by this number. */
export function tensorType(id: number): TensorType {
  const found = native.types.find((type) => type.id === id);
  ensure(found, () => `ggml has no tensor type number ${id}`);
  return found.name.toUpperCase();
}

export function tensorTypeId(type: TensorType): number {
  return traits(type).id;
}

/** Values in one quantised block. A row holds whole blocks. */
export function blockSize(type: TensorType): number {
  return traits(type).blockSize;
}

export function blockBytes(type: TensorType): number {
  return traits(type).blockBytes;
}

export function byteSize(type: TensorType, shape: readonly number[]): number {
  const { blockSize, blockBytes } = traits(type);
  ensure(shape.length >= 1 && shape.length <= 4, () => `a shape has 1 to 4 sizes, not ${shape.length}`);
  let values = 1;
  for (const size of shape) {
    ensureInteger("a size in a shape", size, 1, 2 ** 31 - 1);
    values *= size;
  }
  ensure(values < 2 ** 48, () => `the shape [${shape.join(", ")}] is too large`);
  ensure(
    shape[0]! % blockSize === 0,
    () => `a row of ${type} holds a multiple of ${blockSize} values, not ${shape[0]}`,
  );
  return (values / blockSize) * blockBytes;
}

export function asBytes(data: ArrayBufferView): Uint8Array {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

/** Whether ggml converts the type to and from F32. Q8_1 and Q8_K exist only as the inputs of its products. */
export function holdsWeights(type: TensorType): boolean {
  return !/^(I\d+|F64|Q8_[1K])$/.test(type);
}

/** Converts rows of `rowLength` values, off the event loop. */
export async function quantize(type: TensorType, values: Float32Array, rowLength: number): Promise<Uint8Array> {
  ensure(holdsWeights(type), () => `values can't be converted to ${type}`);
  const out = new Uint8Array(byteSize(type, [rowLength, values.length / rowLength]));
  await promisify(native.quantize)(tensorTypeId(type), values, rowLength, out);
  // Using `values` here also keeps it alive for the native thread.
  ensure(values.length > 0, () => "the values were detached while they were being quantised");
  return out;
}

export function dequantize(type: TensorType, bytes: Uint8Array): Float32Array {
  const { id, blockSize, blockBytes } = traits(type);
  ensure(holdsWeights(type), () => `values can't be converted from ${type}`);
  ensure(bytes.length % blockBytes === 0, () => `${bytes.length} bytes are not whole blocks of ${type}`);
  const out = new Float32Array((bytes.length / blockBytes) * blockSize);
  if (type === "F32") asBytes(out).set(bytes);
  else native.dequantize(id, bytes, out);
  return out;
}
