import * as fc from "fast-check";
import { expect, test } from "vitest";
import { keepVerbatim, stringifyVerbatim, Verbatim } from "../src/protocols/verbatim.ts";
import { serveFake } from "./fake-model.ts";
import { callPieces, serveScripted } from "./scripted.ts";

const WRITTEN = '{"2": 1.0, "1": [12345678901234567890, 1e3, "é\\n"], "__proto__": {}}';
/** The same, as a client in Python may send it back. */
const SENT = '{ "2":1.0,"1":[12345678901234567890,1e3,"\\u00e9\\n"],\n"__proto__":{ } }';

test.each([
  [
    "/v1/messages",
    `{"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"f","input":${SENT}}]}]}`,
  ],
  [
    "/v1/chat/completions",
    `{"messages":[{"role":"assistant","tool_calls":[{"function":{"name":"f","arguments":${SENT}}}]}]}`,
  ],
  ["/v1/responses", `{"input":[{"type":"function_call","call_id":"1","name":"f","arguments":${SENT}}]}`],
])("on %s, a call's arguments keep their order and digits", async (route, body) => {
  const { send, model } = await serveFake();
  await send(route, body);
  expect(model.requests[0].messages[0].toolCalls[0].arguments).toBe(WRITTEN);
});

test("a Messages reply has a call's input as the model wrote it", async () => {
  const value = '{"2": 1.0, "1": 12345678901234567890}';
  const { post } = await serveScripted([callPieces("f", { map: value })]);
  const tools = [{ name: "f", input_schema: { type: "object", properties: { map: { type: "object" } } } }];
  const reply = await post("/v1/messages", { messages: [{ role: "user", content: "Go" }], tools });
  expect(await reply.text()).toContain(`"input":{"map": ${value}}`);
});

test("a tool's properties keep their order, under any name", async () => {
  const { send, model } = await serveFake();
  const schema = '{"properties":{"z":{},"__proto__":{},"a":{"default":null}},"type":"object"}';
  await send(
    "/v1/messages",
    `{"messages":[{"role":"user","content":"a"}],"tools":[{"name":"f","input_schema":${schema}}]}`,
  );
  expect(JSON.stringify(model.requests[0].tools[0].parameters)).toBe(schema);
});

test("exactly the objects at the pattern are kept, whatever the JSON holds", () => {
  const odd = fc.jsonValue({ maxDepth: 3, stringUnit: fc.constantFrom(...'"\\[]{},: \nab') });
  const item = fc.oneof(odd, fc.record({ a: odd, b: fc.oneof(odd, fc.dictionary(fc.constantFrom("a", "b"), odd)) }));
  const property = fc.property(fc.array(item), odd, fc.nat(2), (items, other, indent) => {
    const source = JSON.stringify({ b: other, a: items }, null, indent);
    const [json, expected] = [JSON.parse(source), JSON.parse(source)];
    keepVerbatim({ json, source }, ["a", "*", "b"]);
    expect(json.a.map((one) => one?.b instanceof Verbatim)).toEqual(
      expected.a.map((one) => Object(one?.b) === one?.b && !Array.isArray(one.b)),
    );
    expect(JSON.parse(stringifyVerbatim(json))).toEqual(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
