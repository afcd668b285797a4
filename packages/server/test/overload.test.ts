import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { DeviceError } from "@luce/qwen";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../src/index.ts";
import { clientOf, FakeModel, serveFake } from "./fake-model.ts";
import { serveScripted } from "./scripted.ts";

const HANG = '{"prompt":"hang","stream":true}';
const health = (url) => fetch(`${url}/health`).then(async (reply) => [reply.status, (await reply.json()).status]);

test("a full queue answers 429 with Retry-After in each API's shape, until a place is free", async () => {
  const { post, model, server, client } = await serveFake({ maxQueue: 2 });
  const replies = await Promise.all(Array.from({ length: 10 }, () => post(HANG)));
  const taken = replies.filter(({ ok }) => ok);
  expect(taken).toHaveLength(model.info.maxSequences + 2);
  expect(replies.filter(({ status, headers }) => status === 429 && headers.get("retry-after") === "1")).toHaveLength(4);
  await expect(client.completions.create({ prompt: "a" })).rejects.toMatchObject({ status: 429, code: "queue_full" });
  const anthropic = await fetch(`${server.url}/v1/messages`, { method: "POST", body: "{}" });
  expect((await anthropic.json()).error.type).toBe("rate_limit_error");
  expect(await health(server.url)).toEqual([200, "ok"]);

  await taken[0].body.cancel();
  await expect.poll(async () => (await post('{"prompt":"a"}')).status).toBe(200);
});

test("each prompt of a request counts towards the queue", async () => {
  const { post } = await serveFake({ maxQueue: 0 });
  const many = await post(JSON.stringify({ prompt: new Array(4).fill("hang"), stream: true }));
  expect([many.status, (await post(HANG)).status]).toEqual([200, 429]);
});

test("a reader that stalls is cut off, and one that waits in silence is not", async () => {
  const { post, model } = await serveFake({ stallSeconds: 0.2 });
  const silent = await post(HANG);
  const stalled = await post('{"prompt":"a","stream":true,"ignore_eos":true,"logprobs":2,"max_tokens":1000000000}');
  await expect.poll(() => model.running, { timeout: 60_000 }).toBe(1);
  await expect(stalled.text()).rejects.toThrow();
  await silent.body.cancel();
  await expect.poll(() => model.running).toBe(0);
});

test("health is 503 while the model loads, and after its device is lost", async () => {
  const [model, loading] = [new FakeModel(), Promise.withResolvers()];
  const { url, close } = await startServer(loading.promise, { port: 0 });
  onTestFinished(close);
  const ask = () => clientOf(url).completions.create({ prompt: "a" });
  expect(await health(url)).toEqual([503, "loading"]);
  await expect(ask()).rejects.toMatchObject({ status: 503, code: "loading" });
  expect((await fetch(`${url}/metrics`)).status).toBe(200);
  loading.resolve(model);
  expect(await health(url)).toEqual([200, "ok"]);
  model.loss.resolve(new DeviceError("it fell off the bus", { kind: "lost" }));
  expect(await health(url)).toEqual([503, "lost"]);
  await expect(ask()).rejects.toThrow(/503 it fell off the bus/);
});

test("a drain turns new requests away, and waits for the old ones", async () => {
  const { post, server } = await serveFake();
  const old = await post(HANG);
  let drained = false;
  server.drain().then(() => {
    drained = true;
  });
  expect([await health(server.url), (await post(HANG)).status, drained]).toEqual([[503, "draining"], 503, false]);
  await old.body.cancel();
  await expect.poll(() => drained).toBe(true);
});

/** `fetch` lets nobody set these headers. */
function ask(url, headers, method = "GET") {
  return new Promise((resolve, reject) => {
    const onReply = async (reply) => resolve({ status: reply.statusCode, ...reply.headers, text: await text(reply) });
    request(`${url}/v1/models`, { method, headers }, onReply).on("error", reject).end();
  });
}

test.each([
  [200, { host: "localhost:1234" }],
  [200, { host: "[::1]:1234", origin: "http://[::1]:1234" }],
  [200, { host: "llm.test", origin: "https://llm.test" }],
  [200, { origin: "https://llm.test" }],
  [403, { host: "other.test" }],
  [403, { host: "127.0.0.1.other.test" }],
  [403, { host: "notlocalhost" }],
  [403, { origin: "http://other.test" }],
  [403, { origin: "http://localhost:3000" }],
  [403, { origin: "null" }],
])("on loopback, it answers %i to %j, with no CORS", async (status, headers) => {
  const { server } = await serveFake({ allowHosts: ["LLM.test:443"] });
  const reply = await ask(server.url, headers);
  expect(reply).toMatchObject({ status, text: expect.stringMatching(status === 200 ? /fake/ : /add it with --/) });
  expect(reply).not.toHaveProperty("access-control-allow-origin");
});

test("a named origin gets CORS, and its preflight needs no key", async () => {
  const { server } = await serveFake({ corsOrigins: ["http://localhost:3000/"], apiKey: "secret" });
  const origin = "http://localhost:3000";
  const preflight = {
    origin,
    "access-control-request-method": "POST",
    "access-control-request-headers": "authorization",
  };
  const allowed = { "access-control-allow-origin": origin };
  expect(await ask(server.url, preflight, "OPTIONS")).toMatchObject({
    status: 204,
    "access-control-allow-headers": "authorization",
    ...allowed,
  });
  expect(await ask(server.url, { origin })).toMatchObject({ status: 401, ...allowed });
  expect(await ask(server.url, { origin, "x-api-key": "secret" })).toMatchObject({ status: 200, ...allowed });
  expect((await ask(server.url, { origin: "http://localhost:3001" })).status).toBe(403);
});

test("the metrics agree with what clients were told", async () => {
  const { url, openai, post } = await serveScripted([["one ", "two ", "three"]], { apiKey: "secret" });
  const messages = [{ role: "user", content: "A question that is long enough to be cached. ".repeat(4) }];
  const usages = [];
  for (const _ of [1, 2]) usages.push((await openai.chat.completions.create({ messages, temperature: 0 })).usage);
  await post("/v1/completions", {});
  const lines = (await (await fetch(`${url}/metrics`)).text()).split("\n");
  const metric = (name) =>
    Number(
      lines
        .find((line) => line.startsWith(name))
        .split(" ")
        .at(-1),
    );
  const [{ prompt_tokens, completion_tokens }, { prompt_tokens_details }] = usages;
  expect(prompt_tokens_details.cached_tokens).toBeGreaterThan(0);
  const expected = {
    'vllm:num_requests_waiting{model_name="scripted"}': 0,
    "vllm:num_requests_running{": 0,
    "vllm:kv_cache_usage_perc{": 0,
    "vllm:prefix_cache_queries_total{": 2 * prompt_tokens,
    "vllm:prefix_cache_hits_total{": prompt_tokens_details.cached_tokens,
    "vllm:time_to_first_token_seconds_count{": 2,
    "vllm:inter_token_latency_seconds_count{": 2 * (completion_tokens - 1),
    "vllm:e2e_request_latency_seconds_count{": 2,
    'luce_responses_total{status="401"': 1,
  };
  expect(Object.fromEntries(Object.keys(expected).map((name) => [name, metric(name)]))).toEqual(expected);
});

test("a router can ask for a request's tokens, and send it on with its own fields", async () => {
  const { post } = await serveScripted([["ok"]]);
  const messages = [{ role: "user", content: "hi" }];
  const added = { no_stop_trim: false, skip_special_tokens: true, separate_reasoning: true, include_reasoning: true };
  const bodies = {
    "/v1/chat/completions": { messages, tools: [{ type: "function", function: { name: "f" } }], ...added },
    "/v1/responses": { input: messages, tools: [{ type: "function", name: "f" }] },
  };
  for (const [route, body] of Object.entries(bodies)) {
    const { token_ids } = await (await post(`${route}/render`, body)).json();
    const { usage } = await (await post(route, { ...body, temperature: 0 })).json();
    expect(token_ids).toHaveLength(usage.prompt_tokens ?? usage.input_tokens);
  }
});

test("bodies past the memory for them get a 429 until others have ended, and small ones still pass", async () => {
  const { post, model } = await serveFake({ bodyMemory: 32 * 2 ** 20 });
  const large = (prompt) => JSON.stringify({ prompt, stream: true, padding: "a".repeat(17 * 2 ** 20) });
  const first = await post(large("hang"));
  for (const body of [large("a"), new Blob([large("a")]).stream()]) {
    const refused = await post(body);
    expect([refused.status, refused.headers.get("retry-after")]).toEqual([429, "1"]);
  }
  expect((await post('{"prompt":"a"}')).status).toBe(200);
  await first.body.cancel();
  await expect.poll(() => model.running).toBe(0);
  expect((await post(large("a"))).status).toBe(200);
});

test("an upload that trickles gets a 408, and gives up its place", async () => {
  const { post, server, model } = await serveFake({ stallSeconds: 0.3, maxQueue: 0 });
  model.info.maxSequences = 1;
  const upload = request(`${server.url}/v1/completions`, { method: "POST" }).on("error", () => {});
  const trickle = setInterval(() => upload.write(" "), 50);
  onTestFinished(() => clearInterval(trickle));
  const [reply] = await once(upload, "response");
  expect([reply.statusCode, await text(reply)]).toEqual([408, expect.stringContaining("within 0.3 s")]);
  expect((await post('{"prompt":"a"}')).status).toBe(200);
});
