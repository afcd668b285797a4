// /tokenize and /detokenize, with the names that vLLM and llama.cpp each give their fields.
import type { Model } from "@luce/qwen";
import * as z from "zod";
import { checkBody, fields, ignored, unsupported } from "../fields.ts";
import type { Reply } from "../reply.ts";
import { chatBody, chatRequestOf } from "./request.ts";

const textBody = fields({
  prompt: z.string().optional(),
  content: z.string().optional(),
  model: ignored,
  add_special: unsupported(false),
  add_special_tokens: unsupported(false),
  parse_special: unsupported(true),
}).refine(({ prompt, content }) => (prompt === undefined) !== (content === undefined), {
  error: "give one of prompt, content and messages",
});

// The model checks each id, and stops at the first bad one.
const idsBody = fields({
  tokens: z.custom<number[]>(Array.isArray, { error: "expected a list of ids" }),
  model: ignored,
});

function tokensOf(model: Model, body: unknown): Promise<number[]> {
  if (Object(body).messages) return model.tokenizeChat(chatRequestOf(checkBody(body, chatBody)));
  const { prompt, content } = checkBody(body, textBody);
  return model.tokenize((prompt ?? content)!);
}

export async function tokenize(model: Model, json: unknown): Promise<Reply> {
  const tokens = await tokensOf(model, json);
  return { json: { tokens, count: tokens.length, max_model_len: model.info.contextLength } };
}

export async function detokenize(model: Model, json: unknown): Promise<Reply> {
  const text = model.detokenize(checkBody(json, idsBody).tokens);
  return { json: { prompt: text, content: text } };
}
