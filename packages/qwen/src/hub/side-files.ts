// A side file is a GGUF that adds a part to a model. Publishers put it in the model's repository.
import { basename } from "node:path";
import type { LoadOptions } from "../api.ts";
import { ModelError } from "../errors.ts";
import { disk, type Files } from "../formats/files.ts";
import { withDFlash, withMtpHead, withProjector } from "../models/open.ts";
import type { OpenedModel } from "../models/types.ts";
import { type Gguf, ggufsIn, modelsIn, nearestTo, withTag } from "./choose.ts";
import type { Wanted } from "./repository.ts";

export interface SideFile {
  /** The option that names one. */
  readonly option: "draft" | "mtp" | "mmproj";
  /** What messages call the part. */
  readonly part: string;
  /** Matches the names of its files. */
  readonly pattern: RegExp;
  /** Whether a repository that is named for it may hold it as safetensors. */
  readonly hasFolders?: boolean;
  /** Whether to take the repository's file when the option names none. */
  isUseful(model: OpenedModel, options: LoadOptions): boolean;
  /** Throws a `ModelError` if the file doesn't fit the model. */
  attach(model: OpenedModel, path: string, files: Files): Promise<OpenedModel>;
}

export const SIDE_FILES: readonly SideFile[] = [
  {
    option: "draft",
    part: "DFlash draft",
    pattern: /^dflash2?-/i,
    hasFolders: true,
    isUseful: (_, { speculation = true, mtp }) => speculation && mtp === undefined,
    attach: withDFlash,
  },
  {
    option: "mtp",
    part: "MTP head",
    pattern: /^mtp-/i,
    isUseful: ({ description }, { speculation = true }) => speculation && !description.draftHead && !description.dflash,
    attach: withMtpHead,
  },
  {
    option: "mmproj",
    part: "vision projector",
    pattern: /mmproj/i,
    isUseful: ({ description }) => !description.tower && description.config.attention.ropeSections !== undefined,
    attach: withProjector,
  },
];

export function sideFilesIn(paths: readonly string[], { pattern }: SideFile): Gguf[] {
  return ggufsIn(paths).filter(({ name }) => pattern.test(basename(name)));
}

/** With `anyName`, for a repository that a user named for this part, a file that is named like a model will do too. */
export function wantedSideFile(
  side: SideFile,
  model: OpenedModel,
  { repo, tag, anyName }: { repo: string; tag?: string | undefined; anyName: boolean },
): Wanted<OpenedModel> {
  const candidates = (paths: readonly string[]): Gguf[] => {
    const own = sideFilesIn(paths, side);
    return own.length === 0 && anyName ? modelsIn(paths) : own;
  };
  return {
    choose: (paths) =>
      nearestTo(model.name, tag ? withTag(candidates(paths), tag) : candidates(paths)) ??
      (side.hasFolders && anyName && !tag && paths.includes("config.json")
        ? { path: "", provisional: false }
        : undefined),
    absent(paths) {
      const names = candidates(paths).map(({ name }) => name);
      return new ModelError(
        `${repo} has no ${tag ? `${tag} ` : ""}${side.part}; it has ${names.join(", ") || "no GGUF"}`,
      );
    },
    check: (path, files) => side.attach(model, path, files),
    open: (path) => side.attach(model, path, disk),
  };
}
