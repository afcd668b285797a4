import { expect, test } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import * as zod3 from "zod/v3";
import { AnswerError, ask, collect, extract, loadModel } from "../../src/index.ts";
import { AGENT, writeScriptedModel } from "../support/scripted-model.ts";
import { fakeModel, load, recordWarnings, SMALL } from "./support.ts";

const messages = [{ role: "user", content: "Well?" }];

test("ask gives the whole answer, and collect that of a completion", async () => {
  const warnings = recordWarnings();
  const model = await load(AGENT.scripts);
  const answer = await ask(model, "Add.", { system: "Be exact.", tools: AGENT.tools, logprobs: 1 });
  expect(answer).toMatchObject({ text: "Adding first.", reasoning: "I should add.", finishReason: "toolCalls" });
  expect(answer.toolCalls.map((call) => [call.name, JSON.parse(call.arguments)])).toEqual([AGENT.calls[0]]);
  const sent = [
    { role: "system", content: "Be exact." },
    { role: "user", content: "Add." },
  ];
  expect(answer.usage.promptTokens).toBe((await model.tokenizeChat({ messages: sent, tools: AGENT.tools })).length);
  expect(answer.logprobs).toHaveLength(answer.usage.completionTokens);
  expect(await collect(model.complete({ prompt: "Go", stop: ["add"] }))).toMatchObject({
    text: "I should ",
    stopString: "add",
  });
  await expect(ask(model, "Add.", { n: 2 })).rejects.toMatchObject({ code: "invalid_request", field: "n" });
  await expect(ask(model, { messages })).rejects.toThrow(/a string or a list of messages/);
  expect(warnings).toEqual([]);
});

test("a zod schema holds a model that would say something else, and a cut answer is an error", async () => {
  const model = await load([["No JSON from me."]]);
  const schema = z.object({ answer: z.enum(["yes"]).transform((word) => word.toUpperCase()) });
  const options = { thinking: false, seed: 1 };
  expect(await extract(model, schema, "Well?", options)).toEqual({ answer: "YES" });
  const { text } = await collect(model.chat({ messages, format: { schema }, ...options }));
  expect(JSON.parse(text)).toEqual({ answer: "yes" });
  const error = await extract(model, schema, "Well?", { ...options, maxTokens: 3 }).catch((error) => error);
  expect(error).toBeInstanceOf(AnswerError);
  expect(error).toMatchObject({ code: "answer_cut", answer: { text: expect.stringMatching(/^\{/) } });
});

test("a tool's zod schema gives the prompt of its JSON Schema", async () => {
  const model = await load([["Hi"]]);
  const promptWith = (parameters) => model.tokenizeChat({ messages, tools: [{ name: "f", parameters }] });
  const written = { type: "object", properties: { a: { type: "number" } }, required: ["a"] };
  expect(await promptWith(z.object({ a: z.number() }))).toEqual(await promptWith(written));
  const edited = Object.assign(z.toJSONSchema(z.object({ a: z.number() })), { description: "Edited." });
  expect(await promptWith(edited)).toEqual(await promptWith(structuredClone(edited)));
});

test("a schema that gives no JSON Schema is refused by name", async () => {
  const model = await load([["Hi"]]);
  const cases = [
    [mini.object({}), /is a zod schema that gives no JSON Schema/],
    [zod3.z.object({}), /is a zod schema that gives no JSON Schema/],
    [{ "~standard": { version: 1, vendor: "valibot", validate() {} } }, /is a valibot schema/],
    [z.object({ when: z.date() }), /gives no JSON Schema: Date/],
    [{ city: z.string() }, /has a zod schema at "city"/],
    [{ type: "object", properties: { city: z.string() } }, /has a zod schema at "city"/],
    [{ parse() {} }, /has a function at "parse"/],
  ];
  for (const [schema, message] of cases) {
    await expect(extract(model, schema, "Well?")).rejects.toThrow(message);
    await expect(model.chat({ messages, format: { schema } }).next()).rejects.toThrow(message);
    const refusal = model.chat({ messages, tools: [{ name: "f", parameters: schema }] }).next();
    await expect(refusal).rejects.toMatchObject({ field: "tools", message: expect.stringMatching(message) });
  }
});

test("a user's own model gets plain JSON Schemas, and its answers are validated", async () => {
  const model = fakeModel('{"n":2}', '{"n":3}', "Two.", "null");
  const schema = z.object({ n: z.number().refine(async (n) => n % 2 === 0, "must be even") });
  const written = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
  expect(await extract(model, schema, "Pick.", { system: "Be brief." })).toEqual({ n: 2 });
  expect(model.requests[0].format).toEqual({ schema: written });
  expect(model.requests[0].messages[0].content).toMatch(/^Be brief\..*"required":\["n"\]/s);
  await expect(extract(model, schema, "Pick.")).rejects.toMatchObject({
    code: "answer_invalid",
    message: expect.stringContaining("n: must be even"),
  });
  await expect(extract(model, written, "Pick.")).rejects.toMatchObject({ code: "answer_invalid" });
  // ArkType's schemas are functions.
  const callable = Object.assign(() => {}, { "~standard": z.null()["~standard"] });
  expect(await extract(model, callable, "Pick.")).toBe(null);
  await ask(model, "Call.", { tools: [{ name: "f", parameters: schema }], format: { schema: callable } });
  expect(model.requests.at(-1)).toMatchObject({
    tools: [{ parameters: written }],
    format: { schema: { type: "null" } },
  });
});

test("a misspelt option gets one warning, which suggests the right one", async () => {
  const warnings = recordWarnings();
  const model = await load([["Hi"]], { contextSize: 64, kvtokens: 64, unset: undefined });
  const tools = [{ name: "f", inputSchema: {} }];
  for (const _ of [1, 2]) await collect(model.chat({ messages, max_tokens: 1, temprature: 0, banana: 1, tools }));
  await ask(model, "Hi", { sytem: "Be brief.", abortSignal: AbortSignal.abort() });
  expect(warnings).toEqual([
    "'contextSize' is not an option of loadModel, and is ignored; did you mean 'contextLength'?",
    "'kvtokens' is not an option of loadModel, and is ignored; did you mean 'kvTokens'?",
    "'max_tokens' is not an option of a request, and is ignored; did you mean 'maxTokens'?",
    "'temprature' is not an option of a request, and is ignored; did you mean 'temperature'?",
    "'banana' is not an option of a request, and is ignored",
    "'inputSchema' is not an option of a tool, and is ignored; did you mean 'parameters'?",
    "'sytem' is not an option of ask, and is ignored; did you mean 'system'?",
    "'abortSignal' is not an option of ask, and is ignored; did you mean 'signal'?",
  ]);
});

test("errors have a code, and keep their class", async () => {
  const path = await writeScriptedModel([["Hi"]]);
  const model = await loadModel(path, { ...SMALL, contextLength: 64 });
  const failure = (promise) => promise.catch(({ name, code }) => `${name} ${code}`);
  const loading = (options, source = path) => failure(loadModel(source, { ...SMALL, ...options }));
  expect(await failure(ask(model, "x".repeat(100)))).toBe("RequestError context_length_exceeded");
  expect(await failure(ask(model, "x", { topP: 2 }))).toBe("RequestError invalid_request");
  await model.close();
  expect(await failure(collect(model.complete({ prompt: "x" })))).toBe("ModelError model_closed");
  expect(await loading({}, `${path}.absent`)).toBe("ModelError model_not_found");
  expect(await loading({}, import.meta.filename)).toBe("ModelError model_unusable");
  expect(await loading({ device: "CUDA99" })).toBe("DeviceError device_error");
  expect(await loading({ threads: 0 })).toBe("GraphError invalid_argument");
  for (const options of [{ kvTokens: -1 }, { split: [9] }, { planner: { banana: 1 } }])
    expect(await loading(options)).toBe("RangeError invalid_argument");
});
