import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { z } from "zod";
import { ModelError } from "../errors.ts";
import { readJson } from "../formats/files.ts";
import { recommendedSampling } from "../formats/schemas.ts";
import { folderVocabulary, tokenizerConfig } from "../formats/vocabularies.ts";
import { stopTokens } from "../formats/vocabulary.ts";
import { endTokens, folderConfig } from "./folder-config.ts";
import { describeFolder } from "./folder-weights.ts";
import type { OpenedModel } from "./types.ts";

/** The files that are read besides the weights. The first two must exist. */
export const SETTINGS_FILES = [
  "config.json",
  "tokenizer.json",
  "tokenizer_config.json",
  "generation_config.json",
  "chat_template.jinja",
];

const generationConfig = z.looseObject({ eos_token_id: endTokens });

async function chatTemplate(folder: string, config: z.infer<typeof tokenizerConfig>): Promise<string | undefined> {
  const path = join(folder, "chat_template.jinja");
  if (existsSync(path)) return new TextDecoder().decode(await readFile(path));
  const given = config.chat_template;
  return Array.isArray(given) ? given.find(({ name }) => name === "default")?.template : given;
}

/** A snapshot in the Hugging Face cache is named by its commit, so the repository's name is taken. */
export function folderName(folder: string): string {
  const path = resolve(folder);
  return /models--.+?--([^/\\]+)[/\\]snapshots[/\\][^/\\]+$/.exec(path)?.[1] ?? basename(path);
}

export async function openFolder(folder: string): Promise<OpenedModel> {
  const { config, tied, eos } = await folderConfig(join(folder, "config.json"));
  const description = await describeFolder(folder, config);
  if (!tied && !description.weights.has("output.weight")) {
    throw new ModelError(`${folder} lacks lm_head.weight, and its config doesn't tie it to the embedding`);
  }
  const tokenizer = await readJson(join(folder, "tokenizer_config.json"), tokenizerConfig, {});
  const generation = await readJson(join(folder, "generation_config.json"), generationConfig, {});
  const vocabulary = await folderVocabulary(folder, tokenizer, config.vocabulary);
  const { temperature, top_k: topK, top_p: topP, min_p: minP } = generation;
  return {
    name: folderName(folder),
    description,
    vocabulary,
    chatTemplate: await chatTemplate(folder, tokenizer),
    stopTokens: stopTokens(vocabulary, [...eos, ...(generation.eos_token_id ?? [])]),
    sampling: recommendedSampling.parse({ temperature, topK, topP, minP }),
  };
}
