import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseSpelled } from "../src/protocols/spelling.ts";
import { serveScripted } from "./scripted.ts";

const SENT = `{"properties":{"z":{"default":1.0,"maximum":1E3},"2":{"enum":[0.50,12345678901234567890]},"1":{},"__proto__":{}}}`;
/** Python's `json.dumps(json.loads(SENT))`, which is what a template gives in Transformers. */
const RENDERED = `{"properties": {"z": {"default": 1.0, "maximum": 1000.0}, "2": {"enum": [0.5, 12345678901234567890]}, "1": {}, "__proto__": {}}}`;
const question = '[{"role":"user","content":"Go"}]';

test("a template sees a tool's schema as it would in Transformers, through each API", async () => {
  const { model, url } = await serveScripted([["Hi"]]);
  const prompts = [];
  const chat = model.chat.bind(model);
  model.chat = async function* (request) {
    prompts.push(model.detokenize(await model.tokenizeChat(request)));
    yield* chat({ ...request, maxTokens: 1 });
  };
  for (const [route, body] of Object.entries({
    "/v1/chat/completions": `{"messages":${question},"tools":[{"function":{"name":"f","parameters":${SENT}}}]}`,
    "/v1/responses": `{"tools":[{"type":"function","name":"f","parameters":${SENT}}],"input":"Go"}`,
    "/v1/messages": `{"messages":${question},"tools":[{"name":"f","input_schema":${SENT}}]}`,
  })) {
    expect((await fetch(url + route, { method: "POST", body })).status).toBe(200);
    expect(prompts.pop()).toContain(`"parameters": ${RENDERED}`);
  }
});

test("an answer has integer-like properties in the schema's order", async () => {
  const { url } = await serveScripted([["Hi"]]);
  const schema = `{"properties":{"z":{"const":1.0},"2":{"$ref":"#/properties/z"},"1":{"const":{"4":1,"3":1}}},"required":["z","2","1"]}`;
  const tool = `{"function":{"name":"f","parameters":{"properties":{"a":${schema.replace("#", "#/properties/a")}},"required":["a"]}}}`;
  const chat = `"messages":${question},"enable_thinking":false`;
  for (const [route, fields] of [
    ["completions", `"prompt":"a","guided_json":${JSON.stringify(schema)}`],
    ["chat/completions", `${chat},"response_format":{"type":"json_schema","json_schema":{"schema":${schema}}}`],
    ["chat/completions", `${chat},"tools":[${tool}],"tool_choice":{"type":"function","function":{"name":"f"}}`],
  ]) {
    const reply = await fetch(`${url}/v1/${route}`, { method: "POST", body: `{${fields},"seed":1,"max_tokens":1000}` });
    const [{ text, message }] = (await reply.json()).choices;
    const answer = text ?? message.tool_calls?.[0].function.arguments ?? message.content;
    expect(answer.replace(/\s/g, "")).toContain('{"z":1,"2":1,"1":{"4":1,"3":1}}');
  }
});

test("any JSON has its plain value, and is written back as it was read", () => {
  const { text } = fc.letrec((tie) => ({
    text: fc.oneof({ maxDepth: 4 }, fc.constantFrom(...'1 1.0 -0 1e3 0.5 null true "a" "\\"]"'.split(" ")), tie("all")),
    all: fc.oneof(
      fc.array(tie("text"), { maxLength: 3 }).map((items) => `[${items}]`),
      fc
        .uniqueArray(fc.tuple(fc.constantFrom("2", "1", "a", "__proto__", ""), tie("text")), {
          selector: ([key]) => key,
        })
        .map((members) => `{${members.map(([key, value]) => `"${key}":${value}`)}}`),
    ),
  }));
  const property = fc.property(text, (member) => {
    const source = `[${member}]`;
    expect(structuredClone(parseSpelled(source))).toEqual(JSON.parse(source));
    expect(JSON.stringify(parseSpelled(source))).toBe(source);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
