// Keeps a repository's files as Hugging Face's own tools do: blobs/<hash>, links to them in snapshots/<commit>/,
// and the newest commit in refs/main.
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, symlink, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import type { PullOptions } from "../api.ts";
import { ModelError } from "../errors.ts";
import { chooseFiles, ggufModels } from "./choose.ts";
import { download } from "./download.ts";
import { HubRepository } from "./hub.ts";
import { quantizationType } from "./quantize.ts";
import type { HubSettings } from "./settings.ts";

function repositoryFolder(repo: string, settings: HubSettings): string {
  return join(settings.hubCache, `models--${repo.replace("/", "--")}`);
}

/** The model's file or folder, from a snapshot that holds all of it: that of refs/main if it does. */
export async function findCached(
  repo: string,
  suffix: string | undefined,
  settings: HubSettings,
): Promise<string | undefined> {
  const folder = repositoryFolder(repo, settings);
  const ref = join(folder, "refs/main");
  const snapshots = join(folder, "snapshots");
  if (!existsSync(ref) || !existsSync(snapshots)) return undefined;
  const main = (await readFile(ref, "utf8")).trim();
  const commits = (await readdir(snapshots)).filter((name) => /^[0-9a-f]{40}$/.test(name));
  for (const commit of commits.sort((a, b) => Number(b === main) - Number(a === main))) {
    const snapshot = join(snapshots, commit);
    const paths = (await readdir(snapshot, { recursive: true })).filter((path) => existsSync(join(snapshot, path)));
    const choice = chooseFiles(paths, suffix);
    if (choice) return join(snapshot, choice.gguf ?? "");
  }
  return undefined;
}

function nothingToRun(repo: string, paths: readonly string[], suffix: string | undefined): ModelError {
  const names = ggufModels(paths).map(([name]) => name);
  if (names.length === 0) return new ModelError(`${repo} has neither a GGUF nor safetensors with a tokenizer.json`);
  const advice = `put the end of one of these names after "hf:${repo}:"`;
  return new ModelError(`${repo} has no ${suffix ?? "default"} model; ${advice}: ${names.join(", ")}`);
}

async function link(blob: string, path: string): Promise<void> {
  if (existsSync(path)) return;
  await mkdir(dirname(path), { recursive: true });
  // A rename replaces a dangling link, and never leaves another pull without the link that it has just made.
  const fresh = join(dirname(path), randomUUID());
  await symlink(relative(dirname(path), blob), fresh);
  await rename(fresh, path);
}

/** Brings the cache up to the hub's newest commit, and gives the model's file or folder. */
export async function fetchToCache(
  repo: string,
  suffix: string | undefined,
  settings: HubSettings,
  options: PullOptions,
): Promise<string> {
  const hub = new HubRepository(repo, settings, options.signal);
  const { commit, files } = await hub.list();
  const paths = files.map(({ path }) => path);
  const choice = chooseFiles(paths, suffix);
  if (!choice) throw nothingToRun(repo, paths, suffix);
  // A suffix that can't be made is refused before the download, not after it.
  if (suffix && !choice.gguf) quantizationType(suffix);

  const folder = repositoryFolder(repo, settings);
  const snapshot = join(folder, "snapshots", commit);
  for (const part of ["blobs", "refs"]) await mkdir(join(folder, part), { recursive: true });
  for (const path of choice.files) {
    const file = files[paths.indexOf(path)]!;
    // The hub hides the hashes of a gated model from those who may not read it.
    if (!/^[0-9a-f]+$/.test(file.hash)) throw hub.refusal(403);
    const blob = join(folder, "blobs", file.hash);
    if (!existsSync(blob)) await download(hub, commit, file, blob, options);
    await link(blob, join(snapshot, path));
  }
  await writeFile(join(folder, "refs/main"), commit);
  return join(snapshot, choice.gguf ?? "");
}
