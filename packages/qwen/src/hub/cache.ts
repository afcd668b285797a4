// Keeps a repository's files as Hugging Face's own tools do: blobs/<hash>, links to them in snapshots/<commit>/,
// and the newest commit in refs/main.
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, symlink, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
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
