import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { RequestError } from "@luce/qwen";
import OpenAI from "openai";
import { onTestFinished } from "vitest";
import { startServer } from "../src/index.ts";

/** "é" takes two tokens, so the first of them has no text. */
const HELLO = [
  { token: 10, text: "Hi", bytes: [72, 105] },
  { token: 11, text: "", bytes: [0xc3] },
  { token: 12, text: "é", bytes: [0xa9] },
  { token: 13, text: "\n!", bytes: [10, 33] },
];
const RIVALS = [
  { token: 1, text: "__proto__", bytes: Buffer.from("__proto__"), logprob: -0.1 },
  { token: 2, text: "b", bytes: Buffer.from("b"), logprob: -Infinity },
];

/**
 * Says "Hié\n!" and stops, or repeats it with `ignoreEos`. Some prompts do otherwise: "bad" is refused, "queued" never
 * gets a token, "hang" gets one, "crash" fails after one, and "say X" is answered with X.
 */
export class FakeModel {
  info = { name: "fake", device: "CPU", contextLength: 99, kvTokens: 200, maxSequences: 4, stages: [], drafts: [] };
  requests = [];
  running = 0;
  mostRunning = 0;
  closed = false;
  loss = Promise.withResolvers();
  lost = this.loss.promise;

  activity() {
    return { running: this.running, waiting: 0 };
  }

  complete(request) {
    return this.generate(request, request.prompt);
  }

  chat(request) {
    return this.generate(request, request.messages.at(-1).content);
  }

  async *generate({ signal, ...request }, prompt) {
    const { maxTokens = 99, ignoreEos, logprobs } = request;
    this.requests.push(request);
    await setImmediate();
    if (prompt === "bad") throw new RequestError("maxTokens", "too long for the context");
    this.mostRunning = Math.max(this.mostRunning, ++this.running);
    try {
      yield { type: "start", promptTokens: prompt.length };
      const said = /^say (.*)/s.exec(prompt)?.[1];
      const script = said ? [...said].map((text) => ({ token: 0, text, bytes: [] })) : HELLO;
      const count = ignoreEos ? maxTokens : Math.min(maxTokens, script.length);
      for (let i = 0; i < count; i++) {
        const stuck = prompt === "queued" || (prompt === "hang" && i === 1);
        await (stuck && !signal.aborted ? once(signal, "abort") : setImmediate());
        signal.throwIfAborted();
        if (prompt === "crash" && i === 1) throw new Error("the device was lost");
        const { token, text, bytes } = script[i % script.length];
        const own = { token, text: String(Buffer.from(bytes)), bytes: Uint8Array.from(bytes), logprob: -1 - i };
        const report = logprobs === undefined ? undefined : { ...own, top: RIVALS.slice(0, logprobs) };
        yield { type: "text", text, token, logprobs: report };
      }
      const usage = { promptTokens: prompt.length, cachedTokens: 1, completionTokens: count, reasoningTokens: 0 };
      yield { type: "finish", reason: count === maxTokens ? "length" : "stop", usage };
    } finally {
      this.running--;
    }
  }

  async [Symbol.asyncDispose]() {
    this.closed = true;
  }
}

export const clientOf = (url, apiKey = "none") => new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 });

/** A server on loopback that lasts for the test. `post` sends a completion's body as it is, and `send` any route's. */
export async function serveFake(options = {}) {
  const model = new FakeModel();
  const notices = [];
  const server = await startServer(model, { port: 0, onNotice: (line) => notices.push(line), ...options });
  onTestFinished(server.close);
  const post = (body, init) => fetch(`${server.url}/v1/completions`, { method: "POST", body, duplex: "half", ...init });
  const send = async (route, body, init) => {
    const text = typeof body === "string" ? body : JSON.stringify(body);
    const reply = await fetch(server.url + route, { method: "POST", body: text, ...init });
    return { status: reply.status, body: await reply.json() };
  };
  return { model, server, notices, post, send, client: clientOf(server.url, options.apiKey) };
}
