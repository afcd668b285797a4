// The front of a model, over an engine that says what it is told to.
import { beforeAll, expect, test } from "vitest";
import { RequestError } from "../src/errors.ts";
import { TextModel } from "../src/frontend/model.ts";
import { Tokenizer } from "../src/frontend/text/tokenizer.ts";
import { openModel } from "../src/models/open.ts";
import { expectModelError, gather } from "./support/models.ts";
import { TINY_TOKENS, writeTinyModel } from "./support/tiny-models.ts";

const END = TINY_TOKENS.indexOf("<|im_end|>");
const user = (content) => [{ role: "user", content }];
let opened = null;

beforeAll(async () => {
  opened = await openModel(writeTinyModel("hybrid"));
});

function scripted(script = [END], changes = {}) {
  const engine = {
    info: { device: "CPU", contextLength: 64, kvTokens: 64, maxSequences: 1 },
    requests: [],
    running: 0,
    closes: 0,
    async *generate(request) {
      engine.requests.push(request);
      engine.running++;
      try {
        for (const [i, token] of script.entries()) {
          const finish = request.stopTokens.has(token) ? "stop" : i + 1 === request.maxTokens ? "length" : undefined;
          yield {
            token,
            logprob: -1,
            top: [{ token: 0xe4, logprob: -2 }].slice(0, request.topLogprobs),
            cachedTokens: 2,
            finish,
          };
          if (finish) return;
        }
      } finally {
        engine.running--;
      }
    },
    close: async () => void engine.closes++,
  };
  const source = { ...opened, ...changes };
  return { engine, model: new TextModel(source, new Tokenizer(source.vocabulary), engine) };
}

test("a chat gives a start, one event a token, and a finish", async () => {
  const { model, engine } = scripted([...Buffer.from("aé"), 287, END]);
  const { all } = await gather(model.chat({ messages: user("hi") }));
  const { prompt } = engine.requests[0];
  expect(model.detokenize(prompt)).toBe("<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n");
  expect(all).toEqual([
    { type: "start", promptTokens: prompt.length },
    { type: "text", text: "a", token: 0x61 },
    { type: "text", text: "", token: 0xc3 },
    { type: "text", text: "é", token: 0xa9 },
    { type: "text", text: "", token: 287 },
    { type: "text", text: "", token: END },
    {
      type: "finish",
      reason: "stop",
      usage: { promptTokens: prompt.length, cachedTokens: 2, completionTokens: 5, reasoningTokens: 0 },
    },
  ]);
});

test("a stop string ends the request, and the start of one is given back at the limit", async () => {
  const { model, engine } = scripted([...Buffer.from("one, two, three")]);
  const request = { prompt: "x", stop: [", th"] };
  expect(await gather(model.complete(request))).toMatchObject({ text: "one, two", reason: "stop", stopString: ", th" });
  expect(engine.running).toBe(0);
  expect(await gather(model.complete({ ...request, maxTokens: 6 }))).toMatchObject({
    text: "one, t",
    reason: "length",
  });
});

test("ignoreEos goes past end tokens, which have no text", async () => {
  const { model } = scripted([0x61, END, 0x62]);
  const answer = await gather(model.complete({ prompt: [1], ignoreEos: true, maxTokens: 3 }));
  expect(answer).toMatchObject({ text: "ab", reason: "length" });
});

test("log-probabilities come with exact bytes", async () => {
  const { model } = scripted();
  const first = async (logprobs) => (await gather(model.complete({ prompt: "x", logprobs }))).pieces[0].logprobs;
  expect(await first(0)).toMatchObject({ token: END, text: "<|im_end|>", logprob: -1, top: [] });
  expect((await first(1)).top).toEqual([{ token: 0xe4, text: "\ufffd", bytes: Uint8Array.of(0xe4), logprob: -2 }]);
});

test("sampling is the request's, else the file's, else the family's, with a fresh seed", async () => {
  const { model, engine } = scripted([END], { sampling: { temperature: 0.5, topK: 7 } });
  await gather(model.complete({ prompt: "x", temperature: 0, seed: -3 }));
  await gather(model.complete({ prompt: "x", temperature: null, seed: null, stop: null, maxTokens: null }));
  await gather(model.complete({ prompt: "x" }));
  const [given, nulls, absent] = engine.requests.map(({ sampling }) => sampling);
  expect(given).toEqual({ temperature: 0, topK: 7, topP: 0.95, minP: 0, seed: -3 });
  expect(nulls).toEqual({ ...absent, temperature: 0.5, seed: expect.any(Number) });
  expect(nulls.seed).not.toBe(absent.seed);
});

test("with thinking off, sampling is what Qwen advises for that, and greedy gets no penalty", async () => {
  const { model, engine } = scripted([END], { chatTemplate: "{{ enable_thinking }}.", sampling: { temperature: 0.5 } });
  for (const options of [{}, { thinking: false }, { thinking: "none", temperature: 0 }])
    await gather(model.chat({ messages: user("a"), ...options }));
  const used = engine.requests.map(({ sampling, penalties }) => [
    sampling.temperature,
    sampling.topP,
    penalties.presence,
  ]);
  expect(used).toEqual([
    [0.5, 0.95, 0],
    [0.7, 0.8, 1.5],
    [0, 0.8, 0],
  ]);
});

test("a stop string does not end reasoning", async () => {
  const script = [...Buffer.from("a.b"), TINY_TOKENS.indexOf("</think>"), ...Buffer.from("c.d")];
  const { model } = scripted(script, { chatTemplate: "<think>" });
  const { all, text, usage } = await gather(model.chat({ messages: user("a"), stop: ["."] }));
  expect([all.flatMap((event) => (event.type === "reasoning" ? event.text : [])), text, usage.reasoningTokens]).toEqual(
    [["a", ".", "b"], "c", 3],
  );
});

test("maxTokens is cut to what the context leaves", async () => {
  const { model, engine } = scripted();
  await gather(model.complete({ prompt: "x".repeat(63), maxTokens: 500 }));
  await gather(model.complete({ prompt: "x".repeat(4) }));
  expect(engine.requests.map(({ maxTokens }) => maxTokens)).toEqual([1, 60]);
});

test("a model that wants a first token gets it once, in text prompts only", async () => {
  const { model, engine } = scripted([END], { vocabulary: { ...opened.vocabulary, addBos: true, bos: END } });
  for (const prompt of ["a", "<|im_end|>a", [0x61]]) await gather(model.complete({ prompt }));
  expect(engine.requests.map(({ prompt }) => prompt)).toEqual([[END, 0x61], [END, 0x61], [0x61]]);
});

test.each([
  ["prompt", "", /empty/],
  ["prompt", [], /empty/],
  ["prompt", 7, /a string or a list of token ids, not 7/],
  ["prompt", [1, 288], /prompt\[1\] must be a token id from 0 to 287, not 288/],
  ["prompt", ["a"], /not 'a'/],
  ["prompt", "x".repeat(64), /prompt is 64 tokens and the context is 64/],
  ["prompt", "x".repeat(1e4), /prompt is at least 770 tokens/],
  ["messages", [], /1 to 20000 messages/],
  ["messages", [{ role: "robot", content: "" }], /messages\[0\].role must be .*not 'robot'/],
  ["messages", user(null), /content must be a string, not null/],
  ["messages", user("x".repeat(64)), /leaves no room/],
  ["maxTokens", 0, /maxTokens must be a whole number from 1, not 0/],
  ["temperature", Number.NaN, /not NaN/],
  ["temperature", Number.POSITIVE_INFINITY, /not Infinity/],
  ["topK", 1.5, /whole number/],
  ["topP", 0, /above 0/],
  ["minP", 2, /from 0 to 1/],
  ["seed", 2 ** 60, /safe integer/],
  ["stop", "a", /a list/],
  ["stop", [""], /stop\[0\] must be a string of 1 to 1024/],
  ["stop", new Array(65).fill("a"), /at most 64/],
  ["logprobs", 21, /0 to 20/],
  ["presencePenalty", 3, /-2 to 2/],
  ["repetitionPenalty", 0, /from 0.01/],
  ["logitBias", { 288: 1 }, /token ids from 0 to 287, not '288'/],
  ["logitBias", { 1: 101 }, /-100 to 100/],
  ["n", 129, /1 to 128/],
  ["format", "yaml", /"json" or an object/],
  ["tools", [{ name: "a>b" }], /letters, digits/],
  ["tools", [{ name: "a" }, { name: "a" }], /distinct names/],
  ["toolChoice", { name: "a" }, /no tool named "a"/],
  ["toolChoice", "required", /there are no tools/],
  ["thinking", "hard", /one of none/],
  ["signal", {}, /AbortSignal/],
])("a bad %s is refused before the first event (case %#)", async (field, value, message) => {
  const { model } = scripted();
  const events =
    field === "prompt" ? model.complete({ prompt: value }) : model.chat({ messages: user("x"), [field]: value });
  const error = await events.next().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(RequestError);
  expect(error).toMatchObject({ field, message: expect.stringMatching(message) });
});

test("a model with no template, or a broken one, still completes text", async () => {
  for (const chatTemplate of [undefined, "{% if"]) {
    const { model } = scripted([END], { chatTemplate });
    await expect(model.chat({ messages: user("a") }).next()).rejects.toThrow(/chat template/);
    expect((await gather(model.complete({ prompt: "a" }))).reason).toBe("stop");
  }
});

test("leaving the loop cancels, an aborted request never starts, and a closed model takes none", async () => {
  const { model, engine } = scripted([1, 2, 3]);
  for await (const event of model.complete({ prompt: "x" })) if (event.type === "text") break;
  expect(engine.running).toBe(0);
  await expect(model.complete({ prompt: "x", signal: AbortSignal.abort(new Error("gone")) }).next()).rejects.toThrow(
    "gone",
  );
  await Promise.all([model.close(), model[Symbol.asyncDispose]()]);
  await expectModelError(model.complete({ prompt: "x" }).next(), /closed/);
  expect(engine).toMatchObject({ closes: 1, requests: { length: 1 } });
});
