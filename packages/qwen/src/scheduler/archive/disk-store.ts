// Blobs as files that only this user can read. A file is `<owner>.<name>`, where the owner stands for the model and its
// settings, and holds the blob and then a CRC-32 of the file's name and the blob, in four little-endian bytes.
import { randomUUID } from "node:crypto";
import { chmod, lstat, mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { optionError } from "../../errors.ts";
import { type BlobStore, Lru } from "./blob-store.ts";

/** Each version of the format has a folder of its own. */
const FOLDER = "conversations-v1";
const BLOB_FILE = /^[0-9a-f]{32}\.[\w-]+$/;
const CHECKSUM_BYTES = 4;
/** A file's time gives its place in the order of eviction after a restart. It is renewed no more often than this. */
const RENEW_MS = 600_000;
/** A temporary file of this age was left by a process that was killed. */
const ABANDONED_MS = 60_000;

interface FileRecord {
  readonly byteLength: number;
  readonly usedMs: number;
}

/** Gives the folder for the files, inside the one that the user named. */
export async function openCacheFolder(cacheDir: string): Promise<string> {
  const folder = join(cacheDir, FOLDER);
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const found = await lstat(folder);
    if (!found.isDirectory() || found.uid !== process.getuid?.()) throw new Error("it is not this user's own folder");
    await chmod(folder, 0o700);
    return folder;
  } catch (error) {
    throw optionError(`cacheDir: can't keep conversations in ${folder}: ${(error as Error).message}`);
  }
}

/** Writes a file whole or not at all. */
export async function writePrivately(folder: string, name: string, parts: readonly Uint8Array[]): Promise<void> {
  const temporary = join(folder, `${randomUUID()}.tmp`);
  try {
    await writeFile(temporary, parts, { mode: 0o600 });
    await rename(temporary, join(folder, name));
  } finally {
    await rm(temporary, { force: true });
  }
}

function checksumOf(file: string, bytes: Uint8Array): Buffer {
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32LE(crc32(bytes, crc32(file)));
  return checksum;
}

/** All models that use a folder share its size limit. */
export class DiskStore implements BlobStore {
  readonly #folder: string;
  readonly #prefix: string;
  readonly #files: Lru<FileRecord>;
  /** Unset once it has been called. */
  #onFailure: ((error: Error) => void) | undefined;

  private constructor(folder: string, owner: string, limit: number, onFailure: (error: Error) => void) {
    this.#folder = folder;
    this.#prefix = `${owner}.`;
    this.#files = new Lru(limit);
    this.#onFailure = onFailure;
  }

  /** `owner` is 32 hexadecimal digits. `onFailure` is told of the first file that can't be written. */
  static async open(
    folder: string,
    owner: string,
    limit: number,
    onFailure: (error: Error) => void,
  ): Promise<DiskStore> {
    const store = new DiskStore(folder, owner, limit, onFailure);
    const found: [string, FileRecord][] = [];
    for (const file of await readdir(folder)) {
      // Another process may remove a file at any time.
      const { size, mtimeMs } = await stat(join(folder, file)).catch(() => ({ size: 0, mtimeMs: 0 }));
      if (BLOB_FILE.test(file) && size > 0) found.push([file, { byteLength: size, usedMs: mtimeMs }]);
      else if (/\.tmp$/.test(file) && Date.now() - mtimeMs > ABANDONED_MS) await store.#remove(file);
    }
    for (const [file, record] of found.sort(([, a], [, b]) => a.usedMs - b.usedMs)) await store.#add(file, record);
    return store;
  }

  async #remove(file: string): Promise<void> {
    this.#files.delete(file);
    await rm(join(this.#folder, file), { force: true }).catch(() => {});
  }

  async #add(file: string, record: FileRecord): Promise<void> {
    for (const evicted of this.#files.set(file, record)) await this.#remove(evicted);
  }

  *names(): Iterable<string> {
    for (const file of this.#files.names()) if (file.startsWith(this.#prefix)) yield file.slice(this.#prefix.length);
  }

  has(name: string): boolean {
    return this.#files.get(this.#prefix + name) !== undefined;
  }

  async get(name: string): Promise<Uint8Array | undefined> {
    const file = this.#prefix + name;
    const content = await readFile(join(this.#folder, file)).catch(() => Buffer.alloc(0));
    const bytes = content.subarray(0, -CHECKSUM_BYTES);
    if (content.subarray(-CHECKSUM_BYTES).equals(checksumOf(file, bytes))) return bytes;
    await this.#remove(file);
    return undefined;
  }

  async put(name: string, bytes: Uint8Array): Promise<boolean> {
    const file = this.#prefix + name;
    try {
      await writePrivately(this.#folder, file, [bytes, checksumOf(file, bytes)]);
    } catch (error) {
      this.#onFailure?.(error as Error);
      this.#onFailure = undefined;
      return false;
    }
    await this.#add(file, { byteLength: bytes.length + CHECKSUM_BYTES, usedMs: Date.now() });
    return this.has(name);
  }

  touch(name: string): void {
    const file = this.#prefix + name;
    const record = this.#files.get(file);
    if (!record) return;
    const now = new Date();
    const renews = now.getTime() - record.usedMs > RENEW_MS;
    this.#files.set(file, renews ? { ...record, usedMs: now.getTime() } : record);
    if (renews) utimes(join(this.#folder, file), now, now).catch(() => {});
  }
}
