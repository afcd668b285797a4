import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { JsonLimits } from "../src/http/json-limits.ts";
import { AGENT, serveScripted } from "./scripted.ts";

const user = { role: "user", content: "hi" };
const nested = (depth) => Array.from({ length: depth }).reduce((items) => ({ items }), {});
const tool = (name, parameters) => ({ type: "function", function: { name, parameters } });
const tools = (count) => Array.from({ length: count }, (_, at) => tool(`t${at}`));
const keyed = (count) => Object.fromEntries(Array.from({ length: count }, (_, at) => [at, 0]));
const format = (schema) => ({ type: "json_schema", json_schema: { schema } });

test("what passes a limit is refused by name, and what meets it is taken", async () => {
  const { post } = await serveScripted([["ok"]]);
  const cases = [
    [413, /nested over 128 deep/, { metadata: nested(127) }],
    [200, /tokens/, { metadata: nested(126) }],
    [413, /over 2097152 values/, { metadata: new Array(2 ** 21 + 1).fill(0) }],
    [413, /over 250000 lists and objects/, { metadata: new Array(250_000).fill([]) }],
    [413, /over 20000 keys/, { logit_bias: keyed(20_001) }],
    [400, /1 to 20000 messages/, { messages: new Array(20_001).fill(user) }],
    [400, /at most 1024 tools/, { tools: tools(1025) }],
    [200, /tokens/, { tools: tools(1024) }],
    [400, /tools\[0\].parameters .* at most 64 deep/, { tools: [tool("a", nested(64))] }],
    [200, /tokens/, { tools: [tool("a", nested(63))] }],
    [400, /at most 50000 values/, { response_format: format({ enum: new Array(50_000).fill(0) }) }],
    [400, /at most 64 strings/, { stop: new Array(65).fill("a") }],
    [400, /1 to 1024 characters/, { stop: "a".repeat(1025) }],
    [400, /messages\[0\].content\[0\]/, { messages: [{ role: "user", content: new Array(1e6).fill(0) }] }],
    [200, /tokens/, { messages: [{ role: "user", content: '"[{:,\\'.repeat(30_000) }] }],
  ];
  for (const [status, message, fields] of cases) {
    const reply = await post("/tokenize", { messages: [user], ...fields });
    expect([reply.status, (await reply.text()).slice(0, 300)]).toEqual([status, expect.stringMatching(message)]);
  }
});

test("depth is counted rightly whatever strings hold, and wherever the bytes are cut", () => {
  const depthOf = (value) => (Object(value) === value ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0);
  const value = fc.jsonValue({ maxDepth: 5, stringUnit: fc.constantFrom(...'"\\[]{}é') });
  const property = fc.property(value, fc.integer({ min: 122, max: 128 }), fc.nat(), (inner, around, cut) => {
    const bytes = Buffer.from("[".repeat(around) + JSON.stringify(inner) + "]".repeat(around));
    const limits = new JsonLimits();
    const at = around + (cut % (bytes.length - around));
    const check = expect(() => [bytes.subarray(0, at), bytes.subarray(at)].map((part) => limits.check(part)));
    (around + depthOf(inner) > 128 ? check : check.not).toThrow();
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

const { name, parameters } = AGENT.tools[0];
const sampling = { temperature: 0, top_p: 1, top_k: 5, stream: false };
const text = (type) => [{ type, text: "hi" }];
const SAMPLES = {
  "/v1/completions": {
    ...sampling,
    prompt: [[1, 2], "a"],
    max_tokens: 2,
    n: 2,
    stop: ["x"],
    logprobs: 1,
    logit_bias: { 5: 1 },
    seed: 1,
  },
  "/v1/chat/completions": {
    ...sampling,
    messages: [
      { role: "system", content: text("text") },
      user,
      { role: "assistant", reasoning: "so", tool_calls: [{ id: "1", function: { name, arguments: '{"a":1}' } }] },
      { role: "tool", tool_call_id: "1", content: "2" },
    ],
    tools: [tool(name, parameters)],
    tool_choice: "auto",
    chat_template_kwargs: { enable_thinking: false, other: 1 },
    max_tokens: 2,
  },
  "/v1/responses": {
    ...sampling,
    input: [
      { role: "user", content: text("input_text") },
      { type: "reasoning", summary: text("summary_text") },
      { type: "custom_tool_call", call_id: "1", name: "patch", input: "x" },
      { type: "custom_tool_call_output", call_id: "1", output: "2" },
    ],
    tools: [
      { type: "namespace", name: "n", tools: [{ type: "function", name, parameters }] },
      { type: "custom", name: "patch" },
    ],
    reasoning: { effort: "none" },
    max_output_tokens: 2,
  },
  "/v1/messages": {
    ...sampling,
    system: text("text"),
    messages: [
      user,
      { role: "assistant", content: [{ type: "tool_use", id: "1", name, input: { a: 1 } }] },
      { role: "user", content: [{ type: "tool_result", tool_use_id: "1", content: text("text") }] },
    ],
    tools: [{ name, input_schema: parameters }],
    thinking: { type: "enabled", budget_tokens: 1 },
    max_tokens: 2,
  },
  "/tokenize": { prompt: "a" },
  "/detokenize": { tokens: [1, 2] },
};

const pathsIn = (value) =>
  Object(value) === value
    ? Object.entries(value).flatMap(([key, inner]) => [[key], ...pathsIn(inner).map((path) => [key, ...path])])
    : [];

test.each(Object.entries(SAMPLES))("any change to a request for %s gets an answer or a 400", async (route, sample) => {
  const { post, model } = await serveScripted([["ok"]]);
  const log = vi.spyOn(console, "error");
  expect((await post(route, sample)).status).toBe(200);
  const odd = fc.constantFrom(
    undefined,
    null,
    true,
    -1,
    0.5,
    2 ** 53,
    1e300,
    "",
    "\ud800",
    "\0",
    "__proto__",
    "<|im_end|>",
    [],
    [[]],
    {},
    { toString: 1 },
  );
  const change = fc.tuple(fc.constantFrom(...pathsIn(sample)), fc.oneof(odd, fc.jsonValue({ maxDepth: 2 })));
  const property = fc.asyncProperty(change, async ([path, value]) => {
    const body = structuredClone(sample);
    path.slice(0, -1).reduce((at, key) => at[key], body)[path.at(-1)] = value;
    const reply = await post(route, body);
    expect([200, 400], await reply.text()).toContain(reply.status);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 * Number(process.env.LUCE_FUZZ_SCALE ?? 1) });
  expect(log).not.toHaveBeenCalled();
  await model.audit();
});
