// Reads a vocabulary from GGUF metadata, or from a folder's tokenizer files.
import { join } from "node:path";
import { z } from "zod";
import { ModelError } from "../errors.ts";
import { checked, type Files, readJson } from "./files.ts";
import type { Metadata } from "./gguf-reader.ts";
import { tokenId } from "./schemas.ts";
import { PIPELINES, TokenKind, type Vocabulary } from "./vocabulary.ts";

const PIPELINE_NAMES = Object.keys(PIPELINES) as Vocabulary["pipeline"][];

function unknownTokenizer(where: string, found: string): ModelError {
  return new ModelError(`${where} has ${found}; Luce reads byte-level BPE of the kinds ${PIPELINE_NAMES.join(", ")}`);
}

const ggufKeys = z.object({
  "tokenizer.ggml.tokens": z.array(z.string()),
  "tokenizer.ggml.token_type": z.array(z.number()),
  "tokenizer.ggml.merges": z.array(z.string()).default([]),
  "tokenizer.ggml.bos_token_id": tokenId.optional(),
  "tokenizer.ggml.eos_token_id": tokenId.optional(),
  "tokenizer.ggml.add_bos_token": z.boolean().default(false),
});

export function ggufVocabulary(path: string, metadata: Metadata): Vocabulary {
  const model = metadata["tokenizer.ggml.model"];
  const pre = metadata["tokenizer.ggml.pre"];
  const pipeline = PIPELINE_NAMES.find((name) => name === pre);
  if (model !== "gpt2" || !pipeline) throw unknownTokenizer(path, `the tokenizer "${model}" of the kind "${pre}"`);
  const given = checked(ggufKeys, metadata, path);
  return {
    pipeline,
    tokens: given["tokenizer.ggml.tokens"],
    kinds: given["tokenizer.ggml.token_type"],
    merges: given["tokenizer.ggml.merges"],
    bos: given["tokenizer.ggml.bos_token_id"],
    eos: given["tokenizer.ggml.eos_token_id"],
    addBos: given["tokenizer.ggml.add_bos_token"],
  };
}

const addedToken = z.object({
  content: z.string(),
  special: z.boolean().default(false),
  lstrip: z.literal(false).optional(),
  rstrip: z.literal(false).optional(),
  single_word: z.literal(false).optional(),
});
const tokenText = z.union([z.string(), z.object({ content: z.string() }).transform((token) => token.content)]);

export const tokenizerConfig = z.object({
  added_tokens_decoder: z.record(z.string().regex(/^\d+$/), addedToken).optional(),
  bos_token: tokenText.optional(),
  eos_token: tokenText.optional(),
  add_bos_token: z.boolean().optional(),
  chat_template: z.union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))]).optional(),
});

const step = z.looseObject({ type: z.string() });
const tokenizerFile = z.looseObject({
  normalizer: step.optional(),
  pre_tokenizer: z.object({ pretokenizers: z.array(step).optional() }).optional(),
  added_tokens: z.array(addedToken.extend({ id: tokenId })).default([]),
  model: z.unknown(),
});
const bpe = z.object({
  vocab: z.record(z.string(), tokenId),
  merges: z.array(z.union([z.string(), z.tuple([z.string(), z.string()])])),
  ignore_merges: z.literal(false).optional(),
});

/** The settings of a pipeline that decide which ids come out. */
function fingerprint(normalizer: { type: string } | null | undefined, steps: readonly object[]): string {
  const deciding = "type pattern Regex behavior invert individual_digits add_prefix_space use_regex".split(" ");
  return JSON.stringify([normalizer?.type, steps], deciding);
}

export async function folderVocabulary(
  files: Files,
  folder: string,
  config: z.infer<typeof tokenizerConfig>,
  size: number,
): Promise<Vocabulary> {
  const path = join(folder, "tokenizer.json");
  const file = await readJson(files, path, tokenizerFile);
  const found = fingerprint(file.normalizer, file.pre_tokenizer?.pretokenizers ?? []);
  const pipeline = PIPELINE_NAMES.find(
    (n) => fingerprint(PIPELINES[n].normalizer, PIPELINES[n].pretokenizers) === found,
  );
  if (!pipeline) throw unknownTokenizer(path, "an unknown way of splitting text");
  const { vocab, merges } = checked(bpe, file.model, path);

  const tokens = Array.from({ length: size }, (_, id) => `[PAD${id}]`);
  const kinds: number[] = new Array(size).fill(TokenKind.padding);
  const place = (id: number, text: string, kind: number): void => {
    if (id >= size) throw new ModelError(`${path} has the token id ${id}, but the model has ${size} embeddings`);
    tokens[id] = text;
    kinds[id] = kind;
  };
  for (const [text, id] of Object.entries(vocab)) place(id, text, TokenKind.normal);
  const configured = Object.entries(config.added_tokens_decoder ?? {}).map(([id, t]) => ({ ...t, id: Number(id) }));
  for (const { id, content, special } of [...configured, ...file.added_tokens]) {
    // Qwen leaves some `<|name|>` tokens unmarked; llama.cpp's converter makes them control tokens too.
    place(id, content, special || /^<\|.+\|>$/.test(content) ? TokenKind.control : TokenKind.tag);
  }
  const idOf = (text?: string): number | undefined =>
    text && tokens.includes(text) ? tokens.indexOf(text) : undefined;
  return {
    pipeline,
    tokens,
    kinds,
    merges: merges.map((merge) => (typeof merge === "string" ? merge : merge.join(" "))),
    bos: idOf(config.bos_token),
    eos: idOf(config.eos_token),
    addBos: config.add_bos_token ?? false,
  };
}
