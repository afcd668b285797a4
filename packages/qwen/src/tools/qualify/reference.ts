// Right answers to the standard requests, and the file that keeps them. `scripts/reference/qualify.py` writes it too.
import { readFile, writeFile } from "node:fs/promises";
import { z } from "zod";
import { ModelError } from "../../errors.ts";
import type { ModelConfig } from "../../models/description.ts";
import { ANSWER_LENGTHS, CONTEXT, hasStandardPrompts } from "./workload.ts";

const FORMAT = "luce-reference";
const VERSION = 1;
/** How many of the likeliest tokens are kept for each position. */
export const REFERENCE_TOP = 8;

const token = z.int().min(0);
/** Likeliest first. The answer goes on with the first. */
const position = z.object({
  tokens: z.array(token).length(REFERENCE_TOP),
  logprobs: z.array(z.number().max(0)).length(REFERENCE_TOP),
});
const schema = z.object({
  format: z.literal(FORMAT),
  version: z.literal(VERSION),
  /** What computed it. */
  source: z.string(),
  model: z.object({ layers: z.int(), width: z.int(), vocabulary: z.int() }),
  requests: z.array(
    z.object({
      prompt: z
        .array(token)
        .min(1)
        .max(CONTEXT / 2),
      answer: z.array(position),
    }),
  ),
});

export type Reference = z.infer<typeof schema>;
export type Position = z.infer<typeof position>;

function modelOf({ layers, width, vocabulary }: ModelConfig): Reference["model"] {
  return { layers: layers.length, width, vocabulary };
}

export function makeReference(source: string, config: ModelConfig, requests: Reference["requests"]): Reference {
  return { format: FORMAT, version: VERSION, source, model: modelOf(config), requests };
}

export function writeReference(path: string, reference: Reference): Promise<void> {
  const rounded = (_: string, value: unknown): unknown => (typeof value === "number" ? +value.toFixed(4) : value);
  return writeFile(path, `${JSON.stringify(reference, rounded)}\n`);
}

export async function readReference(path: string, config: ModelConfig): Promise<Reference> {
  const json = await readFile(path, "utf8")
    .then((text) => JSON.parse(text.trimStart()))
    .catch((cause: Error) => {
      throw new ModelError(`can't read the reference ${path}: ${cause.message}`, { cause });
    });
  if (json?.format !== FORMAT) throw new ModelError(`${path} is not a saved reference`);
  if (json.version !== VERSION) {
    throw new ModelError(`${path} is a reference of version ${json.version}, and Luce reads ${VERSION}; save it again`);
  }
  const { data, error } = schema.safeParse(json);
  if (!data) throw new ModelError(`${path} is damaged at ${z.core.toDotPath(error.issues[0]!.path)}`);

  const [theirs, ours] = [data.model, modelOf(config)].map((model) => JSON.stringify(model));
  if (theirs !== ours) throw new ModelError(`${path} is for another model: ${theirs}, where this one has ${ours}`);
  const lengths = data.requests.map(({ answer }) => answer.length);
  if (`${lengths}` !== `${ANSWER_LENGTHS}` || !hasStandardPrompts(data.requests.map(({ prompt }) => prompt))) {
    throw new ModelError(`${path} doesn't hold the ${ANSWER_LENGTHS.length} standard requests at their full lengths`);
  }
  const tokens = data.requests.flatMap(({ prompt, answer }) => [...prompt, ...answer.flatMap(({ tokens }) => tokens)]);
  const stranger = tokens.find((id) => id >= config.vocabulary);
  if (stranger !== undefined) throw new ModelError(`${path} is damaged: the model has no token ${stranger}`);
  return data;
}
