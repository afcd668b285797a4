// A model with random weights writes noise, so whatever is well formed here is the masks' doing.
import Ajv from "ajv";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { RequestError } from "../../src/errors.ts";
import { TextModel } from "../../src/frontend/model.ts";
import { Tokenizer } from "../../src/frontend/text/tokenizer.ts";
import { openModel } from "../../src/models/open.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { gather } from "../support/models.ts";
import { QWEN3, QWEN35 } from "../support/templates.ts";
import { writeTinyModel } from "../support/tiny-models.ts";

const opened = await openModel(writeTinyModel("hybrid"));
const tokenizer = new Tokenizer(opened.vocabulary);
const models = {};
beforeAll(async () => {
  for (const [form, chatTemplate] of Object.entries({ xml: QWEN35, json: QWEN3 })) {
    const engine = await startEngine(opened.description, { device: "cpu", threads: 1, kvTokens: 8192 });
    models[form] = new TextModel({ ...opened, chatTemplate }, tokenizer, engine);
  }
});
afterAll(() => Promise.all(Object.values(models).map((model) => model.close())));

/** Strings, lists and turns would otherwise go on for long. */
const logitBias = { 34: 12, 44: 2, 93: 3, 125: 3, [opened.vocabulary.eos]: 2 };
const ask = (model, request) =>
  gather(
    model.chat({
      messages: [{ role: "user", content: "Go" }],
      thinking: false,
      temperature: 3,
      topK: 0,
      topP: 1,
      presencePenalty: 0,
      maxTokens: 1500,
      logitBias,
      ...request,
    }),
  );
const seeded = (count, run) => Promise.all(Array.from({ length: count }, (_, seed) => run(seed)));
const object = (properties, required, rest) => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
  ...rest,
});

function expectFits(schema, json) {
  const validate = new Ajv().compile(schema);
  expect(() => JSON.parse(json), json).not.toThrow();
  expect(validate(JSON.parse(json)), JSON.stringify([json, validate.errors])).toBe(true);
}

const city = object(
  {
    city: { type: "string" },
    code: { type: "string", minLength: 6, maxLength: 8 },
    mark: { type: "string", pattern: "^[^a]\\s.{4}$" },
    size: { type: "integer", minimum: 3, maximum: 40 },
    tags: { type: "array", items: { $ref: "#/$defs/tag" }, maxItems: 3 },
  },
  ["city", "code", "mark", "tags"],
  { $defs: { tag: { enum: ['é"🦙', "éa", null, 2] } } },
);

test("answers fit their schema, beside one that has none", async () => {
  const alone = await ask(models.xml, { seed: 99, maxTokens: 30 });
  const [beside, answers] = await Promise.all([
    ask(models.xml, { seed: 99, maxTokens: 30 }),
    seeded(8, (seed) => ask(models.xml, { seed, format: { schema: city } })),
  ]);
  for (const { text } of answers) expectFits(city, text);
  expect(new Set(answers.map(({ text }) => text)).size).toBe(8);
  expect(beside.tokens).toEqual(alone.tokens);
});

test("text that a schema forces is drafted, and the answer is that of plain decoding", async () => {
  const flags = Object.fromEntries(
    ["first", "second", "third"].map((name) => [`${name}_long_name`, { type: "boolean" }]),
  );
  const request = { seed: 1, format: { schema: object(flags, Object.keys(flags)) } };
  const engine = await startEngine(opened.description, {
    device: "cpu",
    threads: 1,
    kvTokens: 2048,
    speculation: false,
  });
  await using plain = new TextModel({ ...opened, chatTemplate: QWEN35 }, tokenizer, engine);
  const before = models.xml.activity().totals.acceptedTokens;
  expect((await ask(models.xml, request)).tokens).toEqual((await ask(plain, request)).tokens);
  expect(models.xml.activity().totals.acceptedTokens - before).toBeGreaterThan(10);
});

test("JSON is an object, in a completion too", async () => {
  const { text, reason } = await gather(models.xml.complete({ prompt: "a", format: "json", logitBias, seed: 1 }));
  expectFits({ type: "object" }, text);
  expect(reason).toBe("stop");
});

describe.each(["xml", "json"])("with calls in %s", (form) => {
  const unclosing = { ...logitBias, [tokenizer.addedId("</think>")]: -100, [opened.vocabulary.eos]: -100 };
  const tools = [
    {
      name: "move",
      parameters: object(
        {
          to: { enum: ["up", "down"] },
          by: { type: "integer", minimum: 0, maximum: 9 },
          fast: { type: "boolean" },
          via: { $ref: "#/$defs/stops" },
        },
        ["to", "by"],
        { $defs: { stops: { type: "array", items: { type: "boolean" }, maxItems: 2 } } },
      ),
    },
    { name: "wait" },
  ];
  const callsOf = ({ all }) => all.flatMap(({ call }) => call ?? []);

  test("reasoning is free and ends at its budget, and then the schema starts", async () => {
    const { all, text, usage } = await ask(models[form], {
      thinking: true,
      thinkingBudget: 12,
      seed: 1,
      logitBias: unclosing,
      format: { schema: city },
    });
    expectFits(city, text);
    expect(all.some(({ type }) => type === "reasoning")).toBe(true);
    expect(usage.reasoningTokens).toBeLessThanOrEqual(14);
  });

  test("a budget alone changes nothing before it", async () => {
    const request = { thinking: true, seed: 1, logitBias: unclosing, ignoreEos: true, maxTokens: 20 };
    const [short, long] = await Promise.all(
      [5, 1000].map((thinkingBudget) => ask(models[form], { ...request, thinkingBudget })),
    );
    const thought = form === "xml" ? 5 : 6;
    expect(short.tokens.slice(0, thought)).toEqual(long.tokens.slice(0, thought));
    expect(tokenizer.decode(short.tokens.slice(thought))).toMatch(/^\n<\/think>\n\n/);
    expect([short.text === "", long.text]).toEqual([false, ""]);
  });

  test("a required call fits its tool, with parameters in any order", async () => {
    const answers = await seeded(10, (seed) => ask(models[form], { tools, toolChoice: "required", seed }));
    for (const answer of answers) expect(answer).toMatchObject({ reason: "toolCalls", text: "" });
    const calls = answers.flatMap(callsOf);
    for (const call of calls) expectFits(call.name === "move" ? tools[0].parameters : { const: {} }, call.arguments);
    expect(new Set(calls.map(({ name }) => name))).toEqual(new Set(["move", "wait"]));
    expect(new Set(calls.map((call) => Object.keys(JSON.parse(call.arguments))[0])).size).toBeGreaterThan(2);
  });

  test("a named tool is called once", async () => {
    for (const answer of await seeded(4, (seed) => ask(models[form], { tools, toolChoice: { name: "move" }, seed }))) {
      expect(callsOf(answer)).toMatchObject([{ name: "move" }]);
    }
  });
});

test.each([
  [{ type: "strin" }, /"type" must be among/],
  [{ $ref: "#/nowhere" }, /"\$ref" points to "#\/nowhere"/],
])("the schema %j is refused before the start, and harms no other request", async (schema, message) => {
  const running = ask(models.xml, { seed: 3, format: { schema: city } });
  const error = await models.xml
    .complete({ prompt: "a", format: { schema } })
    .next()
    .catch((thrown) => thrown);
  expect(error).toBeInstanceOf(RequestError);
  expect(error).toMatchObject({ field: "format", message: expect.stringMatching(message) });
  expectFits(city, (await running).text);
});

test("n answers share their prompt, differ, and are each what their own seed gives", async () => {
  const request = { prompt: "choices ".repeat(30), temperature: 1, maxTokens: 6, ignoreEos: true };
  const { all } = await gather(models.xml.complete({ ...request, n: 3, seed: 10 }));
  const choices = [0, 1, 2].map((choice) => all.filter((event) => event.choice === choice));
  for (const [choice, events] of choices.entries()) {
    const alone = await gather(models.xml.complete({ ...request, seed: 10 + choice }));
    expect(events.flatMap(({ token }) => token ?? [])).toEqual(alone.tokens);
    expect(events.at(-1).usage.cachedTokens).toBe(choice && all[0].promptTokens - 1);
  }
  for await (const event of models.xml.complete({ ...request, maxTokens: 3000, n: 3 }))
    if (event.type === "text") break;
  await expect.poll(() => models.xml.activity().running).toBe(0);
});
