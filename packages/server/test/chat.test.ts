import { expect, test } from "vitest";
import { serveFake } from "./fake-model.ts";
import { serveScripted } from "./scripted.ts";

const messages = [{ role: "user", content: "abc" }];
const answer = { index: 0, message: { role: "assistant", content: "Hié\n!", refusal: null }, finish_reason: "stop" };

test("a chat, whose answer can be sent back as it came", async () => {
  const { client, model } = await serveFake();
  const first = await client.chat.completions.create({ model: "any", messages, tools: [], tool_choice: "none" });
  expect(first).toMatchObject({ object: "chat.completion", choices: [answer], usage: { total_tokens: 7 } });
  await client.chat.completions.create({ messages: [...messages, first.choices[0].message, ...messages] });
  expect(model.requests).toEqual([
    { messages, stop: [], tools: [], toolChoice: "none" },
    { messages: [...messages, { role: "assistant", content: "Hié\n!" }, ...messages], stop: [] },
  ]);
});

test("developer is system, parts are joined, and max_completion_tokens wins", async () => {
  const { client, model } = await serveFake();
  const content = ["a", "bc"].map((text) => ({ type: "text", text }));
  const { choices } = await client.chat.completions.create({
    messages: [
      { role: "developer", content: "Be brief.", name: "rules" },
      { role: "user", content },
    ],
    max_tokens: 3,
    max_completion_tokens: 1,
  });
  expect(model.requests).toMatchObject([{ messages: [{ role: "system", content: "Be brief." }, ...messages] }]);
  expect(choices).toMatchObject([{ message: { content: "Hi" }, finish_reason: "length" }]);
});

test("the official client puts a stream together into the same answer", async () => {
  const { client } = await serveFake();
  const request = { messages, logprobs: true, top_logprobs: 1 };
  const whole = await client.chat.completions.create(request);
  const { content } = whole.choices[0].logprobs;
  expect(content[0]).toEqual({
    token: "Hi",
    logprob: -1,
    bytes: [72, 105],
    top_logprobs: [{ token: "__proto__", logprob: -0.1, bytes: [...Buffer.from("__proto__")] }],
  });
  expect(String(Buffer.from(content.flatMap(({ bytes }) => bytes)))).toBe("Hié\n!");

  const stream = client.chat.completions.stream({ ...request, stream_options: { include_usage: true } });
  expect(await stream.finalChatCompletion()).toMatchObject({ choices: whole.choices, usage: whole.usage });
});

test("only the first chunk has the role", async () => {
  const { client } = await serveFake();
  const chunks = await Array.fromAsync(await client.chat.completions.create({ messages, stream: true }));
  expect(chunks[0].object).toBe("chat.completion.chunk");
  expect(chunks.flatMap(({ choices }, i) => (choices[0].delta.role ? [i] : []))).toEqual([0]);
});

const thought = (field) => [...messages, { role: "assistant", content: "a", [field]: "314" }, ...messages];

test.each([
  [{ messages: thought("reasoning") }, { messages: thought("reasoning") }],
  [{ messages: thought("reasoning_content") }, { messages: thought("reasoning") }],
  [
    { chat_template_kwargs: { enable_thinking: false, preserve_thinking: true, x: 1 } },
    { thinking: false, preserveThinking: true, templateVariables: { x: 1 } },
  ],
  [
    { reasoning_effort: "low", thinking_budget: 9 },
    { thinking: "low", thinkingBudget: 9 },
  ],
  [
    { tool_choice: { type: "function", function: { name: "f" } }, parallel_tool_calls: false },
    { toolChoice: { name: "f" }, parallelToolCalls: false },
  ],
  [
    { response_format: { type: "json_object" }, logit_bias: { 5: -100 } },
    { format: "json", logitBias: { 5: -100 } },
  ],
  [
    { presence_penalty: 1, frequency_penalty: 0.5, repetition_penalty: 1.1 },
    { presencePenalty: 1, frequencyPenalty: 0.5, repetitionPenalty: 1.1 },
  ],
])("%j reaches the model", async (fields, request) => {
  const { client, model } = await serveFake();
  await client.chat.completions.create({ messages, ...fields });
  expect(model.requests).toMatchObject([request]);
});

test("n choices count their prompt once, and each prompt of a completion gets n", async () => {
  const { openai, post } = await serveScripted([["Hm", "</think>", "Hi"]]);
  const { choices, usage } = await openai.chat.completions
    .stream({ messages, n: 3, stream_options: { include_usage: true } })
    .finalChatCompletion();
  expect(choices).toMatchObject([0, 1, 2].map((index) => ({ index, message: { content: "Hi" } })));
  expect(usage).toMatchObject({
    prompt_tokens: (await (await post("/tokenize", { messages })).json()).count,
    completion_tokens: 12,
  });
  const several = await openai.completions.create({ prompt: ["a", "bc"], n: 2, max_tokens: 1 });
  expect([several.choices.map(({ index }) => index), several.usage.prompt_tokens]).toEqual([[0, 1, 2, 3], 3]);
});

test("text goes to tokens and back", async () => {
  const { post } = await serveScripted([["Hi"]]);
  for (const field of ["prompt", "content"]) {
    const { tokens } = await (await post("/tokenize", { [field]: "é<|im_end|>" })).json();
    expect(tokens).toEqual([0xc3, 0xa9, 256]);
    expect((await (await post("/detokenize", { tokens })).json())[field]).toBe("é<|im_end|>");
  }
  expect([(await post("/tokenize", {})).status, (await post("/detokenize", { tokens: [-1] })).status]).toEqual([
    400, 400,
  ]);
});

const image = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };

test.each([
  ["messages", { messages: [] }, /at least one/],
  ["messages[0].content", { messages: [{ role: "user" }] }, /expected text/],
  ["messages[0].content[0].type", { messages: [{ role: "user", content: [image] }] }, /not images/],
  ["messages[0].role", { messages: [{ role: "function", content: "4" }] }, /assistant or tool/],
  ["tools[0].type", { tools: [{ type: "custom", custom: { name: "f" } }] }, /only tools of type "function"/],
  ["tool_choice.type", { tool_choice: { type: "custom" } }, /only tools of type "function"/],
  ["response_format.json_schema", { response_format: { type: "json_schema" } }, /expected object/],
  ["web_search_options", { web_search_options: {} }, /not supported/],
  ["top_logprobs", { top_logprobs: 2 }, /needs logprobs/],
])("%s is refused with a reason", async (param, fields, message) => {
  const { client } = await serveFake();
  await expect(client.chat.completions.create({ messages, ...fields })).rejects.toMatchObject({
    status: 400,
    param,
    message: expect.stringMatching(message),
  });
});
