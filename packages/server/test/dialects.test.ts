// What clients of other servers send, in every API.
import { describe, expect, test, vi } from "vitest";
import { serveFake } from "./fake-model.ts";
import { serveScripted } from "./scripted.ts";

const user = { role: "user", content: "abc" };
const CHAT = "/v1/chat/completions";
const CHATS = {
  [CHAT]: { messages: [user] },
  "/v1/responses": { input: [user] },
  "/v1/messages": { messages: [user] },
};
const BODIES = { ...CHATS, "/v1/completions": { prompt: "abc" } };

/** The request that the model gets. */
async function requestFor(route, fields, options) {
  const { send, model } = await serveFake(options);
  const { status, body } = await send(route, { ...BODIES[route], ...fields });
  expect(status, JSON.stringify(body)).toBe(200);
  return model.requests[0];
}

describe.each(Object.keys(BODIES))("%s", (route) => {
  test("takes llama-server's and vLLM's names and special values", async () => {
    const off = { mirostat: 0, mirostat_tau: 5, typical_p: 1, dry_multiplier: 0, use_beam_search: false, grammar: "" };
    for (const [fields, request] of [
      [
        { max_tokens: -1, seed: -1, top_k: -1, ...off },
        { maxTokens: undefined, seed: undefined, topK: 0 },
      ],
      [
        { n_predict: 2, repeat_penalty: 1.1, temperature: -1 },
        { maxTokens: 2, repetitionPenalty: 1.1, temperature: 0 },
      ],
      [
        { top_p: 0, top_k: 40 },
        { topK: 1, topP: 1 },
      ],
      [
        { repeat_penalty: 1.1, presence_penalty: 1, repeat_last_n: 0 },
        { repetitionPenalty: 1, presencePenalty: 0 },
      ],
      [
        {
          logit_bias: [
            [5, false],
            [6, 200],
          ],
        },
        { logitBias: { 5: -100, 6: 100 } },
      ],
      [
        { min_tokens: 6, max_tokens: 6 },
        { maxTokens: 6, ignoreEos: true },
      ],
      [{ seed: 2 ** 63 }, { seed: 1024 }],
    ]) {
      expect(await requestFor(route, fields)).toMatchObject(request);
    }
  });

  test("passes over a field with no bearing, and logs its name once", async () => {
    const { send, model, notices } = await serveFake();
    for (const more of [{}, { novel: "secret", user: "u", model: "any" }, { novel: 2 }])
      await send(route, { ...BODIES[route], ...more });
    expect(model.requests).toEqual(Array(3).fill(model.requests[0]));
    expect(notices).toEqual(["novel", "user"].map((name) => expect.stringContaining(`the field "${name}"`)));
    expect(notices.join()).not.toContain("secret");
  });

  test("refuses a field that would change the answer", async () => {
    const { send } = await serveFake();
    for (const fields of [{ xtc_probability: 0.5 }, { bad_words: ["a"] }, { truncate_prompt_tokens: 5 }]) {
      const { status, body } = await send(route, { ...BODIES[route], ...fields });
      expect([status, body.error.message]).toEqual([400, expect.stringContaining(Object.keys(fields)[0])]);
    }
  });

  test("with no tokens to write, reads the prompt and answers nothing", async () => {
    const { send, model } = await serveFake();
    const { body } = await send(route, { ...BODIES[route], max_tokens: 0 });
    expect(model.requests).toHaveLength(1);
    expect(body.usage.output_tokens ?? body.usage.completion_tokens).toBe(0);
    expect(JSON.stringify(body)).not.toContain('"Hi"');
    expect(body.stop_reason ?? body.status ?? body.choices[0].finish_reason).toMatch(/max_tokens|incomplete|length/);
  });
});

test("there is an end to the lines about fields", async () => {
  const { send, notices } = await serveFake();
  for (let round = 0; round < 6; round++) {
    const names = Array.from({ length: 100 }, (_, at) => [`${round} ${at}\n${"x".repeat(500)}`, 1]);
    await send(CHAT, { messages: [user], ...Object.fromEntries(names) });
  }
  expect(notices).toHaveLength(256);
  expect(notices.filter((line) => line.length > 200 || line.includes("\n"))).toEqual([]);
});

test("a stop token ends each answer, and a stop string can be kept", async () => {
  const { client, model } = await serveFake();
  const cut = await client.completions.create({ prompt: "abc", stop_token_ids: [12] });
  expect(cut).toMatchObject({ choices: [{ text: "Hié", finish_reason: "stop" }], usage: { completion_tokens: 3 } });
  expect(model.running).toBe(0);

  const { openai } = await serveScripted([["one ", "two ", "three"]]);
  const ask = async (fields) => (await openai.completions.create({ prompt: "a", ...fields })).choices;
  const [{ token_ids }] = await ask({ return_token_ids: true });
  expect(await ask({ n: 2, stop_token_ids: [token_ids[1]] })).toMatchObject([
    { text: "one two " },
    { text: "one two " },
  ]);
  expect(await ask({ stop: "wo", include_stop_str_in_output: true })).toMatchObject([{ text: "one two" }]);
});

test.each([
  [CHAT, { reasoning_effort: "High" }, { thinking: "high" }],
  [CHAT, { reasoning: { effort: "low" } }, { thinking: "low" }],
  [CHAT, { thinking: { type: "disabled" }, reasoning_effort: "low" }, { thinking: false }],
  [CHAT, { thinking_budget_tokens: 7, reasoning_effort: "auto" }, { thinking: undefined, thinkingBudget: 7 }],
  [CHAT, { reasoning_budget_tokens: -1, store: true }, { thinkingBudget: undefined }],
  [CHAT, { chat_template_kwargs: { list: [1, { a: null }] } }, { templateVariables: { list: [1, { a: null }] } }],
  [CHAT, { tool_choice: "NONE", response_format: { type: "JSON_object" } }, { toolChoice: "none", format: "json" }],
  [
    CHAT,
    { response_format: { type: "json_object", schema: { type: "null" } } },
    { format: { schema: { type: "null" } } },
  ],
  ["/v1/responses", { reasoning: { effort: "MEDIUM" }, truncation: "auto" }, { thinking: "medium" }],
  [
    "/v1/responses",
    { input: [{ type: "configuration_update", reasoning: { effort: "low" } }, user] },
    { thinking: "low" },
  ],
  [CHAT, { messages: [{ role: "user", content: null }] }, { messages: [{ role: "user", content: "" }] }],
  ["/v1/completions", { logprobs: false }, { logprobs: undefined }],
  ["/v1/responses", { response_format: { type: "json_object" } }, { format: "json" }],
  ["/v1/messages", { response_format: { type: "json_object" } }, { format: "json" }],
  ["/v1/messages", { output_config: { effort: "high" } }, { thinking: "high" }],
  ["/v1/messages", { output_config: { effort: "high" }, thinking: { type: "disabled" } }, { thinking: false }],
  ["/v1/messages", { tools: [{ type: "web_search_20250305" }, { name: "f" }] }, { tools: [{ name: "f" }] }],
])("on %s, %j reaches the model", async (route, fields, request) => {
  expect(await requestFor(route, fields)).toMatchObject(request);
});

test("a template that takes an effort sees the nearest one, from each API's own field", async () => {
  const chatTemplate = `{% set effort = reasoning_effort | default('xhigh') %}
    {% if effort not in ('low', 'medium', 'xhigh') %}{{ raise_exception('no such effort') }}{% endif %}
    {% if enable_thinking is not false %}effort={{ effort }};{% endif %}`;
  const { post, model } = await serveScripted([["Hi"]], { chatTemplate });
  const chats = vi.spyOn(model, "chat");
  for (const [effort, seen] of Object.entries({ low: "low", medium: "medium", high: "xhigh" })) {
    const own = [{ reasoning_effort: effort }, { reasoning: { effort } }, { output_config: { effort } }];
    for (const [at, [route, body]] of Object.entries(CHATS).entries()) {
      expect((await post(route, { ...body, ...own[at] })).status).toBe(200);
      const prompt = await model.tokenizeChat({ ...chats.mock.lastCall[0], signal: undefined });
      expect(model.detokenize(prompt)).toContain(`effort=${seen};`);
    }
  }
});

test("the model sees only the allowed tools", async () => {
  const flat = ["f", "g"].map((name) => ({ type: "function", name }));
  const nested = flat.map(({ type, name }) => ({ type, function: { name } }));
  const type = "allowed_tools";
  for (const [route, fields] of [
    [CHAT, { tools: nested, tool_choice: { type, allowed_tools: { mode: "required", tools: [nested[1]] } } }],
    ["/v1/responses", { tools: flat, tool_choice: { type, mode: "required", tools: [flat[1]] } }],
  ]) {
    expect(await requestFor(route, fields)).toMatchObject({ tools: [{ name: "g" }], toolChoice: "required" });
  }
});

describe("continuing", () => {
  const begun = { role: "assistant", content: "Colour:" };

  test.each([
    [CHAT, { messages: [user, begun], continue_final_message: true, add_generation_prompt: false }],
    [CHAT, { messages: [user, begun], continue_final_message: "content" }],
    [CHAT, { messages: [user, { ...begun, prefix: true }] }],
    [CHAT, { messages: [user, { ...begun, partial: true }] }],
    ["/v1/responses", { input: [user, { ...begun, status: "incomplete" }] }],
    ["/v1/messages", { messages: [user, begun] }],
  ])("on %s, %j goes on", async (route, fields) => {
    expect(await requestFor(route, fields)).toMatchObject({ messages: [user], answerStart: "Colour:" });
  });

  test("OpenAI's APIs start a new turn unless asked, and Chat can echo the beginning", async () => {
    expect((await requestFor(CHAT, { messages: [user, begun] })).messages).toHaveLength(2);
    expect((await requestFor("/v1/responses", { input: [user, begun] })).messages).toHaveLength(2);
    const { body } = await (await serveFake()).send(CHAT, { messages: [user, { ...begun, prefix: true }], echo: true });
    expect(body.choices[0].message.content).toBe("Colour:Hié\n!");
  });
});

describe("blocks", () => {
  const base64 = (text) => Buffer.from(text).toString("base64");
  const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } };
  const note = (what) => `[${what} was left out here, because this model reads only text.]`;
  const results = (content) => ({
    [CHAT]: { messages: [{ role: "tool", tool_call_id: "1", content }] },
    "/v1/responses": { input: [{ type: "function_call_output", call_id: "1", output: content }] },
    "/v1/messages": { messages: [{ role: "user", content: [{ type: "tool_result", tool_use_id: "1", content }] }] },
  });

  test.each([
    [[{ type: "tool_reference", tool_name: "grep" }], "The tool grep is available."],
    [[{ type: "document", title: "T", source: { type: "text", media_type: "text/plain", data: "é" } }], "T\n\né"],
    [[{ type: "document", source: { type: "content", content: [{ type: "text", text: "a" }] } }], "a"],
    [[{ type: "document", source: { type: "base64", data: base64("%PDF-1.4") } }], note("A file")],
    [[{ type: "search_result", title: "T", source: "S", content: [{ type: "text", text: "a" }] }], "T\n\nS\n\na"],
    [[{ type: "input_file", filename: "a.txt", file_data: `data:text/plain;base64,${base64("é")}` }], "a.txt\n\né"],
    [[{ type: "text", text: "Shot:" }, image], `Shot:\n\n${note("An image")}`],
    [[{ type: "hologram" }], note("An attachment")],
    [{ sum: [1, 2] }, '{"sum":[1,2]}'],
  ])("in a tool's result, %j reaches the model as text", async (content, text) => {
    for (const [route, fields] of Object.entries(results(content)))
      expect((await requestFor(route, fields)).messages).toEqual([{ role: "tool", content: text, toolCallId: "1" }]);
  });

  test.each(Object.keys(CHATS))("on %s, only an image in the question itself is refused", async (route) => {
    const key = Object.keys(CHATS[route])[0];
    const shown = { role: "user", content: [image] };
    expect((await (await serveFake()).send(route, { [key]: [user, shown] })).status).toBe(400);
    expect((await requestFor(route, { [key]: [shown, user] })).messages[0].content).toBe(note("An image"));
  });

  test("an image that follows a tool's result gets a note", async () => {
    const messages = [...results("see below")[CHAT].messages, { role: "user", content: [image] }];
    expect((await requestFor(CHAT, { messages })).messages[1].content).toBe(note("An image"));
  });

  test("another server's turns in a history are read as far as they can be", async () => {
    const content = [{ type: "redacted_thinking" }, { type: "server_tool_use" }, { type: "text", text: "a" }];
    const anthropic = await requestFor("/v1/messages", { messages: [user, { role: "assistant", content }, user] });
    expect(anthropic.messages[1]).toMatchObject({ content: "a", toolCalls: [] });
    const input = [
      { type: "web_search_call", id: "ws_1" },
      { type: "local_shell_call", id: "x", call_id: "1", action: { command: ["ls"] } },
      { type: "local_shell_call_output", call_id: "1", output: "a.txt" },
    ];
    expect((await requestFor("/v1/responses", { input })).messages).toMatchObject([
      { toolCalls: [{ id: "1", name: "local_shell", arguments: '{"action":{"command":["ls"]}}' }] },
      { role: "tool", content: "a.txt" },
    ]);
  });
});

describe("the operator's defaults", () => {
  const sampling = { maxTokens: 3, temperature: 0.3, topK: 5, topP: 0.5, minP: 0.1, presencePenalty: 1 };

  test.each(Object.keys(BODIES))("on %s, apply to sampling where a request is silent", async (route) => {
    expect(await requestFor(route, {}, { defaults: sampling })).toMatchObject(sampling);
    const own = await requestFor(route, { temperature: 0, top_k: 0, max_tokens: -1 }, { defaults: sampling });
    expect(own).toMatchObject({ ...sampling, temperature: 0, topK: 0, maxTokens: undefined });
  });

  test.each([
    [CHAT, { thinking: false }, {}, false],
    [CHAT, { thinking: false }, { reasoning_effort: "low" }, "low"],
    [CHAT, { thinking: false, effort: "low" }, { enable_thinking: true }, "low"],
    [CHAT, { effort: "none" }, { enable_thinking: true }, true],
    [CHAT, { effort: "LOW" }, {}, "low"],
    [CHAT, { effort: "low" }, { chat_template_kwargs: { enable_thinking: false } }, false],
    [CHAT, { effort: "low" }, { chat_template_kwargs: { reasoning_effort: "xhigh" } }, undefined],
    [CHAT, { templateVariables: { enable_thinking: false } }, {}, false],
    ["/v1/responses", { templateVariables: { reasoning_effort: "low" } }, { reasoning: { effort: "high" } }, "high"],
    ["/v1/messages", { effort: "low" }, {}, false],
    ["/v1/messages", { effort: "low" }, { thinking: { type: "adaptive" } }, "low"],
    ["/v1/messages", { thinking: true }, {}, true],
    ["/v1/messages", { thinking: true }, { thinking: { type: "disabled" } }, false],
  ])("on %s, %j and the request %j give thinking %j", async (route, defaults, fields, thinking) => {
    expect((await requestFor(route, fields, { defaults })).thinking).toBe(thinking);
  });

  test("template variables merge, and an effort overrides the budget", async () => {
    const defaults = { templateVariables: { a: 1, b: 1 }, thinkingBudget: 9 };
    const merged = await requestFor(CHAT, { chat_template_kwargs: { b: 2 } }, { defaults });
    expect(merged).toMatchObject({ templateVariables: { a: 1, b: 2 }, thinkingBudget: 9 });
    expect((await requestFor(CHAT, { reasoning_effort: "high" }, { defaults })).thinkingBudget).toBeUndefined();
  });

  test.each([{ topP: 2 }, { effort: "vast" }, { temprature: 1 }])("%j is refused at the start", async (defaults) => {
    await expect(serveFake({ defaults })).rejects.toThrow(Object.keys(defaults)[0]);
  });
});
