/** @import { Answer, Chat } from "./chat.js" */
import { Refusal, streamChat } from "./api.js";
import { promptOf } from "./chat.js";
import { preferences } from "./preferences.js";

/**
 * @param {unknown} error
 * @returns {string}
 */
function describeFailure(error) {
  if (!(error instanceof Refusal)) return "The connection to the server failed.";
  if (error.status === 401) return "The server needs a valid API key.";
  const hint =
    error.code === "context_length_exceeded" ? "The chat would be too long for the model" : "The server said";
  return `${hint}: ${error.message}.`;
}

/**
 * Asks for the answer to the chat's last question, and fills it in as it comes. A failure is noted in the answer.
 * @param {Chat} chat
 * @param {Answer} answer
 * @param {AbortSignal} signal
 * @param {() => void} onToken
 * @returns {Promise<void>}
 */
export async function writeAnswer(chat, answer, signal, onToken) {
  const { system, think, sampling } = preferences();
  const request = { ...sampling, messages: promptOf(chat, system), enable_thinking: think };
  const sentAt = performance.now();
  try {
    for await (const {
      choices: [choice],
      usage,
    } of streamChat(request, signal)) {
      if (usage) {
        answer.tokens = usage.completion_tokens;
        answer.prompt = { tokens: usage.prompt_tokens, cached: usage.prompt_tokens_details.cached_tokens };
      }
      if (!choice) continue;
      answer.content += choice.delta.content ?? "";
      answer.reasoning += choice.delta.reasoning_content ?? "";
      if (choice.finish_reason === "length") {
        answer.ending = answer.tokens >= (sampling.max_tokens ?? Infinity) ? "tokenLimit" : "contextFull";
      } else if (choice.finish_reason) {
        answer.ending = "done";
      } else {
        // The server sends a chunk for each token, even for one that has no text.
        const elapsed = performance.now() - sentAt;
        if (answer.tokens++ === 0) answer.firstTokenMs = elapsed;
        answer.writingMs = elapsed - answer.firstTokenMs;
        if (choice.delta.reasoning_content) answer.reasoningMs = answer.writingMs;
        onToken();
      }
    }
    if (answer.ending === "unfinished") throw new Error("the stream was cut");
  } catch (error) {
    if (answer.ending !== "unfinished") return;
    answer.ending = signal.aborted ? "stopped" : "failed";
    if (!signal.aborted) answer.error = describeFailure(error);
  }
}
