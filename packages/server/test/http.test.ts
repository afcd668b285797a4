import Anthropic from "@anthropic-ai/sdk";
import { afterEach, expect, test, vi } from "vitest";
import { eventStream } from "../src/http/event-stream.ts";
import { startServer } from "../src/index.ts";
import { clientOf, FakeModel, serveFake } from "./fake-model.ts";

afterEach(() => vi.restoreAllMocks());

const muteLog = () => vi.spyOn(console, "error").mockImplementation(() => {});
const untilRunning = (model, count) => expect.poll(() => model.running, { timeout: 10_000 }).toBe(count);
/** A body of unknown length, which is sent in chunks. */
const chunked = (text) => new Blob([text]).stream();

test("it listens on loopback, and lists the model", async () => {
  const { client, server } = await serveFake();
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  expect((await client.models.list()).data).toMatchObject([{ id: "fake", object: "model", max_model_len: 99 }]);
});

test("an unknown route names the known ones", async () => {
  const { client } = await serveFake();
  await expect(client.embeddings.create({ input: "a" })).rejects.toThrow(/404.*POST \/v1\/chat\/completions/);
});

test("a key guards everything but /health", async () => {
  const { client, server, post, model } = await serveFake({ apiKey: "secret" });
  expect(await (await fetch(`${server.url}/health`)).json()).toEqual({ status: "ok" });
  expect((await post('{"prompt":"a"}')).status).toBe(401);
  for (const key of ["secre", "secret2", "SECRET"]) {
    await expect(clientOf(server.url, key).models.list()).rejects.toMatchObject({
      status: 401,
      code: "invalid_api_key",
    });
  }
  expect(model.requests).toEqual([]);
  expect((await client.models.list()).data).toHaveLength(1);
});

test.each(["apiKey", "host"])("an empty %s is refused", async (option) => {
  await expect(startServer(new FakeModel(), { port: 0, [option]: "" })).rejects.toThrow(/is empty/);
});

test("a body may have a BOM and CRLF, and come in chunks", async () => {
  const { post, model } = await serveFake();
  const body = '\uFEFF{\r\n"prompt": "é"}\r\n';
  for (const sent of [body, chunked(body)]) expect((await post(sent)).status).toBe(200);
  expect(model.requests.map(({ prompt }) => prompt)).toEqual(["é", "é"]);
});

test.each([undefined, "{", "[]", "null"])("a body of %s is refused", async (body) => {
  const { post } = await serveFake();
  const response = await post(body);
  expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringMatching(/^the body/)]);
});

test.each([String, chunked])("a body over the limit is refused, and the server goes on (%#)", async (send) => {
  const { post } = await serveFake();
  const response = await post(send(JSON.stringify({ prompt: "a".repeat(32 * 2 ** 20) })));
  expect([response.status, (await response.json()).error.message]).toEqual([413, expect.stringContaining("32 MiB")]);
  expect((await post('{"prompt":"a"}')).status).toBe(200);
});

test.each([false, true])("the model's refusal is a 400, and cancels the other prompts (stream: %s)", async (stream) => {
  const { client, model } = await serveFake();
  const request = client.completions.create({ prompt: ["queued", "bad", "queued"], stream });
  await expect(request).rejects.toMatchObject({ status: 400, param: "max_tokens" });
  await expect.poll(() => [model.mostRunning > 0, model.running]).toEqual([true, 0]);
});

test("a failure of the engine is a 500, or the stream's last event, and is logged", async () => {
  const log = muteLog();
  const { client, model } = await serveFake();
  const prompt = ["crash", "hang"];
  await expect(client.completions.create({ prompt })).rejects.toMatchObject({ status: 500, type: "server_error" });
  const stream = await client.completions.create({ prompt, stream: true });
  await expect(Array.fromAsync(stream)).rejects.toThrow("the device was lost");
  await untilRunning(model, 0);
  expect(log).toHaveBeenCalledTimes(2);
});

test.each([
  { prompt: "queued", stream: false },
  { prompt: "queued", stream: true },
  { prompt: ["hang", "hang"], stream: true },
  { prompt: "unread", stream: true, ignore_eos: true, max_tokens: 1e9 },
])("a disconnect cancels %j, quietly", async (request) => {
  const log = muteLog();
  const { post, model } = await serveFake();
  for (const send of [String, chunked]) {
    const controller = new AbortController();
    const response = post(send(JSON.stringify(request)), { signal: controller.signal });
    await untilRunning(model, [request.prompt].flat().length);
    controller.abort();
    await expect(response.then((r) => r.text())).rejects.toThrow();
    await untilRunning(model, 0);
  }
  expect(log).not.toHaveBeenCalled();
});

test("a token is sent without waiting for the next, and closing the server cancels the rest", async () => {
  const { client, model, server } = await serveFake();
  const chunks = (await client.completions.create({ prompt: "hang", stream: true }))[Symbol.asyncIterator]();
  expect((await chunks.next()).value.choices[0].text).toBe("Hi");
  await server.close();
  await expect(chunks.next()).rejects.toThrow();
  await untilRunning(model, 0);
});

test("a silent stream gets comments, until it is cancelled", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const silent = { next: () => new Promise(() => {}) };
  const reader = eventStream({ chunks: silent, named: false }, new AbortController().signal).body.getReader();
  const first = reader.read();
  await vi.advanceTimersByTimeAsync(10_000);
  expect(String((await first).value)).toMatch(/^:.*\n\n$/);
  await reader.cancel();
  expect(vi.getTimerCount()).toBe(0);
  vi.useRealTimers();
});

test("32 streams at once each get all their own tokens", async () => {
  const { client } = await serveFake();
  const texts = Array.from({ length: 32 }, (_, i) => `${i},`.repeat(30));
  const answers = texts.map(async (text) => {
    const stream = await client.completions.create({ prompt: `say ${text}`, max_tokens: 99, stream: true });
    return (await Array.fromAsync(stream, ({ choices }) => choices[0].text)).join("");
  });
  expect(await Promise.all(answers)).toEqual(texts);
});

test("a model can be looked up by a name with slashes, in each vendor's form", async () => {
  const { client, model, server } = await serveFake();
  const id = "owner/repo:Q4_K_M";
  model.info.name = id;
  expect(await client.models.retrieve(id)).toMatchObject({ id, context_length: 99 });
  expect((await (await fetch(`${server.url}/v1/models/${id}`)).json()).id).toBe(id);
  await expect(client.models.retrieve("other")).rejects.toMatchObject({ status: 404, code: "model_not_found" });
  const anthropic = new Anthropic({ baseURL: server.url, apiKey: "none", authToken: null });
  expect(await Array.fromAsync(anthropic.models.list())).toMatchObject([{ id, type: "model", max_input_tokens: 99 }]);
});

test.each(["latin1", "utf16le"])("a body in %s is refused", async (encoding) => {
  const { post, model } = await serveFake();
  const response = await post(Buffer.from('{"prompt":"é"}', encoding));
  expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringContaining("not UTF-8")]);
  expect(model.requests).toEqual([]);
});

test("an empty list of keys is refused", async () => {
  await expect(serveFake({ apiKeys: [] })).rejects.toThrow(/is empty/);
});
