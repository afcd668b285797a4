import { expect, test } from "vitest";
import { serveFake } from "./fake-model.ts";

const messages = [{ role: "user", content: "abc" }];
const answer = { index: 0, message: { role: "assistant", content: "Hié\n!", refusal: null }, finish_reason: "stop" };

test("a chat, whose answer can be sent back as it came", async () => {
  const { client, model } = await serveFake();
  const first = await client.chat.completions.create({ model: "any", messages, tools: [], tool_choice: "none" });
  expect(first).toMatchObject({ object: "chat.completion", choices: [answer], usage: { total_tokens: 7 } });
  await client.chat.completions.create({ messages: [...messages, first.choices[0].message, ...messages] });
  expect(model.requests).toEqual([
    { messages, stop: [] },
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

const image = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };
const call = { id: "1", type: "function", function: { name: "f", arguments: "{}" } };

test.each([
  ["messages", { messages: [] }, />=1/],
  ["messages[0].content", { messages: [{ role: "user" }] }, /expected text/],
  ["messages[0].content[0].type", { messages: [{ role: "user", content: [image] }] }, /not images/],
  ["messages[0].role", { messages: [{ role: "tool", content: "4", tool_call_id: "1" }] }, /tools are not supported/],
  ["messages[0].tool_calls", { messages: [{ role: "assistant", content: null, tool_calls: [call] }] }, /not supported/],
  ["tools", { tools: [{ type: "function", function: { name: "f" } }] }, /not supported/],
  ["tool_choice", { tool_choice: "required" }, /not supported/],
  ["response_format", { response_format: { type: "json_object" } }, /not supported/],
  ["top_logprobs", { top_logprobs: 2 }, /needs logprobs/],
])("%s is refused with a reason", async (param, fields, message) => {
  const { client } = await serveFake();
  await expect(client.chat.completions.create({ messages, ...fields })).rejects.toMatchObject({
    status: 400,
    param,
    message: expect.stringMatching(message),
  });
});
