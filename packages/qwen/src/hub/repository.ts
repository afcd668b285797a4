// Opens one thing of a repository, a model or a side file, from the cache or by way of the hub.
import { join } from "node:path";
import type { PullOptions } from "../api.ts";
import { ModelError } from "../errors.ts";
import type { Files } from "../formats/files.ts";
import { RepositoryCache } from "./cache.ts";
import type { Choice } from "./choose.ts";
import { HubRepository, HubUnavailable } from "./hub.ts";
import { RemoteFiles } from "./remote.ts";
import type { HubSettings } from "./settings.ts";

export interface Wanted<T> {
  choose(paths: readonly string[]): Choice | undefined;
  /** The error for a repository in which `choose` finds nothing. */
  absent(paths: readonly string[]): ModelError;
  /** Reads from each file that `open` will need, and throws if Luce can't run what they hold. */
  check(path: string, files: Files): Promise<unknown>;
  open(path: string): Promise<T>;
}

export type Preference = "cache first" | "hub first";

export const isSystemError = (error: unknown): boolean => Boolean((error as NodeJS.ErrnoException)?.syscall);

export class Repository {
  readonly name: string;
  /** The paths of the commit that was last opened, as far as they are known. */
  paths: readonly string[] = [];

  readonly #settings: HubSettings;
  readonly #options: PullOptions;
  readonly #hub: HubRepository;
  readonly #cache: RepositoryCache;
  #newest: Awaited<ReturnType<HubRepository["list"]>> | undefined;

  constructor(name: string, settings: HubSettings, options: PullOptions) {
    this.name = name;
    this.#settings = settings;
    this.#options = options;
    this.#hub = new HubRepository(name, settings, options);
    this.#cache = new RepositoryCache(name, settings);
  }

  /** Whether the hub has listed the newest commit. */
  get isOnline(): boolean {
    return this.#newest !== undefined;
  }

  /** Other tools store no listing. The hub is asked without retries, since the cached file will do otherwise. */
  async #fetchListing(commit: string): Promise<string[] | undefined> {
    const listed = await new HubRepository(this.name, this.#settings, this.#options, 0).list(commit).catch(() => {});
    this.#options.signal?.throwIfAborted();
    const paths = listed?.files.map(({ path }) => path);
    if (paths) await this.#cache.saveListing(commit, paths);
    return paths;
  }

  /** Gives `undefined` if no snapshot holds it, and throws if those that do can't be opened. */
  async fromCache<T>(wanted: Wanted<T>): Promise<T | undefined> {
    let failure: ModelError | undefined;
    for (const commit of await this.#cache.commits()) {
      const cached = await this.#cache.paths(commit);
      const guess = wanted.choose(cached);
      if (!guess) continue;
      const listing = (await this.#cache.listing(commit)) ?? (guess.provisional && (await this.#fetchListing(commit)));
      const choice = listing ? wanted.choose(listing) : guess;
      if (!choice || (choice.path !== "" && !cached.includes(choice.path))) continue;
      try {
        this.paths = listing || cached;
        return await wanted.open(this.#cache.snapshot(commit, choice.path));
      } catch (error) {
        if (!(error instanceof ModelError)) throw error;
        failure ??= error;
      }
    }
    if (failure) throw failure;
    return undefined;
  }

  /** Checks the newest commit's headers, downloads the files that are missing or damaged, and opens them. */
  async fromHub<T>(wanted: Wanted<T>): Promise<T> {
    this.#newest ??= await this.#hub.list();
    const { commit, files } = this.#newest;
    this.paths = files.map(({ path }) => path);
    const choice = wanted.choose(this.paths);
    if (!choice) throw wanted.absent(this.paths);
    const remote = new RemoteFiles(this.#hub, files, this.#cache, this.#options);
    await wanted.check(join(remote.root, choice.path), remote);
    await remote.downloadUsed();
    await this.#cache.setMain(commit);
    await this.#cache.saveListing(commit, this.paths);
    return wanted.open(this.#cache.snapshot(commit, choice.path));
  }

  /** Falls back to the hub if the cache lacks it or holds it damaged, and to the cache if the hub or the disk fails. */
  async open<T>(wanted: Wanted<T>, prefer: Preference): Promise<T> {
    let cacheFailure: unknown;
    const fromCache = () =>
      this.fromCache(wanted).catch((error: unknown) => {
        if (!(error instanceof ModelError)) throw error;
        cacheFailure = error;
        return undefined;
      });
    const cached = prefer === "cache first" && (await fromCache());
    if (cached) return cached;
    try {
      return await this.fromHub(wanted);
    } catch (error) {
      if (!(error instanceof HubUnavailable || isSystemError(error))) throw error;
      const kept = prefer === "hub first" && (await fromCache());
      if (!kept) throw this.isOnline ? error : (cacheFailure ?? error);
      this.#newest = undefined;
      const reason = (error as Error).message;
      if (!this.#settings.offline) this.#options.onNotice?.(`the cached ${this.name} is used as it is: ${reason}`);
      return kept;
    }
  }
}
