// Which files of a repository make up the model that was asked for.
import { basename } from "node:path";
import { SHARD_INDEX, SINGLE_FILE } from "../formats/safetensors.ts";
import { SETTINGS_FILES } from "../models/folder.ts";
import { PART_SUFFIX } from "../models/gguf.ts";

const DEFAULT_GGUF = "Q4_K_M";

export interface Choice {
  /** In the order to fetch them. Weights come last, so a snapshot that has them has the rest. */
  readonly files: readonly string[];
  /** The file to open. Without it, the files are a safetensors folder. */
  readonly gguf?: string;
}

const isWhole = (parts: readonly string[], count: string | undefined): boolean => parts.length === Number(count ?? 1);

/** The parts of each whole GGUF, by its name without the extension, shortest name first. */
export function ggufModels(paths: readonly string[]): [string, string[]][] {
  const models = paths.filter((path) => /\.gguf$/i.test(path) && !/mmproj|imatrix|^mtp-/i.test(basename(path)));
  return [...Map.groupBy(models.sort(), (path) => path.replace(PART_SUFFIX, "").replace(/\.gguf$/i, ""))]
    .filter(([, parts]) => isWhole(parts, PART_SUFFIX.exec(parts[0]!)?.[1]))
    .sort(([a], [b]) => a.length - b.length);
}

function chooseGguf(paths: readonly string[], suffix: string): Choice | undefined {
  const wanted = suffix.toLowerCase().replace(/\.gguf$/, "");
  const endsAsWanted = (name: string): boolean =>
    [..."/-._"].some((separator) => `/${name}`.toLowerCase().endsWith(separator + wanted));
  const parts = ggufModels(paths).find(([name]) => endsAsWanted(name))?.[1];
  return parts && { files: parts, gguf: parts[0] };
}

function chooseSafetensors(paths: readonly string[]): Choice | undefined {
  const settings = SETTINGS_FILES.filter((name) => paths.includes(name));
  if (!SETTINGS_FILES.slice(0, 2).every((name) => settings.includes(name))) return undefined;
  if (paths.includes(SINGLE_FILE)) return { files: [...settings, SINGLE_FILE] };
  const shardName = /^model[^/]*-\d+-of-(\d+)\.safetensors$/;
  const shards = paths.filter((path) => shardName.test(path)).sort();
  const whole = shards.length >= Number(shardName.exec(shards[0] ?? "")?.[1]) && paths.includes(SHARD_INDEX);
  return whole ? { files: [...settings, SHARD_INDEX, ...shards] } : undefined;
}

/** With a suffix, the GGUF of that name, or else safetensors to quantise. Without, safetensors, or else Q4_K_M. */
export function chooseFiles(paths: readonly string[], suffix: string | undefined): Choice | undefined {
  if (suffix) return chooseGguf(paths, suffix) ?? chooseSafetensors(paths);
  return chooseSafetensors(paths) ?? chooseGguf(paths, DEFAULT_GGUF);
}
