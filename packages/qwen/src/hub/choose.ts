// Which file of a repository a source stands for, from the names alone.
import { basename } from "node:path";
import { SHARD_INDEX, SINGLE_FILE } from "../formats/safetensors.ts";
import { PART_SUFFIX } from "../models/gguf.ts";
import { quantizationTypeNamed } from "./quantize.ts";

const DEFAULT_TAG = "Q4_K_M";

/** A weight type or a mix of types in a file's name, and its bits. */
const TYPE_TAG = /(?<![a-z\d])(?:[IT]?Q|B?F|MXFP|NVFP)(\d+)\w*/i;
const SIDE_FILE = /mmproj|^(mtp|dflash2?|eagle3|dspark)-/i;

export interface Choice {
  /** The GGUF to open, or "" for the safetensors in the repository's root. */
  readonly path: string;
  /** Whether a file that was not among the candidates could match better, as `M-Q4_K_M` does beside `M-UD-Q4_K_M`. */
  readonly provisional: boolean;
}

export interface Gguf {
  /** Its path without the extension and the part's number. */
  readonly name: string;
  /** Its first part. */
  readonly path: string;
}

/** The `name` of the GGUF that a path is a part of, if it is of any. */
export function ggufName(path: string): string | undefined {
  return /\.gguf$/i.test(path) ? path.replace(PART_SUFFIX, "").replace(/\.gguf$/i, "") : undefined;
}

/** The GGUFs whose parts are all there, shortest name first. */
export function ggufsIn(paths: readonly string[]): Gguf[] {
  const files = paths.filter(ggufName).sort();
  return [...Map.groupBy(files, (path) => ggufName(path)!)]
    .filter(([, parts]) => parts.length === Number(PART_SUFFIX.exec(parts[0]!)?.[1] ?? 1))
    .map(([name, parts]) => ({ name, path: parts[0]! }))
    .sort((a, b) => a.name.length - b.name.length);
}

/** Leaves out side files and importance matrices. A model that was made with such a matrix also names its type. */
export function modelsIn(paths: readonly string[]): Gguf[] {
  const isModel = (name: string): boolean => !SIDE_FILE.test(name) && (!/imatrix/i.test(name) || TYPE_TAG.test(name));
  return ggufsIn(paths).filter(({ name }) => isModel(basename(name)));
}

/** Those that have the tag as whole words with no other type after it. Names that end in it come first. */
export function withTag(ggufs: readonly Gguf[], tag: string): (Gguf & Choice)[] {
  const literal = tag.replace(/\.gguf$/i, "").replace(/\W/g, "\\$&");
  // An underscore mostly continues a tag: Q4_K is not Q4_K_M.
  const pattern = new RegExp(`^(.*[-./_])?${literal}((?:[-./]|_imat|_mtp).*)?$`, "i");
  const matches = ggufs.flatMap((gguf) => {
    const [matched, before = "", after = ""] = pattern.exec(gguf.name) ?? [];
    const provisional = after !== "" || /(^|[-./_])UD-$/i.test(before);
    return matched && !TYPE_TAG.test(after) ? [{ ...gguf, provisional }] : [];
  });
  return matches.sort((a, b) => Number(a.provisional) - Number(b.provisional));
}

/** Its type, such as `UD-Q4_K_XL`, if that picks it alone among `models`. Otherwise its whole name. */
export function shortestTag(gguf: Gguf, models: readonly Gguf[]): string {
  const [tag] = new RegExp(`(UD-)?${TYPE_TAG.source}$`, "i").exec(gguf.name) ?? [];
  const picked = tag ? withTag(models, tag).filter(({ provisional }) => !provisional) : [];
  return picked.length === 1 && picked[0]!.name === gguf.name ? tag! : gguf.name;
}

export function hasSafetensors(paths: readonly string[]): boolean {
  const has = (name: string): boolean => paths.includes(name);
  return has("config.json") && has("tokenizer.json") && (has(SINGLE_FILE) || has(SHARD_INDEX));
}

/** With a tag: the GGUF that has it, or else safetensors to quantise. Without: safetensors, Q4_K_M, or the only GGUF. */
export function chooseModel(paths: readonly string[], tag: string | undefined): Choice | undefined {
  const models = modelsIn(paths);
  const [tagged] = withTag(models, tag ?? DEFAULT_TAG);
  const folder = hasSafetensors(paths) ? { path: "", provisional: tag !== undefined } : undefined;
  if (tag) return tagged ?? (quantizationTypeNamed(tag) ? folder : undefined);
  return folder ?? tagged ?? (models.length === 1 ? { path: models[0]!.path, provisional: true } : undefined);
}

/** The side file that suits a model best: one named after it, then one of its type, then the nearest in bits. */
export function nearestTo(modelName: string, candidates: readonly Gguf[]): Choice | undefined {
  const [modelTag = "", modelBits = 8] = TYPE_TAG.exec(modelName) ?? [];
  const distance = ({ name }: Gguf): number => {
    const [tag = "", bits = 16] = TYPE_TAG.exec(basename(name)) ?? [];
    const stem = basename(name).replace(SIDE_FILE, "").split(TYPE_TAG)[0]!;
    const otherName = Number(!modelName.toLowerCase().startsWith(stem.toLowerCase()));
    const otherType = Number(tag.toUpperCase() !== modelTag.toUpperCase());
    return 1000 * otherName + 100 * otherType + Math.abs(Number(bits) - Number(modelBits));
  };
  const [best] = candidates.toSorted((a, b) => distance(a) - distance(b));
  return best && { path: best.path, provisional: false };
}
