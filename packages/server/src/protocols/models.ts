// The list of models, which has one entry, in OpenAI's form and in Anthropic's.
import type { ModelInfo } from "@luce/qwen";
import { HttpError } from "./errors.ts";
import type { Reply } from "./reply.ts";

export interface Listing {
  readonly info: ModelInfo;
  readonly created: Date;
  readonly anthropic: boolean;
}

function entryOf({ info: { name: id, contextLength }, created, anthropic }: Listing): object {
  // OpenAI has no field for the context. These are vLLM's, OpenRouter's and llama-server's.
  const context = { max_model_len: contextLength, context_length: contextLength, meta: { n_ctx: contextLength } };
  if (!anthropic) return { id, object: "model", created: Math.floor(+created / 1000), owned_by: "luce", ...context };
  return {
    id,
    type: "model",
    display_name: id,
    created_at: created.toISOString(),
    max_input_tokens: contextLength,
    max_tokens: contextLength,
    ...context,
    ...{ lifecycle: "active", capabilities: null, line: null, deprecated_at: null, retires_at: null },
  };
}

export function listModels(listing: Listing): Reply {
  const { name } = listing.info;
  const page = listing.anthropic ? { has_more: false, first_id: name, last_id: name } : { object: "list" };
  return { json: { ...page, data: [entryOf(listing)] } };
}

export function getModel(listing: Listing, id: string): Reply {
  const { name } = listing.info;
  if (id === name) return { json: entryOf(listing) };
  const message = `The model '${id}' does not exist. This server has '${name}'.`;
  throw new HttpError(404, "model_not_found", message, { field: "model" });
}
