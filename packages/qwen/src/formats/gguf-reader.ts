// Reads GGUF. `@huggingface/gguf` is not used: it takes seconds over a large vocabulary, and reads a cut-off file as zeros.
import { byteSize, tensorType } from "@luce/ggml";
import { ModelError } from "../errors.ts";
import { cutOff, disk, type Files, rangeReader, refuseLfsPointer } from "./files.ts";
import { alignUp, DEFAULT_ALIGNMENT, MAGIC, SCALARS, VALUE_TYPES, type ValueType } from "./gguf-format.ts";
import type { Weight } from "./weights.ts";

export type Metadata = Readonly<Record<string, unknown>>;

/** A weight whose bytes are one range of a file. */
export interface StoredWeight extends Weight {
  readonly path: string;
  readonly offset: number;
}

export interface GgufFile {
  readonly metadata: Metadata;
  readonly tensors: Map<string, StoredWeight>;
}

/** Enough for a header with a vocabulary of 250,000 tokens, which has 11 MB. */
const FIRST_READ_BYTES = 16 * 2 ** 20;
const MAX_HEADER_BYTES = 128 * 2 ** 20;
const MAX_ARRAY_LENGTH = 2 ** 22;

class PastEnd extends Error {
  readonly needed: number;

  constructor(needed: number) {
    super();
    this.needed = needed;
  }
}

class Cursor {
  position = MAGIC.length;
  readonly #bytes: Buffer;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  #take(length: number): number {
    const start = this.position;
    this.position += length;
    if (this.position > this.#bytes.length) throw new PastEnd(this.position);
    return start;
  }

  u32(): number {
    return this.#bytes.readUInt32LE(this.#take(4));
  }

  u64(): number {
    return this.u32() + this.u32() * 2 ** 32;
  }

  string(): string {
    const start = this.#take(this.u64());
    return this.#bytes.toString("utf8", start, this.position);
  }

  list<T>(length: number, item: () => T): T[] {
    if (length > MAX_ARRAY_LENGTH) throw new Error(`a list of ${length} items`);
    return Array.from({ length }, item);
  }

  valueType(): ValueType {
    const id = this.u32();
    if (id >= VALUE_TYPES.length) throw new Error(`unknown value type ${id}`);
    return VALUE_TYPES[id]!;
  }

  value(type: ValueType): unknown {
    if (type === "STRING") return this.string();
    if (type === "ARRAY") {
      const itemType = this.valueType();
      return this.list(this.u64(), () => this.value(itemType));
    }
    const [size, method] = SCALARS[type];
    const value = Number(this.#bytes[`read${method}`](this.#take(size)));
    return type === "BOOL" ? value !== 0 : value;
  }
}

export function storedWeight(path: string, offset: number, { type, shape }: Omit<Weight, "read">): StoredWeight {
  const length = byteSize(type, shape);
  return { type, shape, path, offset, read: rangeReader(path, offset, length) };
}

export function checkComplete(path: string, size: number, tensors: ReadonlyMap<string, StoredWeight>): void {
  const needed = tensors.values().reduce((end, t) => Math.max(end, t.offset + byteSize(t.type, t.shape)), 0);
  if (needed > size) throw cutOff(path, size, needed);
}

function parseHeader(path: string, cursor: Cursor): GgufFile {
  const version = cursor.u32();
  if (version !== 2 && version !== 3) throw new Error(`version ${version}, where 2 or 3 (little-endian) is expected`);
  const tensorCount = cursor.u64();
  const metadata = Object.fromEntries(
    cursor.list(cursor.u64(), () => [cursor.string(), cursor.value(cursor.valueType())]),
  );
  const entries = cursor.list(tensorCount, () => ({
    name: cursor.string(),
    shape: cursor.list(cursor.u32(), () => cursor.u64()),
    type: tensorType(cursor.u32()),
    offset: cursor.u64(),
  }));
  const alignment = Number(metadata["general.alignment"] ?? DEFAULT_ALIGNMENT);
  if (!Number.isInteger(alignment) || alignment < 1) throw new Error(`an alignment of ${alignment}`);
  const start = alignUp(cursor.position, alignment);
  return { metadata, tensors: new Map(entries.map((e) => [e.name, storedWeight(path, start + e.offset, e)])) };
}

function checkMagic(path: string, head: Buffer): void {
  if (head.toString("latin1", 0, MAGIC.length) === MAGIC) return;
  refuseLfsPointer(path, head);
  if (path.endsWith(".safetensors")) throw new ModelError(`${path} is a safetensors file; give its folder instead`);
  const found = head.length === 0 ? "is empty" : `starts with ${JSON.stringify(head.toString("latin1", 0, 16))}`;
  throw new ModelError(`${path} is not a GGUF file: it ${found}`);
}

export async function readGguf(path: string, files: Files = disk): Promise<GgufFile> {
  const size = await files.size(path);
  if (size === undefined) throw new ModelError(`can't read ${path}: there is no such file`);
  for (let length = FIRST_READ_BYTES; ; length *= 2) {
    const head = await files.read(path, 0, Math.min(length, size));
    checkMagic(path, head);
    try {
      const file = parseHeader(path, new Cursor(head));
      checkComplete(path, size, file.tensors);
      return file;
    } catch (cause) {
      if (cause instanceof ModelError) throw cause;
      if (!(cause instanceof PastEnd)) {
        throw new ModelError(`${path} has a GGUF header that can't be read: ${(cause as Error).message}`, { cause });
      }
      if (cause.needed > MAX_HEADER_BYTES) throw new ModelError(`${path} is damaged: its header passes 128 MiB`);
      if (cause.needed > size) throw cutOff(path, size, cause.needed);
    }
  }
}
