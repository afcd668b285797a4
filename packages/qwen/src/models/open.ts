import type { PullOptions } from "../api.ts";
import { ModelError } from "../errors.ts";
import { disk, type Files } from "../formats/files.ts";
import { openFolder } from "./folder.ts";
import { openGguf, openMtpHead } from "./gguf.ts";
import type { OpenedModel } from "./types.ts";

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
  const model = await reading(path, async () =>
    ((await files.isFolder(path)) ? openFolder : openGguf)(path, files, onNotice),
  );
  const { tokens } = model.vocabulary;
  const { vocabulary } = model.description.config;
  if (tokens.length > vocabulary) {
    throw new ModelError(`${path} has ${tokens.length} tokens, but embeddings for only ${vocabulary}`);
  }
  return mtp === undefined ? model : withMtpHead(model, mtp, files);
}

export async function withMtpHead(model: OpenedModel, path: string, files: Files): Promise<OpenedModel> {
  const draftHead = await reading(path, () => openMtpHead(path, files, model.description.config));
  return { ...model, description: { ...model.description, draftHead } };
}

async function reading<T>(path: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (cause) {
    if (cause instanceof ModelError) throw cause;
    throw new ModelError(`can't read ${path}: ${(cause as Error).message}`, { cause });
  }
}
