import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { PullOptions } from "../api.ts";
import { ModelError } from "../errors.ts";
import { fetchToCache, findCached } from "./cache.ts";
import { HubUnavailable } from "./hub.ts";
import { quantizeFolder } from "./quantize.ts";
import { type HubSettings, hubSettings } from "./settings.ts";

type Preference = "cache first" | "hub first";

interface Found {
  readonly path: string;
  readonly suffix?: string;
}

const FORMS = "give a GGUF file, a safetensors folder, hf:owner/repo or hf:owner/repo:Q4_K_M";

const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();

function onDisk(source: string): Found {
  if (existsSync(source)) return { path: resolve(source) };
  const [, path, suffix] = /^(.+):(\w+)$/s.exec(source) ?? [];
  if (path && isFolder(path)) return { path: resolve(path), suffix };
  if (path && existsSync(path))
    throw new ModelError(`:${suffix} applies to a safetensors folder, and ${path} is a file`);
  throw new ModelError(`there is no model at "${source}"; ${FORMS}`);
}

async function onHub(source: string, settings: HubSettings, options: PullOptions, prefer: Preference): Promise<Found> {
  const [, repo, suffix] = /^hf:(\w[\w.-]*\/\w[\w.-]*)(?::(.+))?$/.exec(source) ?? [];
  if (!repo) throw new ModelError(`"${source}" doesn't name a repository; ${FORMS}`);
  const cached = await findCached(repo, suffix, settings);
  if (cached && prefer === "cache first") return { path: cached, suffix };
  try {
    return { path: await fetchToCache(repo, suffix, settings, options), suffix };
  } catch (error) {
    if (cached && error instanceof HubUnavailable) return { path: cached, suffix };
    throw error;
  }
}

/** Gives the local file or folder that a source stands for, downloading and quantising as needed. */
export async function locateModel(source: string, options: PullOptions, prefer: Preference): Promise<string> {
  if (typeof source !== "string") throw new ModelError(`the model must be named by a string; ${FORMS}`);
  options.signal?.throwIfAborted();
  try {
    const settings = hubSettings(process.env);
    const { path, suffix } = source.startsWith("hf:") ? await onHub(source, settings, options, prefer) : onDisk(source);
    return suffix && isFolder(path) ? await quantizeFolder(path, suffix, settings.assetsCache, options) : path;
  } catch (cause) {
    options.signal?.throwIfAborted();
    if (!(cause as NodeJS.ErrnoException).syscall) throw cause;
    const advice = "HF_HOME sets where models are kept";
    throw new ModelError(`can't store ${source}: ${(cause as Error).message}; ${advice}`, { cause });
  }
}

/**
 * Fetches what `loadModel` needs for a source, and gives a local path that it accepts.
 * A cached model is brought up to date, or kept as it is when the hub can't be reached.
 */
export function pullModel(source: string, options: PullOptions = {}): Promise<string> {
  return locateModel(source, options, "hub first");
}
