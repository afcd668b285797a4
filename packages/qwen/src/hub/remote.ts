// A commit on the hub, seen as files. A model is opened through it before anything is downloaded: that refuses what
// can't run from its headers alone, and shows which files the model needs.
import { existsSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { dirname } from "node:path";
import type { PullOptions } from "../api.ts";
import { cutOff, disk, type Files } from "../formats/files.ts";
import type { RepositoryCache } from "./cache.ts";
import { download, isIntact } from "./download.ts";
import type { HubRepository, RemoteFile } from "./hub.ts";

const isWeights = ({ path }: RemoteFile): boolean => /\.(gguf|safetensors)$/i.test(path);

export class RemoteFiles implements Files {
  /** The folder that all paths start with. Errors show it. */
  readonly root: string;
  readonly #hub: HubRepository;
  readonly #cache: RepositoryCache;
  readonly #options: PullOptions;
  readonly #files: ReadonlyMap<string, RemoteFile>;
  /** Each file that was read, and the path of an intact copy in the cache if there is one. */
  readonly #used = new Map<RemoteFile, Promise<string | undefined>>();

  constructor(hub: HubRepository, files: readonly RemoteFile[], cache: RepositoryCache, options: PullOptions) {
    this.root = `hf:${hub.name}`;
    this.#hub = hub;
    this.#cache = cache;
    this.#options = options;
    this.#files = new Map(files.map((file) => [`${this.root}/${file.path}`, file]));
  }

  async isFolder(path: string): Promise<boolean> {
    return path === this.root;
  }

  async size(path: string): Promise<number | undefined> {
    return this.#files.get(path)?.size;
  }

  async read(path: string, offset: number, length: number): Promise<Buffer> {
    const file = this.#files.get(path)!;
    if (offset + length > file.size) throw cutOff(path, file.size, offset + length);
    if (!this.#used.has(file)) this.#used.set(file, this.#intactCopy(file));
    const copy = await this.#used.get(file);
    if (copy) return disk.read(copy, offset, length);
    return Buffer.concat(await Array.fromAsync(this.#hub.read(file, offset, offset + length)));
  }

  async #intactCopy(file: RemoteFile): Promise<string | undefined> {
    // The hub hides the hashes of a gated model from those who may not read it.
    if (!/^[0-9a-f]+$/.test(file.hash)) throw this.#hub.refusal(403);
    // A cache that was copied has the files themselves in its snapshots, instead of links.
    for (const path of [this.#cache.snapshot(file.commit, file.path), this.#cache.blob(file.hash)]) {
      if (await isIntact(path, file, this.#options.signal)) return path;
    }
    return undefined;
  }

  /** Puts every file that was read in the cache. Weights come last, so a snapshot that has them has the rest. */
  async downloadUsed(): Promise<void> {
    for (const [file, found] of [...this.#used].sort(([a], [b]) => Number(isWeights(a)) - Number(isWeights(b)))) {
      const [copy, blob] = [await found, this.#cache.blob(file.hash)];
      if (copy && copy !== blob) continue;
      // The blob is checked again, since another process may have downloaded it meanwhile.
      if (!copy && existsSync(blob) && !(await isIntact(blob, file, this.#options.signal))) {
        this.#options.onNotice?.(`${file.path} is damaged in the cache; downloading it again`);
        await rm(blob, { force: true });
      }
      await mkdir(dirname(blob), { recursive: true });
      if (!existsSync(blob)) await download(this.#hub, file, blob, this.#options);
      await this.#cache.link(file.commit, file.path, file.hash);
    }
  }
}
