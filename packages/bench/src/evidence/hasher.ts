import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { mkdir, readFile, realpath, stat, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import type { FileRecord } from "./schema.ts";
import type { UsedFile } from "./used-files.ts";

const CHUNK_BYTES = 8 * 2 ** 20;

/** A file's identity is its real path, size and time of change. */
async function identify(path: string): Promise<{ identity: string; bytes: number } | undefined> {
  const info = await stat(path).catch(() => undefined);
  if (!info?.isFile()) return undefined;
  return { identity: JSON.stringify([await realpath(path), info.size, info.mtimeMs]), bytes: info.size };
}

/** Each hash is cached in its own file, so that concurrent benchmarks can't overwrite each other's entries. */
function cachePath(identity: string): string {
  const root = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  return join(root, "luce", "bench-hashes-v1", createHash("sha256").update(identity).digest("hex"));
}

/** Hashes files a chunk at a time, and only inside `work`, so that hashing never disturbs a timed run. */
export class FileHasher {
  readonly #records = new Map<string, FileRecord>();
  /** Each step of a job reads one chunk and yields a line of progress. */
  readonly #jobs: AsyncGenerator<string>[] = [];

  get records(): FileRecord[] {
    return [...this.#records.values()];
  }

  async add(files: UsedFile[], side?: number): Promise<void> {
    for (const [path, role] of files) {
      const file = await identify(path);
      if (!file) continue;
      let record = this.#records.get(file.identity);
      if (!record) {
        const cached = await readFile(cachePath(file.identity), "utf8").catch(() => "");
        const sha256 = /^[0-9a-f]{64}$/.test(cached) ? cached : null;
        record = { sides: [], role, name: basename(path), bytes: file.bytes, sha256 };
        this.#records.set(file.identity, record);
        if (!sha256) this.#jobs.push(this.#hash(path, file.identity, record));
      }
      if (side !== undefined && !record.sides.includes(side)) record.sides.push(side);
    }
  }

  /** Hashes until every file is done or `proceed` returns false. */
  async work(proceed: (status: string) => boolean): Promise<void> {
    while (this.#jobs.length > 0) {
      // A file that can't be read keeps a null hash, and a cache that can't be written only costs time.
      const step = await this.#jobs[0]!.next().catch(() => undefined);
      if (!step || step.done) this.#jobs.shift();
      else if (!proceed(step.value)) return;
    }
  }

  /** Closes the file that was being read. */
  async close(): Promise<void> {
    await this.#jobs[0]?.return(undefined);
  }

  async *#hash(path: string, identity: string, record: FileRecord): AsyncGenerator<string> {
    const hash = createHash("sha256");
    let done = 0;
    for await (const chunk of createReadStream(path, { highWaterMark: Math.min(CHUNK_BYTES, record.bytes + 1) })) {
      hash.update(chunk);
      done += chunk.length;
      yield `hashing ${record.name}: ${Math.floor((100 * done) / record.bytes)}%`;
    }
    if ((await identify(path))?.identity !== identity) return;
    record.sha256 = hash.digest("hex");
    await mkdir(dirname(cachePath(identity)), { recursive: true });
    await writeFile(cachePath(identity), record.sha256);
  }
}
