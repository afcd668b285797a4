// Other servers' fields for constrained output, and the grammars of custom tools.
import { expect, test } from "vitest";
import { serveFake } from "./fake-model.ts";
import { callPieces, serveScripted } from "./scripted.ts";

const messages = [{ role: "user", content: "abc" }];
const CHAT = "/v1/chat/completions";
const schema = { type: "integer" };
const lark = 'start: "a"+';

test.each([
  [CHAT, { messages }],
  ["/v1/completions", { prompt: "abc" }],
  ["/v1/responses", { input: "abc" }],
  ["/v1/messages", { messages }],
])("%s takes vLLM's and llama-server's constraints", async (route, body) => {
  const { send, model } = await serveFake();
  for (const [constraint, ...ways] of [
    [
      { format: { schema } },
      { json_schema: schema },
      { json_schema: schema, response_format: { type: "json_schema", json_schema: { schema } } },
      { json_schema: schema, response_format: { type: "json_object" } },
      { guided_json: JSON.stringify(schema) },
      { structured_outputs: { json: schema } },
    ],
    [{ format: "json" }, { structured_outputs: { json_object: true, regex: null } }],
    [{ grammar: { regex: "a+" } }, { guided_regex: "a+", grammar: "" }, { structured_outputs: { regex: "a+" } }],
    [{ grammar: { choice: ["a"] } }, { guided_choice: ["a"] }, { structured_outputs: { choice: ["a"] } }],
    [{ grammar: { lark } }, { grammar: lark }, { guided_grammar: lark }, { structured_outputs: { grammar: lark } }],
  ]) {
    for (const fields of ways) {
      expect((await send(route, { ...body, ...fields })).status).toBe(200);
      expect(model.requests.at(-1)).toMatchObject(constraint);
    }
  }
});

test("a constraint holds the answer, and one that can't is refused by name", async () => {
  const { openai } = await serveScripted([["Hello ", "there"]]);
  const ask = (fields) =>
    openai.completions.create({ prompt: "abc", max_tokens: 40, ...fields }).catch((error) => error);
  expect((await ask({ guided_choice: ["yes", "no"] })).choices[0].text).toMatch(/^(yes|no)$/);
  expect((await ask({ guided_regex: "Hello \\d{3}" })).choices[0].text).toMatch(/^Hello \d{3}$/);
  expect((await ask({ grammar: '%llguidance {}\nstart: "Hello " "x"~2' })).choices[0].text).toBe("Hello xx");
  const digit = { type: "json_object", schema: { const: [7] } };
  expect(JSON.parse((await ask({ response_format: digit })).choices[0].text)).toEqual([7]);
  for (const [fields, message] of [
    [{ grammar: 'root ::= "a"' }, "GBNF is not supported"],
    [{ guided_regex: "a", response_format: digit }, "guided_regex: this can't be combined"],
    [{ guided_json: `{"enum":[${"{},".repeat(400_000)}1]}` }, "as text, a schema has at most"],
    [{ structured_outputs: { structural_tag: "{}" } }, "structural_tag: this is not supported"],
    [{ json_schema: { type: "string", pattern: "^a$", not: { const: "a" } } }, "the answer does not fit its schema"],
  ]) {
    expect((await ask(fields)).error.message).toContain(message);
  }
});

test("a custom tool is held to its grammar", async () => {
  const { openai } = await serveScripted([["</think>", "\n\n", ...callPieces("pick", { input: "no digits" })]]);
  const tools = [{ type: "custom", name: "pick", format: { type: "grammar", syntax: "regex", definition: "\\d{3}" } }];
  const { output } = await openai.responses.create({
    input: "Go",
    tools,
    tool_choice: { type: "custom", name: "pick" },
  });
  expect(output.at(-1)).toMatchObject({ type: "custom_tool_call", input: expect.stringMatching(/^\d{3}$/) });
});

test.each([
  [CHAT, { messages }, (name, parameters) => ({ function: { name, parameters } })],
  ["/v1/responses", { input: "abc" }, (name, parameters) => ({ type: "function", name, parameters })],
  ["/v1/messages", { messages }, (name, input_schema) => ({ name, input_schema })],
])("on %s, a repeated tool or an empty list for a schema fails no request", async (route, body, tool) => {
  const { send, model } = await serveFake();
  expect((await send(route, { ...body, tools: [tool("a", schema), tool("b", []), tool("a", {})] })).status).toBe(200);
  const tools = model.requests[0].tools.map(({ name, parameters }) => ({ name, parameters }));
  expect(tools).toEqual([{ name: "a", parameters: schema }, { name: "b" }]);
});
