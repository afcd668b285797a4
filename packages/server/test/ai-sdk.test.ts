// The AI SDK's own providers, with their default settings, run an agent through the server.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, streamText, tool } from "ai";
import { describe, expect, test, vi } from "vitest";
import { AGENT, serveScripted } from "./scripted.ts";

globalThis.AI_SDK_LOG_WARNINGS = false;

const tools = Object.fromEntries(
  AGENT.tools.map(({ name, description, parameters }) => [
    name,
    tool({ description, inputSchema: jsonSchema(parameters), execute: (input) => AGENT.run(name, input) }),
  ]),
);
const PROVIDERS = {
  OpenAI: (url) => createOpenAI({ baseURL: `${url}/v1`, apiKey: "none" })("qwen"),
  Anthropic: (url) => createAnthropic({ baseURL: `${url}/v1`, apiKey: "none" })("qwen"),
};
const THOUGHTS = ["I should add.", "Now twice.", "Done."];
// Messages leaves thinking off unless asked, and the scripts think.
const providerOptions = { anthropic: { thinking: { type: "adaptive" } } };

describe.each([
  ["generateText", generateText],
  ["streamText", streamText],
])("%s", (_, generate) => {
  test.each(Object.keys(PROVIDERS))("with the %s provider, an agent reasons, calls tools and answers", async (name) => {
    const { url, model } = await serveScripted(AGENT.scripts);
    const chats = vi.spyOn(model, "chat");
    const onError = vi.fn();
    const settings = { tools, providerOptions, stopWhen: stepCountIs(5), maxRetries: 0, onError };
    const result = await generate({ model: PROVIDERS[name](url), prompt: "Add, then double.", ...settings });
    const steps = await result.steps;
    expect(onError).not.toHaveBeenCalled();
    expect(steps.at(-1).text).toBe("It is 10.");
    expect(steps.map(({ reasoningText }) => reasoningText)).toEqual(THOUGHTS);
    expect(steps.flatMap((step) => step.toolCalls.map((call) => [call.toolName, call.input]))).toEqual(AGENT.calls);
    expect(chats.mock.lastCall[0].messages.filter(({ role }) => role === "assistant")).toMatchObject([
      { reasoning: THOUGHTS[0], content: "Adding first.", toolCalls: [{ name: "add" }] },
      { reasoning: THOUGHTS[1], toolCalls: [{ name: "add" }, { name: "note" }] },
    ]);
  });

  test("the OpenAI provider goes on from a response's id", async () => {
    const { url, model } = await serveScripted([["Hm", "</think>", "Hi"]]);
    const chats = vi.spyOn(model, "chat");
    const first = await generate({ model: PROVIDERS.OpenAI(url), prompt: "one" });
    const openai = { previousResponseId: (await first.providerMetadata).openai.responseId };
    const second = await generate({ model: PROVIDERS.OpenAI(url), prompt: "two", providerOptions: { openai } });
    expect(await second.text).toBe("Hi");
    expect(chats.mock.lastCall[0].messages.map(({ content }) => content)).toEqual(["one", "Hi", "two"]);
  });
});
