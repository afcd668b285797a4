// Routes are relative, so that the page also works under a proxy's path.
import { preferences } from "./preferences.js";

/**
 * @typedef {{ type: "text", text: string } | { type: "image_url", image_url: { url: string } }} Part
 * @typedef {{ role: "system" | "user" | "assistant", content: string | Part[], reasoning_content?: string }} Message
 *
 * @typedef {object} Chunk
 * @property {{ delta: { content?: string | null, reasoning_content?: string }, finish_reason: string | null }[]} choices
 * @property {{ prompt_tokens: number, completion_tokens: number, prompt_tokens_details: { cached_tokens: number } } | null} usage
 */

/** The server answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {{ message: string, code?: string | null }} error As the server sent it.
   * @param {number} [status]
   */
  constructor({ message, code }, status) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

/**
 * @param {string} route
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
export async function call(route, options) {
  const { apiKey } = preferences();
  // This header leaves `Authorization` to a proxy that asks for a password.
  const headers = { "content-type": "application/json", ...(apiKey && { "x-api-key": apiKey }) };
  const response = await fetch(route, { ...options, headers });
  if (response.ok) return response;
  // A proxy's error is seldom JSON.
  const body = await response.json().catch(() => undefined);
  const error = body?.error?.message ? body.error : { message: `the server answered with HTTP ${response.status}` };
  throw new Refusal(error, response.status);
}

/**
 * @param {object} request
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Chunk>}
 */
export async function* streamChat(request, signal) {
  const body = JSON.stringify({ ...request, stream: true, stream_options: { include_usage: true } });
  const response = await call("v1/chat/completions", { method: "POST", body, signal });
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines.filter((each) => each.startsWith("data: {"))) {
      const chunk = JSON.parse(line.slice("data: ".length));
      if (chunk.error) throw new Refusal(chunk.error);
      yield chunk;
    }
  }
}
