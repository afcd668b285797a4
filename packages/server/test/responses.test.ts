import { expect, test, vi } from "vitest";
import { serveFake } from "./fake-model.ts";
import { AGENT, callPieces, cue, serveScripted } from "./scripted.ts";

test("functions, custom tools and namespaces reach the model and come back as such; hosted tools are skipped", async () => {
  const patch = '*** a\n"b"';
  const { openai, model } = await serveScripted([
    [
      "</think>",
      ...callPieces("add", { a: "1 " }),
      ...callPieces("patch", { input: patch }),
      ...callPieces("mcp__notes__note", { text: "hi" }),
    ],
    ["</think>", "Done."],
  ]);
  const chats = vi.spyOn(model, "chat");
  const own = [
    { type: "function", ...AGENT.tools[0], strict: false },
    { type: "custom", name: "patch", format: { type: "grammar", syntax: "lark", definition: "start: /.+/s" } },
    {
      type: "namespace",
      name: "mcp__notes__",
      description: "A notebook.",
      tools: [{ type: "function", ...AGENT.tools[1] }],
    },
  ];
  const request = {
    input: [{ role: "user", content: "Go" }],
    tools: [...own, { type: "web_search" }, { type: "image_generation" }],
  };
  const events = await Array.fromAsync(await openai.responses.create({ ...request, stream: true }));
  const { output, tools } = events.at(-1).response;
  expect(tools).toMatchObject(own);
  expect(output).toMatchObject([
    { type: "function_call", name: "add", arguments: '{"a": 1}' },
    { type: "custom_tool_call", name: "patch", input: patch },
    { type: "function_call", name: "note", namespace: "mcp__notes__", arguments: '{"text": "hi"}' },
  ]);
  const items = (type) =>
    events.filter((event) => event.type === `response.output_item.${type}`).map(({ item }) => item);
  expect(items("done")).toEqual(output);
  expect(items("added")).toMatchObject(output.map(({ id, call_id }) => ({ id, call_id, status: "in_progress" })));
  const deltas = output.map(({ id }) =>
    events.flatMap(({ item_id, delta }) => (item_id === id && delta) || []).join(""),
  );
  expect(deltas).toEqual(output.map((item) => item.arguments ?? item.input));
  expect(events.map(({ sequence_number }) => sequence_number)).toEqual([...events.keys()]);

  const results = output.map(({ type, call_id }) => ({ type: `${type}_output`, call_id, output: `ok ${cue(1)}` }));
  expect(
    (await openai.responses.create({ ...request, input: [...request.input, ...output, ...results] })).output_text,
  ).toBe("Done.");
  const prompt = model.detokenize(await model.tokenizeChat({ ...chats.mock.lastCall[0], signal: null }));
  for (const text of ["start: /.+/", "A notebook.", `<parameter=input>\n${patch}\n`, "<function=mcp__notes__note>"])
    expect(prompt).toContain(text);
});

test("instructions and developer messages make one system turn", async () => {
  const { openai, model } = await serveScripted([["Hm", "</think>", "Hi"]]);
  const chats = vi.spyOn(model, "chat");
  const input = ["B", "C", "q"].map((text, at) => ({
    role: at < 2 ? "developer" : "user",
    content: [{ type: "input_text", text }],
  }));
  const { usage } = await openai.responses.create({ instructions: "A", input });
  expect(usage.output_tokens_details.reasoning_tokens).toBe(1);
  expect(model.detokenize(await model.tokenizeChat({ ...chats.mock.lastCall[0], signal: null }))).toMatch(
    /^<\|im_start\|>system\nA\n\nB\n\nC<\|im_end\|>\n<\|im_start\|>user\nq/,
  );
});

test("a format and an effort reach the model, and a cut answer is incomplete", async () => {
  const { client, model } = await serveFake();
  const text = { format: { type: "json_schema", name: "x", schema: { type: "null" } } };
  const response = await client.responses
    .stream({ input: "abc", text, reasoning: { effort: "low" }, max_output_tokens: 1 })
    .finalResponse();
  expect(model.requests).toMatchObject([{ format: { schema: { type: "null" } }, thinking: "low" }]);
  expect(response).toMatchObject({
    status: "incomplete",
    output: [{ status: "incomplete", content: [{ text: "Hi" }] }],
  });
});

test("a failure is the stream's last event", async () => {
  const log = vi.spyOn(console, "error").mockImplementation(() => {});
  const { client } = await serveFake();
  const events = await Array.fromAsync(await client.responses.create({ input: "crash", stream: true }));
  expect(events.at(-1)).toMatchObject({
    type: "response.failed",
    response: { error: { message: "the device was lost" } },
  });
  log.mockRestore();
});

test.each([
  ["conversation", { conversation: "conv_1" }, /send all as input/],
  ["input", { input: [] }, /at least one/],
  [
    "input[0].content[0].type",
    { input: [{ role: "user", content: [{ type: "input_image", image_url: "x" }] }] },
    /not images/,
  ],
  ["tool_choice.type", { tool_choice: { type: "web_search" } }, /hosted tools/],
  ["tools[0].name", { tools: [{ type: "function" }] }, /expected string/],
])("%s is refused with a reason", async (param, fields, message) => {
  const { client } = await serveFake();
  await expect(client.responses.create({ input: "a", ...fields })).rejects.toMatchObject({
    status: 400,
    param,
    message: expect.stringMatching(message),
  });
});
