import Anthropic from "@anthropic-ai/sdk";
import { expect, test, vi } from "vitest";
import { serveFake } from "./fake-model.ts";
import { AGENT, callPieces, serveScripted } from "./scripted.ts";

const base = { model: "any", max_tokens: 100, messages: [{ role: "user", content: "abc" }] };
const tools = AGENT.tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters }));
const TWO_CALLS = [
  [
    "Hm.",
    "</think>\n\n",
    "Sure.",
    "\n\n",
    ...callPieces("add", { a: "1 " }),
    "\n ",
    ...callPieces("note", { text: ["ab", "cd"] }),
  ],
];

async function fake(options) {
  const { model, server } = await serveFake(options);
  return { model, anthropic: new Anthropic({ baseURL: server.url, apiKey: "none", authToken: null, maxRetries: 0 }) };
}

test("blocks come one after another, each with its own kind of delta", async () => {
  const { anthropic } = await serveScripted(TWO_CALLS);
  const events = await Array.fromAsync(
    await anthropic.messages.create({ ...base, tools, thinking: { type: "adaptive" }, stream: true }),
  );
  const outline = events.map(({ type, index, content_block, delta }) =>
    [index, content_block?.type ?? delta?.type ?? delta?.stop_reason ?? type].join(" ").trim(),
  );
  const block = (index, ...kinds) => [...kinds, "content_block_stop"].map((kind) => `${index} ${kind}`);
  expect(outline.filter((line, at) => line !== outline[at - 1])).toEqual([
    "message_start",
    ...block(0, "thinking", "thinking_delta", "signature_delta"),
    ...block(1, "text", "text_delta"),
    ...block(2, "tool_use", "input_json_delta"),
    ...block(3, "tool_use", "input_json_delta"),
    "tool_use",
    "message_stop",
  ]);
});

test("it can stop after one call, at a stop sequence, or inside a call", async () => {
  const { anthropic } = await serveScripted(TWO_CALLS);
  const ask = (more) => anthropic.messages.create({ ...base, tools, thinking: { type: "adaptive" }, ...more });
  expect((await ask({ tool_choice: { type: "auto", disable_parallel_tool_use: true } })).content).toHaveLength(3);
  expect(await ask({ stop_sequences: ["re."] })).toMatchObject({
    stop_reason: "stop_sequence",
    stop_sequence: "re.",
    content: [{}, { text: "Su" }],
  });
  expect(await ask({ max_tokens: 16 })).toMatchObject({
    stop_reason: "max_tokens",
    content: [{}, {}, { input: { a: 1 } }, { input: {} }],
  });
});

test("the billing line is left out of the system text, and only of that", async () => {
  const { anthropic, model } = await serveScripted([["Hi."]]);
  const chats = vi.spyOn(model, "chat");
  const line = (hash) => `x-anthropic-billing-header: cc_version=2; cch=${hash};`;
  const text = "Rules. ".repeat(700);
  const systems = [[line(11111), text], [line(22222), text], [`${line(33333)}\r\n${text}`]];
  const hits = [];
  for (const blocks of systems) {
    const system =
      blocks.length === 1
        ? blocks[0]
        : blocks.map((one) => ({ type: "text", text: one, cache_control: { type: "ephemeral" } }));
    const { usage } = await anthropic.messages.create({
      ...base,
      system,
      messages: [{ role: "user", content: line(1) }],
    });
    hits.push(usage.cache_read_input_tokens > text.length);
    expect(chats.mock.lastCall[0].messages.map(({ content }) => content)).toEqual([text, line(1)]);
  }
  expect(hits).toEqual([false, true, true]);
});

test.each([
  [{}, { thinking: false }],
  [{ thinking: { type: "enabled", budget_tokens: 50 } }, { thinking: true, thinkingBudget: 50 }],
  [{ thinking: { type: "adaptive" }, output_config: { effort: "low" }, context_management: {} }, { thinking: "low" }],
  [
    { tools, tool_choice: { type: "any" } },
    { tools: AGENT.tools, toolChoice: "required" },
  ],
  [{ tool_choice: { type: "tool", name: "add" } }, { toolChoice: { name: "add" } }],
  [
    { output_config: { format: { type: "json_schema", schema: { type: "null" } } } },
    { format: { schema: { type: "null" } } },
  ],
  [
    { messages: [...base.messages, { role: "assistant", content: "Well" }] },
    { messages: base.messages, answerStart: "Well" },
  ],
  [
    {
      messages: [
        {
          role: "user",
          content: [
            { type: "text", text: "t" },
            { type: "tool_result", tool_use_id: "1", is_error: true, content: "no" },
          ],
        },
      ],
    },
    {
      messages: [
        { role: "tool", toolCallId: "1", content: "Error: no" },
        { role: "user", content: "t" },
      ],
    },
  ],
])("%j reaches the model", async (fields, request) => {
  const { anthropic, model } = await fake();
  await anthropic.messages.create({ ...base, ...fields });
  expect(model.requests).toMatchObject([request]);
});

const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } };

test.each([
  [{ max_tokens: 1.5 }, /max_tokens/],
  [{ messages: [{ role: "user", content: [image] }] }, /content\[0\].type.*not images/],
  [{ tools: [{ type: "web_search_20250305", name: "web_search" }] }, /only your own tools/],
])("%j is refused in Anthropic's form", async (fields, message) => {
  const { anthropic } = await fake();
  await expect(anthropic.messages.create({ ...base, ...fields }, { timeout: 9000 })).rejects.toMatchObject({
    status: 400,
    error: { type: "error", error: { type: "invalid_request_error", message: expect.stringMatching(message) } },
  });
});

test("so is a wrong key, and a failure in a stream", async () => {
  const log = vi.spyOn(console, "error").mockImplementation(() => {});
  await expect((await fake({ apiKey: "secret" })).anthropic.messages.create(base)).rejects.toMatchObject({
    status: 401,
    error: { error: { type: "authentication_error" } },
  });
  const crashing = (await fake()).anthropic.messages.stream({
    ...base,
    messages: [{ role: "user", content: "crash" }],
  });
  await expect(crashing.finalMessage()).rejects.toThrow(/the device was lost/);
  log.mockRestore();
});
