// /tokenize and /detokenize, with the names that vLLM and llama.cpp each give their fields.
import * as z from "zod";
import type { Call } from "../call.ts";
import { checkBody, fields, ignored, unsupported } from "../fields.ts";
import { promptOf } from "../jobs.ts";
import type { Reply } from "../reply.ts";
import { readChat } from "./request.ts";

const textBody = fields({
  prompt: z.string().optional(),
  content: z.string().optional(),
  model: ignored,
  with_pieces: unsupported(false),
  return_token_strs: unsupported(false),
  parse_special: unsupported(true),
}).refine(({ prompt, content }) => (prompt === undefined) !== (content === undefined), {
  error: "give one of prompt, content and messages",
});

// The model checks each id, and stops at the first bad one.
const idsBody = fields({
  tokens: z.custom<number[]>(Array.isArray, { error: "expected a list of ids" }),
  model: ignored,
});

function tokensOf(call: Call): Promise<number[]> {
  if (Object(call.json).messages) return promptOf(call, readChat(call).request);
  const { prompt, content } = checkBody(call, textBody);
  return call.model.tokenize((prompt ?? content)!);
}

export async function tokenize(call: Call): Promise<Reply> {
  const tokens = await tokensOf(call);
  return { json: { tokens, count: tokens.length, max_model_len: call.model.info.contextLength } };
}

export async function detokenize(call: Call): Promise<Reply> {
  const text = call.model.detokenize(checkBody(call, idsBody).tokens);
  return { json: { prompt: text, content: text } };
}
