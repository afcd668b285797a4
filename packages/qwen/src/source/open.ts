import { stat } from "node:fs/promises";
import { ModelError } from "../errors.ts";
import { openFolder } from "./folder.ts";
import { openGguf } from "./gguf.ts";
import type { OpenedModel } from "./types.ts";

/** Opens a GGUF file or a Hugging Face folder, and checks all but the values of its weights. */
export async function openModel(path: string): Promise<OpenedModel> {
  try {
    const model = (await stat(path)).isDirectory() ? await openFolder(path) : await openGguf(path);
    const { tokens } = model.vocabulary;
    const { vocabulary } = model.description.config;
    if (tokens.length > vocabulary) {
      throw new ModelError(`${path} has ${tokens.length} tokens, but embeddings for only ${vocabulary}`);
    }
    return model;
  } catch (cause) {
    if (cause instanceof ModelError) throw cause;
    throw new ModelError(`can't read ${path}: ${(cause as Error).message}`, { cause });
  }
}
