import { stat } from "node:fs/promises";
import { ModelError } from "../errors.ts";
import { openFolder } from "./folder.ts";
import { openGguf, openMtpHead } from "./gguf.ts";
import type { OpenedModel } from "./types.ts";

/** Opens a GGUF file or a Hugging Face folder, and checks all but the values of its weights. */
export async function openModel(path: string, { mtp }: { mtp?: string | undefined } = {}): Promise<OpenedModel> {
  const model = await reading(path, async () => {
    const model = (await stat(path)).isDirectory() ? await openFolder(path) : await openGguf(path);
    const { tokens } = model.vocabulary;
    const { vocabulary } = model.description.config;
    if (tokens.length > vocabulary) {
      throw new ModelError(`${path} has ${tokens.length} tokens, but embeddings for only ${vocabulary}`);
    }
    return model;
  });
  if (mtp === undefined) return model;
  const draftHead = await reading(mtp, () => openMtpHead(mtp, model.description.config));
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
