import { afterAll, describe, expect, test } from "vitest";
import { maskedModel, writeCall } from "../support/masked-model.ts";

const models = { xml: maskedModel("xml"), json: maskedModel("json") };
afterAll(() => Promise.all(Object.values(models).map(({ model }) => model.close())));

const text = { type: "string" };
const toolOf = (name, properties, rest) => ({
  name,
  parameters: { type: "object", properties, required: Object.keys(properties) },
  ...rest,
});
const say = toolOf("say", { a: { ...text, pattern: "^[a-z]+$", maxLength: 3 } }, { strict: true });

describe.each(["xml", "json"])("with calls in %s", (form) => {
  const { verdict, replay } = models[form];
  const call = (values, name = "say") => writeCall(form, name, values);
  const judge = (request, texts) => Promise.all(texts.map((one) => verdict(request, one)));

  test("a strict call is held to its schema, and the text around it is free", async () => {
    const answers = [{ a: "abc" }, { a: "abcd" }, { a: "A" }, {}, { a: "a", b: 1 }].map((values) => call(values));
    const texts = [...answers, call({ a: "a" }, "shout")].map(
      (one) => `Any "text".\n${call({ a: "a" })}\n${one}\nMore.`,
    );
    expect(await judge({ tools: [say] }, texts)).toEqual(["valid", ...Array(5).fill("masked")]);
  });

  test("an example in a code fence, or a mention of the tag, is not held to the schema", async () => {
    const wrong = call({ b: 1 }, "example");
    const fenced = `Like so:\n\`\`\`xml\n${wrong}\n\`\`\`\n`;
    const texts = [`${fenced}That is all.`, "The tag <tool_call> opens one.", fenced + wrong, `Now: ${wrong}`];
    expect(await judge({ tools: [say] }, texts)).toEqual(["valid", "valid", "masked", "masked"]);
  });

  test("a required call comes after the reasoning, and not inside it", async () => {
    const request = { tools: [say], toolChoice: "required", thinking: true };
    const open = form === "json" ? "<think>" : "";
    const good = call({ a: "a" });
    const texts = [`Hm.\n</think>\n\n${good}\n${good}`, `Hm.\n${good}`, "Hm.\n</think>\n\nNo."].map(
      (one) => open + one,
    );
    expect(await judge(request, texts)).toEqual(["valid", "masked", "masked"]);
  });

  test("an odd tool leaves the others exact, and its own call ends in an error that says why", async () => {
    const tools = [
      toolOf("odd", { a: { $ref: "#/nowhere" } }, { strict: true }),
      toolOf("set", { a: { type: "array", uniqueItems: true } }, { strict: true }),
      toolOf("lax", { a: { type: "dict" } }),
      say,
    ];
    const texts = [
      call({ a: "a" }),
      call({ a: "A" }),
      call({ a: 1 }, "lax"),
      call({ a: 1 }, "odd"),
      call({ a: [1, 1] }, "set"),
    ];
    expect(await judge({ tools }, texts)).toEqual([
      "valid",
      "masked",
      "valid",
      expect.stringMatching(/^the call of "odd" can't be checked against its schema: "\$ref" points to/),
      expect.stringMatching(/^the call of "set" does not fit its schema: "uniqueItems" fails at #\/a/),
    ]);
    expect(await verdict({ tools, toolChoice: { name: "odd" } }, "")).toMatch(/^the schema of the tool "odd" can't be/);
  });

  test("a tool with more parameters than can come in any order takes them in the schema's", async () => {
    const properties = Object.fromEntries(Array.from({ length: 70 }, (_, index) => [`p${index}`, { type: "integer" }]));
    const tools = [{ name: "say", strict: true, parameters: { properties, required: ["p68"] } }];
    expect(await judge({ tools }, [call({ p1: 1, p68: 2, p69: 3 }), call({ p1: 1 })])).toEqual(["valid", "masked"]);
  });

  test("a tool's name may have spaces and signs", async () => {
    const name = "@acme/Bob's search (v2) {é}";
    for (const strict of [false, true]) {
      const { calls } = await replay({ tools: [toolOf(name, { a: text }, { strict })] }, call({ a: "b" }, name));
      expect(calls).toMatchObject([{ name, arguments: '{"a": "b"}' }]);
    }
  });

  test("a parameter follows its grammar", async () => {
    const lark = 'start: "BEGIN" LF line+ "END" LF?\nline: "+" /(.*)/ LF\n%import common.LF';
    const tools = [
      toolOf("patch", { input: text }, { grammars: { input: { lark } } }),
      toolOf("run", { input: text }, { grammars: { input: { lark: String.raw`start: /x[\s\S]+/` } } }),
      toolOf("count", { input: text }, { grammars: { input: { regex: "[0-9\n]+" } } }),
    ];
    const good = { patch: 'BEGIN\n+a "b" </c>\n+\nEND\n', run: "x = 1\ny", count: "1\n2" };
    for (const [name, input] of Object.entries(good)) {
      const { calls } = await replay({ tools }, call({ input }, name));
      expect(calls.map((one) => JSON.parse(one.arguments))).toEqual([{ input }]);
      expect(await verdict({ tools }, call({ input: `-${input}` }, name))).toMatch(
        form === "xml" ? "masked" : `"input" in the call of "${name}" does not follow its grammar`,
      );
    }
  });
});

test("a raw string that would be read as another of its types must be valid as that type", async () => {
  const tools = [
    toolOf(
      "say",
      { a: { anyOf: [text, { type: "integer", minimum: 10 }, { items: { type: "null" } }] } },
      { strict: true },
    ),
  ];
  const verdicts = ["12", "5 apples", "[null]", "[INFO]", "5", "[1]"].map((a) =>
    models.xml.verdict({ tools }, writeCall("xml", "say", { a })),
  );
  expect(await Promise.all(verdicts)).toEqual(["valid", "valid", "valid", "valid", "masked", "masked"]);
});

test("a call without its outer tag is held to its schema too", async () => {
  const bare = (a) => writeCall("xml", "say", { a }).replace("<tool_call>", "So:");
  const verdicts = await Promise.all(["a", "A"].map((a) => models.xml.verdict({ tools: [say] }, bare(a))));
  expect(verdicts).toEqual(["valid", "masked"]);
});
