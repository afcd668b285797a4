import { onTestFinished, vi } from "vitest";
import { loadModel } from "../../src/index.ts";
import { writeScriptedModel } from "../support/scripted-model.ts";

export const SMALL = { device: "cpu", threads: 1, contextLength: 8192, kvTokens: 8192 };

export async function load(scripts, options = {}) {
  const model = await loadModel(await writeScriptedModel(scripts), { ...SMALL, ...options });
  onTestFinished(() => model.close());
  return model;
}

/** A user's own model, which gives the replies in turn: a text, or a list of calls as a name and its arguments. */
export function fakeModel(...replies) {
  const requests = [];
  async function* chat(request) {
    const reply = replies[Math.min(requests.length, replies.length - 1)];
    requests.push(request);
    yield { type: "start", promptTokens: 10 };
    if (typeof reply === "string") yield { type: "text", text: reply, token: 0 };
    for (const [index, [name, input]] of (Array.isArray(reply) ? reply : []).entries()) {
      const call = { id: `${requests.length}.${index}`, name, arguments: JSON.stringify(input) };
      yield { type: "toolCall", index, call };
    }
    request.signal?.throwIfAborted();
    const usage = { promptTokens: 10, cachedTokens: 2, completionTokens: 1, reasoningTokens: 0 };
    yield { type: "finish", reason: Array.isArray(reply) ? "toolCalls" : "stop", usage };
  }
  return { chat, requests };
}

export function recordWarnings() {
  const warnings = [];
  const spy = vi.spyOn(process, "emitWarning").mockImplementation((message) => warnings.push(message));
  onTestFinished(() => spy.mockRestore());
  return warnings;
}
