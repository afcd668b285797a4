// Requests that go over HTTP in the soak, and through the library in a solo run.
import type { ChatRequest, CompletionRequest, Message } from "@luce/qwen";

export const TOP_LOGPROBS = 20;

type Settings = "maxTokens" | "temperature" | "seed" | "logitBias" | "ignoreEos";

export type Repeatable = Pick<CompletionRequest, Settings> & { readonly format?: { readonly schema: object } } & (
    | Pick<CompletionRequest, "prompt">
    | Pick<ChatRequest, "messages" | "thinking">
  );

/** The soak's images are data URLs, and stand before the text. */
function chatMessage(message: Message): object {
  const { role, content } = message;
  if (!("images" in message) || !message.images?.length) return { role, content };
  const images = message.images.map(({ data }) => ({ type: "image_url", image_url: { url: data } }));
  return { role, content: [...images, { type: "text", text: content }] };
}

export function overHttp(request: Repeatable, stream: boolean): { route: string; body: Record<string, unknown> } {
  const { maxTokens, temperature, seed, logitBias, ignoreEos, format } = request;
  const common = {
    max_tokens: maxTokens,
    temperature,
    seed,
    logit_bias: logitBias,
    ignore_eos: ignoreEos,
    response_format: format && { type: "json_schema", json_schema: format },
    return_token_ids: true,
    stream,
  };
  if ("prompt" in request) {
    return { route: "/v1/completions", body: { ...common, prompt: request.prompt, logprobs: TOP_LOGPROBS } };
  }
  const chat = { messages: request.messages.map(chatMessage), enable_thinking: request.thinking };
  return { route: "/v1/chat/completions", body: { ...common, ...chat, logprobs: true, top_logprobs: TOP_LOGPROBS } };
}
