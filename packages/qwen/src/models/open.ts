import type { PullOptions } from "../api.ts";
import { ModelError } from "../errors.ts";
import { disk, type Files } from "../formats/files.ts";
import { readGguf } from "../formats/gguf-reader.ts";
import type { Tower } from "./description.ts";
import { openDFlash } from "./dflash-files.ts";
import { folderTower, openFolder } from "./folder.ts";
import { openGguf, openMtpHead } from "./gguf.ts";
import type { OpenedModel } from "./types.ts";
import { checkTowerFits, towerInGguf } from "./vision-files.ts";

interface OpenOptions extends Pick<PullOptions, "onNotice"> {
  /** The path of a GGUF with the model's MTP head. */
  readonly mtp?: string | undefined;
  /** Default: the disk. */
  readonly files?: Files;
}

/** Where notices about a model's files go if the caller takes none. */
export const warn = (message: string): void => process.emitWarning(message);

/** Opens a GGUF file or a Hugging Face folder, and checks all but the values of its weights. */
export async function openModel(path: string, options: OpenOptions = {}): Promise<OpenedModel> {
  const { mtp, files = disk, onNotice = warn } = options;
  const open = async (noted: Files) => ((await files.isFolder(path)) ? openFolder : openGguf)(path, noted, onNotice);
  const [content, paths] = await reading(path, files, open);
  const model = { ...content, files: paths };
  const { tokens } = model.vocabulary;
  const { vocabulary } = model.description.config;
  if (tokens.length > vocabulary) {
    throw new ModelError(`${path} has ${tokens.length} tokens, but embeddings for only ${vocabulary}`);
  }
  return mtp === undefined ? model : withMtpHead(model, mtp, files);
}

export async function withMtpHead(model: OpenedModel, path: string, files: Files): Promise<OpenedModel> {
  const [draftHead, paths] = await reading(path, files, (noted) => openMtpHead(path, noted, model.description.config));
  return { ...model, files: [...model.files, ...paths], description: { ...model.description, draftHead } };
}

/** Gives the model the vision tower of an mmproj GGUF. */
export async function withProjector(model: OpenedModel, path: string, files: Files): Promise<OpenedModel> {
  const [file, paths] = await reading(path, files, (noted) => readGguf(path, noted));
  const tower = towerInGguf(path, file);
  if (!tower) throw new ModelError(`${path} holds no vision tower; a projector's name usually starts with mmproj`);
  const name = file.metadata["general.name"];
  checkTowerFits(name ? `${path}, the projector of ${name},` : path, tower, model.name, model.description.config);
  return withTower({ ...model, files: [...model.files, ...paths] }, tower);
}

/** Gives a quantised copy, which has no tower, that of its folder. */
export async function withFolderTower(
  model: OpenedModel,
  folder: string,
  onNotice: (message: string) => void,
): Promise<OpenedModel> {
  const [{ tower }, paths] = await reading(folder, disk, (noted) =>
    folderTower(folder, noted, model.description.config, onNotice),
  );
  return tower ? withTower({ ...model, files: [...model.files, ...paths] }, tower) : model;
}

export function withTower(model: OpenedModel, tower: Tower | undefined): OpenedModel {
  return tower === model.description.tower ? model : { ...model, description: { ...model.description, tower } };
}

/** Gives the model a DFlash draft from a GGUF or a folder. */
export async function withDFlash(model: OpenedModel, path: string, files: Files): Promise<OpenedModel> {
  const [dflash, paths] = await reading(path, files, (noted) => openDFlash(path, noted, model));
  return { ...model, files: [...model.files, ...paths], description: { ...model.description, dflash } };
}

/** Also gives the paths of the files that `read` read from, sorted. */
async function reading<T>(path: string, files: Files, read: (noted: Files) => Promise<T>): Promise<[T, string[]]> {
  const paths = new Set<string>();
  const noted: Files = {
    isFolder: (file) => files.isFolder(file),
    size: (file) => files.size(file),
    read: (file, offset, length) => {
      paths.add(file);
      return files.read(file, offset, length);
    },
  };
  try {
    return [await read(noted), [...paths].sort()];
  } catch (cause) {
    if (cause instanceof ModelError) throw cause;
    throw new ModelError(`can't read ${path}: ${(cause as Error).message}`, { cause });
  }
}
