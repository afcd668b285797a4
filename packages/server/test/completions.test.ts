import { expect, test } from "vitest";
import { serveFake } from "./fake-model.ts";
import { serveScripted } from "./scripted.ts";

const usage = {
  prompt_tokens: 3,
  completion_tokens: 4,
  total_tokens: 7,
  prompt_tokens_details: { cached_tokens: 1 },
  completion_tokens_details: { reasoning_tokens: 0 },
};

test("a completion", async () => {
  const { client, model } = await serveFake();
  expect(await client.completions.create({ model: "any", prompt: "abc" })).toEqual({
    id: expect.stringMatching(/^cmpl-/),
    object: "text_completion",
    created: expect.closeTo(Date.now() / 1000, -2),
    model: "fake",
    choices: [{ index: 0, text: "Hié\n!", logprobs: null, finish_reason: "stop" }],
    usage,
  });
  expect(model.requests).toEqual([{ prompt: "abc", maxTokens: 16, stop: [] }]);
});

test("every option reaches the model", async () => {
  const { client, model } = await serveFake();
  const sampling = { temperature: 0, top_p: 0.5, top_k: 3, min_p: 0.25, seed: -4 };
  const rest = { prompt: [5, 6], max_tokens: 6, stop: "x", ignore_eos: true, return_token_ids: true };
  const { choices } = await client.completions.create({ ...sampling, ...rest });
  expect(model.requests).toEqual([
    {
      temperature: 0,
      topP: 0.5,
      topK: 3,
      minP: 0.25,
      seed: -4,
      prompt: [5, 6],
      maxTokens: 6,
      stop: ["x"],
      ignoreEos: true,
    },
  ]);
  expect(choices).toMatchObject([{ finish_reason: "length", token_ids: [10, 11, 12, 13, 10, 11] }]);
});

test("nulls and values that mean off are the same as nothing", async () => {
  const { client, model } = await serveFake();
  const nulls = { max_tokens: null, stop: null, logprobs: null, suffix: null, stream_options: null, other: null };
  const off = { best_of: 1, echo: false, response_format: { type: "text" }, user: "u", top_k: -1 };
  await client.completions.create({ prompt: "abc", ...nulls, ...off });
  expect(model.requests).toEqual([{ prompt: "abc", maxTokens: 16, stop: [], topK: 0 }]);
});

test("a stream has a chunk for each token, then the reason, then usage", async () => {
  const { client } = await serveFake();
  const request = { prompt: "abc", stream: true, stream_options: { include_usage: true }, return_token_ids: true };
  const chunks = await Array.fromAsync(await client.completions.create(request));
  expect(
    chunks.map((chunk) => [...chunk.choices.flatMap((c) => [c.text, c.token_ids, c.finish_reason]), chunk.usage]),
  ).toEqual([
    ["Hi", [10], null, null],
    ["", [11], null, null],
    ["é", [12], null, null],
    ["\n!", [13], null, null],
    ["", [], "stop", null],
    [usage],
  ]);
  expect(new Set(chunks.map(({ id }) => id)).size).toBe(1);
});

test("a stream ends with [DONE], and has usage only if asked", async () => {
  const { post } = await serveFake();
  const response = await post(JSON.stringify({ prompt: "abc", stream: true }));
  expect(response.headers.get("content-type")).toMatch(/^text\/event-stream/);
  const text = await response.text();
  expect(text).toMatch(/^(data: \{.*\}\n\n){5}data: \[DONE\]\n\n$/);
  expect(text).not.toContain("usage");
});

test("a list of prompts runs at once, and choices keep their places", async () => {
  const { client, model } = await serveFake();
  const prompt = ["say a long one", "say no", [1, 2]];
  const texts = ["a long one", "no", "Hié\n!"];
  const whole = await client.completions.create({ prompt });
  expect(whole.choices.map(({ index, text }) => [index, text])).toEqual([...texts.entries()]);
  expect(whole.usage).toMatchObject({ prompt_tokens: 22, completion_tokens: 16 });
  expect(model.mostRunning).toBe(3);

  const parts = (await Array.fromAsync(await client.completions.create({ prompt, stream: true }))).flatMap(
    (c) => c.choices,
  );
  expect(parts.slice(0, 3).map(({ index }) => index)).toEqual([0, 1, 2]);
  expect(texts.map((_, i) => parts.flatMap((part) => (part.index === i ? part.text : [])).join(""))).toEqual(texts);
});

test("log-probabilities have the legacy shape, streamed or not", async () => {
  const { client } = await serveFake();
  const tokens = ["Hi", "bytes:\\xc3", "bytes:\\xa9", "\n!"];
  const expected = {
    tokens,
    token_logprobs: [-1, -2, -3, -4],
    top_logprobs: tokens.map((token, i) => ({ ["__proto__"]: -0.1, b: -9999, [token]: -1 - i })),
    text_offset: [0, 2, 2, 3],
  };
  const request = { prompt: "abc", logprobs: 2 };
  expect((await client.completions.create(request)).choices[0].logprobs).toEqual(expected);
  const chunks = await Array.fromAsync(await client.completions.create({ ...request, stream: true }));
  for (const key of Object.keys(expected)) {
    expect(chunks.flatMap(({ choices }) => choices[0].logprobs[key])).toEqual(expected[key]);
  }
});

test("logprobs of zero reports the chosen token alone", async () => {
  const { client } = await serveFake();
  const { choices } = await client.completions.create({ prompt: "abc", logprobs: 0, max_tokens: 1 });
  expect(choices[0].logprobs.top_logprobs).toEqual([{ Hi: -1 }]);
});

test("echo gives the prompt, whose tokens have the log-probabilities that they had when written", async () => {
  const { openai } = await serveScripted([["one ", "two ", "three"]]);
  const ask = async (fields) => (await openai.completions.create({ logprobs: 1, temperature: 0, ...fields })).choices;
  const [written] = await ask({ prompt: "a", max_tokens: 2, return_token_ids: true });
  const prompt = [[97, ...written.token_ids], "bé"];
  const [scored, unlikely] = await ask({ prompt, echo: true, max_tokens: 0 });
  expect(scored).toMatchObject({ text: "aone two ", finish_reason: "length" });
  expect(scored.logprobs).toEqual({
    tokens: ["a", "one ", "two "],
    token_logprobs: [null, ...written.logprobs.token_logprobs.map((value) => expect.closeTo(value, 3))],
    top_logprobs: [null, { "one ": expect.any(Number) }, { "two ": expect.any(Number) }],
    text_offset: [0, 1, 5],
  });
  expect(unlikely.logprobs.token_logprobs[1]).toBeLessThan(-10);
  expect(Object.keys(unlikely.logprobs.top_logprobs[1])).toEqual(["one ", "bytes:\\xc3"]);

  const request = { prompt, echo: true, max_tokens: 1, n: 2 };
  const whole = await ask(request);
  expect(whole.map(({ text }) => text)).toEqual(["aone two three", "aone two three", "béone ", "béone "]);
  const stream = await openai.completions.create({ ...request, logprobs: 1, temperature: 0, stream: true });
  const chunks = (await Array.fromAsync(stream)).flatMap(({ choices }) => choices).filter(({ index }) => index === 3);
  expect(chunks.map(({ text }) => text).join("")).toBe("béone ");
  expect(chunks.flatMap(({ logprobs }) => logprobs.text_offset)).toEqual([0, 1, 1, 2]);
  expect(await ask({ prompt: "a", echo: true, logprobs: null })).toMatchObject([
    { text: "aone two three", logprobs: null },
  ]);
  const huge = ask({ prompt: "a".repeat(1000), echo: true, logprobs: 20, n: 100 });
  await expect(huge).rejects.toMatchObject({ status: 400, param: "echo" });
});

test.each([
  ["prompt", undefined, /expected text/],
  ["prompt", [1.5], /expected text/],
  ["prompt", Array(257).fill("a"), /at most 256/],
  ["max_tokens", -2, />=-1/],
  ["temperature", "hot", /expected number/],
  ["top_p", 1.5, /<=1/],
  ["logprobs", 21, /<=20/],
  ["stop", [1], /list of texts/],
  ["n", 0, />=1/],
  ["best_of", 2, /not supported; leave it out or send 1/],
  ["echo", "yes", /expected boolean/],
  ["suffix", "end", /not supported/],
  ["logit_bias", [5], /or a list of pairs/],
  ["mirostat", 2, /not supported; leave it out or send 0/],
  ["min_tokens", 5, /only with ignore_eos/],
])("a bad %s is refused before the stream starts (%#)", async (param, value, message) => {
  const { client, model } = await serveFake();
  await expect(client.completions.create({ prompt: "abc", stream: true, [param]: value })).rejects.toMatchObject({
    status: 400,
    error: { type: "invalid_request_error", param, message: expect.stringMatching(message) },
  });
  expect(model.requests).toEqual([]);
});
