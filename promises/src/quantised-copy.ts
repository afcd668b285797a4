// Puts together, without Luce's help, the Q8_0 copy that 0.1.0 made of the tiny model, and leaves it in the cache.
import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { FOLDER_FILES, folder, ggufValues, product, sample, u64 } from "./tiny-model.ts";

type Value = string | number | boolean | (string | number | boolean)[];

interface Sample {
  /** Below HF_ASSETS_CACHE. */
  place: string;
  sha256: string;
  /** The types are GGUF's numbers, and an array has that of its elements. */
  metadata: [key: string, type: number, value: Value][];
  tensors: [name: string, type: "F32" | "Q8_0", shape: number[]][];
}

const u32 = (value: number): Buffer => Buffer.from(Uint32Array.of(value).buffer);
const text = (value: string): Buffer => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const aligned = (bytes: Buffer): Buffer => Buffer.concat([bytes], Math.ceil(bytes.length / 32) * 32);

function scalar(type: number, value: Value): Buffer {
  if (typeof value === "string") return text(value);
  if (typeof value === "boolean") return Buffer.of(Number(value));
  return type === 6 ? Buffer.from(Float32Array.of(value as number).buffer) : u32(value as number);
}

function entry([key, type, value]: Sample["metadata"][number]): Buffer[] {
  if (!Array.isArray(value)) return [text(key), u32(type), scalar(type, value)];
  return [text(key), u32(9), u32(type), u64(value.length), ...value.map((element) => scalar(type, element))];
}

function tensorData([name, type, shape]: Sample["tensors"][number]): Buffer {
  const values = ggufValues(name, product(shape));
  if (type === "F32") return Buffer.from(values.buffer);
  const integers = Buffer.from(Int8Array.from(values, (value) => value * 1024).buffer);
  const scale = Buffer.of(0x00, 0x14); // 1/1024 in F16
  const blocks = Array.from({ length: values.length / 32 }, (_, i) => [scale, integers.subarray(32 * i, 32 * i + 32)]);
  return Buffer.concat(blocks.flat());
}

export function restoreQuantisedCopy(): string {
  const { place, sha256, metadata, tensors }: Sample = JSON.parse(readFileSync(sample("quantised-copy.json"), "utf8"));
  const data = tensors.map(tensorData).map(aligned);
  const descriptions = tensors.flatMap(([name, type, shape], index) => {
    const offset = Buffer.concat(data.slice(0, index)).length;
    return [text(name), u32(shape.length), ...shape.map(u64), u32(type === "F32" ? 0 : 8), u64(offset)];
  });
  const start = [Buffer.from("GGUF"), u32(3), u64(tensors.length), u64(metadata.length)];
  const bytes = Buffer.concat([
    aligned(Buffer.concat([...start, ...metadata.flatMap(entry), ...descriptions])),
    ...data,
  ]);
  assert.equal(hash("sha256", bytes), sha256);

  const files = FOLDER_FILES.map((name) => join(folder, name));
  const facts = files.map((file) => [file, statSync(file).size, statSync(file).mtimeMs]);
  const fingerprint = hash("sha256", JSON.stringify(facts)).slice(0, 16);
  const path = join(process.env.HF_ASSETS_CACHE!, place.replace("{fingerprint}", fingerprint));
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, bytes);
  return path;
}
