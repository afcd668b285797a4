import assert from "node:assert/strict";
import { test } from "node:test";
import { readEvidence, runBenchmark, standardWorkload } from "@luce/bench";
import { type GenerationEvent, loadModel, type Model } from "@luce/qwen";
import { type ServerOptions, startServer } from "@luce/server";
import { folder, scratch } from "./tiny-model.ts";

async function* censored(events: AsyncIterable<GenerationEvent>): AsyncGenerator<GenerationEvent, void> {
  for await (const event of events) yield event.type === "text" ? { ...event, text: "*" } : event;
}

/** Has the members that `Model` had in 0.1.0, and no others. */
function wrap(model: Model): Model {
  return {
    info: { ...model.info, name: "wrapped" },
    complete: (request) => censored(model.complete(request)),
    chat: (request) => censored(model.chat(request)),
    tokenize: (text) => model.tokenize(text),
    tokenizeChat: (request) => model.tokenizeChat(request),
    detokenize: (tokens) => model.detokenize(tokens),
    activity: () => model.activity(),
    audit: () => model.audit(),
    lost: model.lost,
    close: () => model.close(),
    [Symbol.asyncDispose]: () => model.close(),
  };
}

const messages = [{ role: "user", content: "Hello" }];
const three = { model: "wrapped", temperature: 0, max_tokens: 3 };
const ROUTES: [route: string, body: object | undefined, expected: object | RegExp][] = [
  ["/", undefined, /<html/],
  ["/health", undefined, { status: "ok" }],
  ["/v1/models", undefined, { data: [{ id: "wrapped" }] }],
  ["/v1/completions", { ...three, prompt: "Hello" }, { choices: [{ text: "***" }], usage: { prompt_tokens: 5 } }],
  ["/v1/chat/completions", { ...three, messages }, { choices: [{ message: { content: "***" } }] }],
  ["/v1/chat/completions", { ...three, messages, stream: true }, /"content":"\*".*data: \[DONE\]/s],
  ["/v1/messages", { ...three, messages }, { content: [{ text: "***" }], stop_reason: "max_tokens" }],
  ["/v1/messages/count_tokens", { model: "wrapped", messages }, { input_tokens: 24 }],
  [
    "/v1/responses",
    { model: "wrapped", input: "Hello", temperature: 0, max_output_tokens: 3 },
    { output: [{ content: [{ text: "***" }] }] },
  ],
  ["/v1/chat/completions/render", { model: "wrapped", messages }, /256,117,115,101,114/],
  ["/v1/responses/render", { model: "wrapped", input: "Hello" }, /256,117,115,101,114/],
  ["/tokenize", { prompt: "Hi" }, { tokens: [72, 105], count: 2 }],
  ["/detokenize", { tokens: [72, 105] }, { prompt: "Hi", content: "Hi" }],
  ["/activity", undefined, { model: { name: "wrapped" } }],
  ["/metrics", undefined, /^# TYPE luce_/m],
];

test("startServer serves a user's own Model on every route, and @luce/bench measures it", async () => {
  await using model = wrap(await loadModel(folder, { device: "cpu", threads: 1, kvTokens: 2048 }));
  const options: ServerOptions = { host: "127.0.0.1", port: 0, apiKey: "key", maxQueue: 8, stallSeconds: 60 };
  await using server = await startServer(Promise.resolve(model), { ...options, allowHosts: [], corsOrigins: [] });

  const headers = { authorization: "Bearer key", "content-type": "application/json" };
  for (const [route, body, expected] of ROUTES) {
    const response = await fetch(server.url + route, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
    });
    const text = await response.text();
    assert.equal(response.status, 200, `${route}: ${text}`);
    if (expected instanceof RegExp) assert.match(text, expected);
    else assert.partialDeepStrictEqual(JSON.parse(text), expected);
  }
  assert.equal((await fetch(`${server.url}/v1/models`)).status, 401);

  const { path } = await runBenchmark({
    sides: [{ name: "wrapped", server: server.url }],
    workloads: [standardWorkload("decode")],
    ...{ directory: scratch, apiKey: "key", pairs: 1, warmUp: "none", tokenRange: [0, 256] },
  });
  assert.partialDeepStrictEqual((await readEvidence(path)).evidence, {
    incomplete: null,
    runs: [{ workload: "decode" }],
  });
  await server.drain();
});
