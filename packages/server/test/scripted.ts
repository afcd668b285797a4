import Anthropic from "@anthropic-ai/sdk";
import { loadModel } from "@luce/qwen";
import { onTestFinished } from "vitest";
import { writeScriptedModel } from "../../qwen/test/support/scripted-model.ts";
import { startServer } from "../src/index.ts";
import { clientOf } from "./fake-model.ts";

export { AGENT, callPieces, cue } from "../../qwen/test/support/scripted-model.ts";

/** The real engine behind the real server, for one test, on a model that says these scripts. */
export async function serveScripted(scripts, { apiKey, ...options } = {}) {
  const model = await loadModel(await writeScriptedModel(scripts), {
    device: "cpu",
    threads: 1,
    contextLength: 8192,
    ...options,
  });
  const server = await startServer(model, { port: 0, apiKey, onNotice() {} });
  onTestFinished(() => server.close().then(() => model.close()));
  const post = (route, body, init) =>
    fetch(server.url + route, { method: "POST", body: JSON.stringify(body), ...init });
  const anthropic = new Anthropic({ baseURL: server.url, apiKey: apiKey ?? "none", authToken: null, maxRetries: 0 });
  return { model, url: server.url, post, openai: clientOf(server.url, apiKey), anthropic };
}
