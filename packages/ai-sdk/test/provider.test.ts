import { loadModel } from "@luce/qwen";
import { generateText, jsonSchema, Output, stepCountIs, streamText, tool } from "ai";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { files, reference } from "../../qwen/test/images/support.ts";
import { AGENT, writeScriptedModel } from "../../qwen/test/support/scripted-model.ts";
import { writeSeeingModel } from "../../qwen/test/support/tiny-vision.ts";
import { luce } from "../src/index.ts";

async function load(scripts, options) {
  const model = await loadModel(await writeScriptedModel(scripts), {
    device: "cpu",
    threads: 1,
    contextLength: 8192,
    ...options,
  });
  onTestFinished(() => model.close());
  return model;
}

const tools = Object.fromEntries(
  AGENT.tools.map(({ name, description, parameters }) => [
    name,
    tool({ description, inputSchema: jsonSchema(parameters), execute: (input) => AGENT.run(name, input) }),
  ]),
);

test.each([
  ["generateText", generateText],
  ["streamText", streamText],
])("%s completes a tool loop, mostly from the cache", async (_, run) => {
  const result = await run({
    model: luce(await load(AGENT.scripts)),
    instructions: AGENT.system,
    prompt: "Twice 2 + 3?",
    tools,
    stopWhen: stepCountIs(5),
  });
  const steps = await result.steps;
  expect(steps.map(({ reasoningText, text, finishReason }) => [reasoningText, text, finishReason])).toEqual([
    ["I should add.", "Adding first.", "tool-calls"],
    ["Now twice.", "", "tool-calls"],
    ["Done.", "It is 10.", "stop"],
  ]);
  expect(steps.flatMap(({ toolCalls }) => toolCalls.map(({ toolName, input }) => [toolName, input]))).toEqual(
    AGENT.calls,
  );
  expect(steps.map(({ usage }) => usage.inputTokenDetails.cacheReadTokens / usage.inputTokens > 0.8)).toEqual([
    false,
    true,
    true,
  ]);
});

test("an output schema is enforced on a model that would say something else", async () => {
  const model = luce(await load([["No JSON from me."]]));
  const output = Output.object({ schema: z.object({ answer: z.enum(["yes"]) }) });
  expect((await generateText({ model, prompt: "Well?", reasoning: "none", seed: 1, output })).output).toEqual({
    answer: "yes",
  });
});

test("a call that breaks off is not made", async () => {
  const result = await generateText({
    model: luce(await load(AGENT.scripts)),
    prompt: "Add.",
    tools,
    maxOutputTokens: 10,
  });
  expect([result.finishReason, result.toolCalls]).toEqual(["length", []]);
});

test("an image and a prompt past the context are refused by name", async () => {
  const model = luce(await load([["Hi"]], { contextLength: 64 }));
  const messages = [{ role: "user", content: [{ type: "file", mediaType: "image/png", data: new Uint8Array(4) }] }];
  await expect(generateText({ model, messages })).rejects.toThrow(/only text, not file parts/);
  await expect(generateText({ model, prompt: "x".repeat(100) })).rejects.toThrow(/the context is 64 tokens/);
});

test("cancelling a stream frees its request, even in the middle of its prompt", async () => {
  const model = await load([["Hi"]], { planner: { idlePrefillTokens: 2 } });
  const { stream } = await luce(model).doStream({
    prompt: [{ role: "user", content: [{ type: "text", text: "x".repeat(7000) }] }],
  });
  const reader = stream.getReader();
  await reader.read();
  await expect.poll(() => model.activity().running).toBe(1);
  await reader.cancel();
  await expect.poll(() => model.activity()).toMatchObject({ running: 0, totals: { outputTokens: 0 } });
});

test("a stream that nobody reads takes only a few of the model's events", async () => {
  let taken = 0;
  async function* chat() {
    yield { type: "start", promptTokens: 1 };
    while (++taken < 1000) yield { type: "text", text: "a", token: 0 };
  }
  const { stream } = await luce({ info: { name: "endless" }, chat }).doStream({ prompt: [] });
  const reader = stream.getReader();
  for (let read = 0; read < 5; read++) await reader.read();
  await new Promise((resolve) => setTimeout(resolve, 50));
  expect(taken).toBeLessThanOrEqual(5);
  await reader.cancel();
});

test("images from a user and from a tool reach a model that can see, each in its place", async () => {
  await using model = await loadModel(writeSeeingModel(), {
    device: "cpu",
    threads: 1,
    kvTokens: 1024,
    maxImageTokens: reference.budget,
  });
  const chat = vi.spyOn(model, "chat");
  const text = (words) => ({ type: "text", text: words });
  const call = { toolCallId: "a", toolName: "look" };
  const shot = { type: "file", mediaType: "image/png", data: { type: "data", data: files[2].toString("base64") } };
  const { usage } = await generateText({
    model: luce(model),
    maxOutputTokens: 1,
    messages: [
      { role: "user", content: [text("One: "), { type: "file", mediaType: "image", data: files[1] }, text("?")] },
      { role: "assistant", content: [{ type: "tool-call", ...call, input: {} }] },
      {
        role: "tool",
        content: [{ type: "tool-result", ...call, output: { type: "content", value: [text("Taken."), shot] } }],
      },
    ],
  });
  const { messages } = chat.mock.lastCall[0];
  const placed = messages.flatMap(({ images = [] }) => images.map(({ data, at }) => [at, Buffer.from(data, "base64")]));
  expect(placed).toEqual([
    [5, files[1]],
    [6, files[2]],
  ]);
  const tokens = await model.tokenizeChat({ messages });
  const pads = (prompt) => prompt.filter((token) => token === 270).length;
  expect([usage.inputTokens, pads(tokens)]).toEqual([tokens.length, pads(reference.chats[1].prompt)]);
});
