// Lists and removes the models on this machine: downloads in the cache that Hugging Face's tools share, and Luce's
// quantised copies.
import { rm, rmdir, stat } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { ModelError } from "../errors.ts";
import { disk } from "../formats/files.ts";
import { SHARD_INDEX, shardNames } from "../formats/safetensors.ts";
import { SETTINGS_FILES } from "../models/folder.ts";
import { RepositoryCache } from "./cache.ts";
import { type Gguf, ggufName, ggufsIn, hasSafetensors, modelsIn, shortestTag, withTag } from "./choose.ts";
import { copiesOf, quantizedCopies } from "./quantize.ts";
import { type HubSettings, hubSettings } from "./settings.ts";

export interface DownloadedModel {
  /** What `loadModel` and `removeModel` know it by. It is a path for a copy whose original is not in the cache. */
  readonly source: string;
  readonly kind: "GGUF" | "side file" | "safetensors" | "quantised copy";
  /** On disk, in all cached commits. A quantised copy has an entry of its own, and doesn't count here. */
  readonly bytes: number;
}

/** A model, and the files that go when it is removed. */
interface Entry extends Omit<DownloadedModel, "bytes"> {
  readonly cache?: RepositoryCache;
  readonly gguf?: Gguf;
  /** Its files in the repository's snapshots. */
  readonly files: readonly string[];
  readonly copies: readonly string[];
}

const copyEntry = (source: string, copies: string[]): Entry => ({ source, kind: "quantised copy", files: [], copies });

/** The safetensors of a repository and their copies, if it has any. */
async function folderEntries(repo: string, cache: RepositoryCache, settings: HubSettings): Promise<Entry[]> {
  const [files, copies] = [[] as string[], new Set<string>()];
  for (const commit of await cache.commits()) {
    const paths = await cache.paths(commit);
    if (!hasSafetensors(paths)) continue;
    const folder = cache.snapshot(commit);
    // A model whose index is damaged can still be removed.
    const shards = await shardNames(disk, folder).catch(() =>
      paths.filter((path) => /^[^/]+\.safetensors$/.test(path)),
    );
    const own = new Set([...SETTINGS_FILES, SHARD_INDEX, ...shards]);
    files.push(...paths.filter((path) => own.has(path)).map((path) => cache.snapshot(commit, path)));
    for (const copy of await copiesOf(folder, settings.assetsCache).catch(() => [])) copies.add(copy);
  }
  if (files.length === 0) return [];
  const byType = Map.groupBy(copies, (path) => basename(path, ".gguf").split("-").at(-1));
  return [
    { source: `hf:${repo}`, kind: "safetensors", cache, files, copies: [...copies] },
    ...[...byType].map(([type, paths]) => copyEntry(`hf:${repo}:${type}`, paths)),
  ];
}

/** `taken` are the sources of the repository's other entries. */
async function ggufEntries(repo: string, cache: RepositoryCache, taken: readonly string[]): Promise<Entry[]> {
  const found = new Map<string, { gguf: Gguf; files: string[] }>();
  for (const commit of await cache.commits()) {
    const paths = await cache.paths(commit);
    for (const gguf of ggufsIn(paths)) {
      const parts = paths.filter((path) => ggufName(path) === gguf.name).map((path) => cache.snapshot(commit, path));
      found.set(gguf.name, { gguf, files: [...(found.get(gguf.name)?.files ?? []), ...parts] });
    }
  }
  const isModel = ({ name }: Gguf): boolean => modelsIn([`${name}.gguf`]).length > 0;
  const models = [...found.values()].map(({ gguf }) => gguf).filter(isModel);
  return [...found.values()].map(({ gguf, files }) => {
    const short = `hf:${repo}:${shortestTag(gguf, models)}`;
    const source = taken.includes(short) ? `hf:${repo}:${gguf.name}` : short;
    return { source, kind: isModel(gguf) ? "GGUF" : "side file", cache, gguf, files, copies: [] };
  });
}

async function allEntries(settings: HubSettings): Promise<Entry[]> {
  const entries: Entry[] = [];
  for (const repo of await RepositoryCache.names(settings)) {
    const cache = new RepositoryCache(repo, settings);
    const folders = await folderEntries(repo, cache, settings);
    const taken = folders.map(({ source }) => source);
    entries.push(...folders, ...(await ggufEntries(repo, cache, taken)));
  }
  const owned = new Set(entries.flatMap(({ copies }) => copies));
  const others = (await quantizedCopies(settings.assetsCache)).filter((path) => !owned.has(path));
  entries.sort((a, b) => a.source.localeCompare(b.source));
  return [...entries, ...others.map((path) => copyEntry(path, [path]))];
}

/** Links to one blob count once. */
async function bytesOf(paths: readonly string[]): Promise<number> {
  const stats = await Promise.all(paths.map((path) => stat(path, { bigint: true })));
  const sizes = new Map(stats.map(({ dev, ino, size }) => [`${dev}:${ino}`, Number(size)]));
  return sizes.values().reduce((sum, size) => sum + size, 0);
}

/** The models in the cache, whoever downloaded them, and Luce's quantised copies. It makes no request. */
export async function listModels(): Promise<DownloadedModel[]> {
  const entries = await allEntries(hubSettings(process.env));
  return Promise.all(
    entries.map(async ({ source, kind, files, copies }) => ({
      source,
      kind,
      bytes: await bytesOf(kind === "quantised copy" ? copies : files),
    })),
  );
}

/** The entries that a source may mean: the one that is listed so, or else those that surely have its tag. */
function entriesNamed(entries: readonly Entry[], source: string): Entry[] {
  const exact = entries.filter((entry) => entry.source === source);
  const [, repo, tag] = /^(hf:[^:]+)(?::(.+))?$/.exec(source) ?? [];
  if (exact.length > 0 || !repo) return exact;
  return entries.filter(({ source, kind, gguf }) => {
    if (kind === "quantised copy") return source === `${repo}:${tag?.toUpperCase()}`;
    if (kind !== "GGUF" || !source.startsWith(`${repo}:`)) return false;
    return !tag || withTag([gguf!], tag).some(({ provisional }) => !provisional);
  });
}

/**
 * Removes one of `listModels`, with Luce's quantised copies of it, and says how many bytes that freed. The
 * repository's other files stay, and so do the blobs that they use. A source that could mean several is refused.
 */
export async function removeModel(source: string): Promise<DownloadedModel> {
  const named = entriesNamed(await allEntries(hubSettings(process.env)), source);
  const [entry] = named;
  if (!entry) throw new ModelError(`"${source}" is not among the downloaded models`, { code: "model_not_found" });
  if (named.length > 1) {
    throw new ModelError(`"${source}" could mean ${named.map((one) => one.source).join(" or ")}; name one`);
  }
  const copyBytes = await bytesOf(entry.copies);
  for (const copy of entry.copies) {
    await rm(copy);
    // The folder stays while it holds a copy of another type.
    await rmdir(dirname(copy)).catch(() => {});
  }
  const fileBytes = (await entry.cache?.remove(entry.files)) ?? 0;
  return { source: entry.source, kind: entry.kind, bytes: copyBytes + fileBytes };
}
