// Keeps a repository's files as Hugging Face's own tools do: blobs/<hash>, links to them in snapshots/<commit>/,
// and the newest commit in refs/main.
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { lstat, mkdir, readdir, readFile, readlink, rename, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { z } from "zod";
import { disk, readJson } from "../formats/files.ts";
import type { HubSettings } from "./settings.ts";

/** The version of the listings' format, which is a JSON array of paths. */
const LISTING_VERSION = 1;

export class RepositoryCache {
  readonly #folder: string;
  readonly #listings: string;

  constructor(repo: string, settings: HubSettings) {
    const name = `models--${repo.replace("/", "--")}`;
    this.#folder = join(settings.hubCache, name);
    this.#listings = join(settings.assetsCache, "luce", `listings-v${LISTING_VERSION}`, name);
  }

  /** The repositories that have a folder in the cache. */
  static async names(settings: HubSettings): Promise<string[]> {
    const folders = await readdir(settings.hubCache).catch(() => []);
    return folders.flatMap((folder) => /^models--(.+?)--(.+)$/.exec(folder)?.slice(1).join("/") ?? []);
  }

  blob(hash: string): string {
    return join(this.#folder, "blobs", hash);
  }

  snapshot(commit: string, path = ""): string {
    return join(this.#folder, "snapshots", commit, path);
  }

  async #main(): Promise<string> {
    return (await readFile(join(this.#folder, "refs/main"), "utf8").catch(() => "")).trim();
  }

  /** Writes nothing if the commit is the main one already, so that a read-only cache works. */
  async setMain(commit: string): Promise<void> {
    if ((await this.#main()) === commit) return;
    await mkdir(join(this.#folder, "refs"), { recursive: true });
    await writeFile(join(this.#folder, "refs/main"), commit);
  }

  /** The commits that have a snapshot, that of refs/main first. */
  async commits(): Promise<string[]> {
    const main = await this.#main();
    const names = await readdir(this.snapshot("")).catch(() => []);
    return names.filter((name) => /^[0-9a-f]{40}$/.test(name)).sort((a, b) => Number(b === main) - Number(a === main));
  }

  /** The paths that a snapshot holds, without dangling links. */
  async paths(commit: string): Promise<string[]> {
    const paths = await readdir(this.snapshot(commit), { recursive: true });
    return paths.filter((path) => existsSync(this.snapshot(commit, path)));
  }

  async link(commit: string, path: string, hash: string): Promise<void> {
    const folder = dirname(this.snapshot(commit, path));
    await mkdir(folder, { recursive: true });
    // A rename replaces a dangling link, and never leaves another pull without the link that it has just made.
    const fresh = join(folder, randomUUID());
    await symlink(relative(folder, this.blob(hash)), fresh);
    await rename(fresh, this.snapshot(commit, path));
  }

  /** Everything but the folders in one of the repository's folders. */
  async #filesUnder(name: "snapshots" | "blobs"): Promise<string[]> {
    const folder = join(this.#folder, name);
    const entries = existsSync(folder) ? await readdir(folder, { recursive: true, withFileTypes: true }) : [];
    return entries.filter((entry) => !entry.isDirectory()).map(({ parentPath, name }) => join(parentPath, name));
  }

  /** The blobs that these files link to. A file may also be no link, or lead out of the repository. */
  async #blobsOf(files: readonly string[]): Promise<Set<string>> {
    const targets = await Promise.all(
      files.map(async (file) => resolve(dirname(file), await readlink(file).catch(() => ""))),
    );
    return new Set(targets.filter((target) => dirname(target) === this.blob("")));
  }

  /** Removes files of snapshots, and those of their blobs that no other file links to. Gives the bytes that it freed. */
  async remove(files: readonly string[]): Promise<number> {
    const going = new Set(files);
    const staying = (await this.#filesUnder("snapshots")).filter((file) => !going.has(file));
    const unused = (await this.#blobsOf(files)).difference(await this.#blobsOf(staying));
    let bytes = 0;
    for (const path of [...going, ...unused]) {
      const stats = await lstat(path);
      await rm(path);
      if (stats.isFile()) bytes += stats.size;
    }
    if (staying.length === 0 && (await this.#filesUnder("blobs")).length === 0) {
      for (const folder of [this.#folder, this.#listings]) await rm(folder, { recursive: true, force: true });
    }
    return bytes;
  }

  /** All paths of a commit, cached or not. With them, a source means the same file offline as it does on the hub. */
  listing(commit: string): Promise<string[] | undefined> {
    return readJson(disk, join(this.#listings, `${commit}.json`), z.array(z.string())).catch(() => undefined);
  }

  /** A listing that can't be stored only costs a request at a later load. */
  async saveListing(commit: string, paths: readonly string[]): Promise<void> {
    await mkdir(this.#listings, { recursive: true })
      .then(() => writeFile(join(this.#listings, `${commit}.json`), JSON.stringify(paths)))
      .catch(() => {});
  }
}
