import { existsSync } from "node:fs";
import { open, stat } from "node:fs/promises";
import type { z } from "zod";
import { ModelError } from "../errors.ts";

/** Node reads at most 2 GB at once, and concurrent smaller reads spread the page faults over its threads. */
const READ_BYTES = 64 * 2 ** 20;

export function cutOff(path: string, size: number, needed: number): ModelError {
  return new ModelError(`${path} is cut off: it has ${size} bytes and needs at least ${needed}; download it again`);
}

export function unsupported(path: string, feature: string): ModelError {
  return new ModelError(`${path} uses ${feature}, which Luce doesn't compute`);
}

/** The result owns its buffer, so a typed array of any width can view it. */
export async function readRange(path: string, offset: number, length: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafeSlow(length);
  await using file = await open(path);
  const fill = async (from: number, to: number): Promise<void> => {
    for (let at = from; at < to; ) {
      const { bytesRead } = await file.read(bytes.subarray(at, to), 0, to - at, offset + at);
      if (bytesRead === 0) throw cutOff(path, (await file.stat()).size, offset + length);
      at += bytesRead;
    }
  };
  const starts = Array.from({ length: Math.ceil(length / READ_BYTES) }, (_, i) => i * READ_BYTES);
  await Promise.all(starts.map((from) => fill(from, Math.min(from + READ_BYTES, length))));
  return bytes;
}

export interface FileRange {
  readonly path: string;
  readonly offset: number;
}

/** These are kept by reader, not by weight, so a weight that is given another reader is not taken for its file's. */
const fileRanges = new WeakMap<object, FileRange>();

export function rangeReader(path: string, offset: number, length: number): () => Promise<Buffer> {
  const read = (): Promise<Buffer> => readRange(path, offset, length);
  fileRanges.set(read, { path, offset });
  return read;
}

/** Where the bytes lie that a function gives, if `rangeReader` made it. */
export function fileRangeOf(read: () => Promise<Uint8Array>): FileRange | undefined {
  return fileRanges.get(read);
}

/** Where headers and settings are read from: the disk, or a repository on the hub before it is downloaded. */
export interface Files {
  isFolder(path: string): Promise<boolean>;
  /** `undefined` if there is no such file. */
  size(path: string): Promise<number | undefined>;
  read(path: string, offset: number, length: number): Promise<Buffer>;
}

export const disk: Files = {
  isFolder: async (path) => (await stat(path)).isDirectory(),
  size: async (path) => (existsSync(path) ? (await stat(path)).size : undefined),
  read: readRange,
};

export async function readWhole(files: Files, path: string): Promise<Buffer | undefined> {
  const size = await files.size(path);
  return size === undefined ? undefined : files.read(path, 0, size);
}

/** A clone made without Git LFS has a few lines of text in place of each large file. */
export function refuseLfsPointer(path: string, head: Buffer): void {
  if (head.toString("latin1", 0, 23) === "version https://git-lfs") {
    throw new ModelError(`${path} is a Git LFS pointer, not the file itself; run "git lfs pull" in its folder`);
  }
}

export function checked<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0]!;
  throw new ModelError(`${where}: ${path.join(".") || "its content"} is not usable (${message})`);
}

/** A null reads as an absent field. */
export function parseJson(bytes: Uint8Array, path: string): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes), (_, value) => value ?? undefined);
  } catch (cause) {
    throw new ModelError(`${path} is damaged: ${(cause as Error).message}`, { cause });
  }
}

export async function readJson<T>(files: Files, path: string, schema: z.ZodType<T>, ifAbsent?: T): Promise<T> {
  const bytes = await readWhole(files, path);
  if (!bytes) {
    if (ifAbsent) return ifAbsent;
    throw new ModelError(`${path} is missing; a model's folder needs config.json, tokenizer.json and safetensors`);
  }
  refuseLfsPointer(path, bytes);
  return checked(schema, parseJson(bytes, path), path);
}
