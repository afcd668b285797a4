import type { Message, Model } from "@luce/qwen";
import * as z from "zod";
import type { Job } from "../together.ts";
import { common, fields, generationOptions, ignored, readBody, tokenCount, topCount, unsupported } from "./fields.ts";
import { chatLogprobs } from "./logprobs.ts";
import { type Format, reply, textOf } from "./reply.ts";

const part = z.object({
  type: z.literal("text", { error: 'only parts of type "text" are supported, not images, audio or files' }),
  text: z.string(),
});

const message = fields({
  role: z.enum(["system", "developer", "user", "assistant"], {
    error: "expected system, developer, user or assistant; tools are not supported",
  }),
  tool_calls: unsupported([]),
  content: z.preprocess(
    (value) => (typeof value === "string" ? [{ type: "text", text: value }] : value),
    z.array(part, { error: "expected text or a list of text parts" }),
  ),
  // Qwen's templates have no place for a speaker's name.
  name: ignored,
  annotations: ignored,
}).transform(
  ({ role, content }): Message => ({
    role: role === "developer" ? "system" : role,
    content: content.map(({ text }) => text).join(""),
  }),
);

const schema = fields({
  ...common.shape,
  messages: z.array(message).min(1),
  max_completion_tokens: tokenCount.optional(),
  logprobs: z.boolean().optional(),
  top_logprobs: topCount.optional(),
  tools: unsupported([]),
  tool_choice: unsupported("none", "auto"),
  functions: unsupported([]),
  function_call: unsupported("none", "auto"),
  modalities: unsupported(["text"]),
  audio: unsupported(),
  reasoning_effort: unsupported(),
  chat_template_kwargs: unsupported({}),
  web_search_options: unsupported(),
  store: unsupported(false),
  metadata: ignored,
  parallel_tool_calls: ignored,
  prediction: ignored,
  prompt_cache_key: ignored,
  prompt_cache_options: ignored,
  prompt_cache_retention: ignored,
  safety_identifier: ignored,
  service_tier: ignored,
}).refine((body) => body.logprobs || !body.top_logprobs, {
  path: ["top_logprobs"],
  error: "this needs logprobs to be true",
});

export async function chatCompletions(model: Model, request: Request): Promise<Response> {
  const body = await readBody(request, schema);
  const job: Job = (signal) =>
    model.chat({
      ...generationOptions(body),
      messages: body.messages,
      maxTokens: body.max_completion_tokens ?? body.max_tokens,
      logprobs: body.logprobs ? (body.top_logprobs ?? 0) : undefined,
      signal,
    });
  const format: Format = {
    idPrefix: "chatcmpl",
    object: "chat.completion",
    chunkObject: "chat.completion.chunk",
    writer() {
      let first = true;
      return (tokens) => {
        const content = textOf(tokens);
        const said = first ? { role: "assistant", content, refusal: null } : { content };
        first = false;
        return { [body.stream ? "delta" : "message"]: said, logprobs: body.logprobs ? chatLogprobs(tokens) : null };
      };
    },
  };
  return reply(model, [job], body, format, request.signal);
}
