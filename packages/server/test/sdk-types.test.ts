// The compiler checks real replies and events against the types of the vendors' SDKs.
import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { AGENT, callPieces, serveScripted } from "./scripted.ts";

/** Each sample is a type's name and a value. The values may have more fields than their types, which clients ignore. */
function typeErrors(samples) {
  // The OpenAI SDK adds `output_text` to a response itself.
  const literal = (value) =>
    JSON.stringify(value, (_, inner) => (inner?.object === "response" ? { ...inner, output_text: "" } : inner));
  const source = [
    'import type Anthropic from "@anthropic-ai/sdk"; import type OpenAI from "openai";',
    "declare function is<Type>(): <Value extends Type>(value: Value) => void;",
    ...samples.map(([type, value]) => `is<${type}>()(${literal(value)});`),
  ].join("\n");
  const file = join(import.meta.dirname, "samples.ts");
  const options = { strict: true, module: ts.ModuleKind.NodeNext, types: [], lib: ["lib.es2022.d.ts"] };
  const host = ts.createCompilerHost(options);
  host.readFile = (name) => (name === file ? source : ts.sys.readFile(name));
  const program = ts.createProgram([file], options, host);
  return program.getSemanticDiagnostics(program.getSourceFile(file)).map(({ start, messageText }) => {
    const [type, value] = samples[source.slice(0, start).split("\n").length - 3] ?? [];
    return `${type} ${value?.type}: ${ts.flattenDiagnosticMessageText(messageText, "\n")}`;
  });
}

test("every reply and event has the fields that its vendor's SDK declares", async () => {
  const script = [
    "Hm.",
    "</think>\n\n",
    "Sure.",
    "\n\n",
    ...callPieces("add", { a: "1 " }),
    ...callPieces("patch", { input: "ab" }),
  ];
  const { url, post } = await serveScripted([script]);
  const samples = [];
  const ask = async (route, body, whole, event) => {
    samples.push([whole, await (await post(route, body)).json()]);
    if (!event) return;
    const lines = (await (await post(route, { ...body, stream: true })).text()).matchAll(/^data: (\{.*)$/gm);
    samples.push(...lines.map(([, json]) => [event, JSON.parse(json)]));
  };
  const messages = [{ role: "user", content: "Go" }];
  const [add] = AGENT.tools;

  const chat = { messages, tools: [{ type: "function", function: add }], logprobs: true, top_logprobs: 1 };
  const withUsage = { ...chat, stream_options: { include_usage: true } };
  await ask("/v1/chat/completions", withUsage, "OpenAI.ChatCompletion", "OpenAI.ChatCompletionChunk");
  await ask("/v1/completions", { prompt: "a", logprobs: 1 }, "OpenAI.Completion");
  const tools = [
    { type: "function", ...add },
    { type: "custom", name: "patch" },
  ];
  for (const more of [{}, { max_output_tokens: 1, reasoning: { effort: "low", summary: "auto" } }]) {
    const types = ["Response", "ResponseStreamEvent"].map((name) => `OpenAI.Responses.${name}`);
    await ask("/v1/responses", { input: messages, tools, ...more }, ...types);
  }
  const anthropic = {
    messages,
    tools: [{ name: add.name, input_schema: add.parameters }],
    thinking: { type: "adaptive" },
  };
  await ask("/v1/messages", anthropic, "Anthropic.Message", "Anthropic.RawMessageStreamEvent");
  await ask("/v1/messages/count_tokens", anthropic, "Anthropic.MessageTokensCount");
  await ask("/v1/messages", {}, "Anthropic.ErrorResponse");
  await ask("/v1/responses", {}, "{ error: OpenAI.ErrorObject }");
  const entry = async (headers) => (await fetch(`${url}/v1/models/scripted`, { headers })).json();
  samples.push(["OpenAI.Model", await entry({})], ["Anthropic.ModelInfo", await entry({ "anthropic-version": "1" })]);

  expect(samples.length).toBeGreaterThan(60);
  // The last sample is wrong, to show that the check can fail.
  expect(typeErrors([...samples, ["Anthropic.TextBlock", { type: "text", text: "" }]])).toEqual([
    expect.stringMatching(/^Anthropic.TextBlock.*citations/s),
  ]);
});
