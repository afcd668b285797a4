import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { AnswerParser } from "../../src/frontend/output/parser.ts";

const object = (properties, rest) => ({ type: "object", properties, ...rest });
const tools = [
  { name: "add", parameters: object({ a: { type: "integer" }, b: { type: "integer" } }) },
  { name: "write", parameters: object({ path: { type: "string" }, text: { type: "string" } }) },
  {
    name: "typed",
    parameters: object(
      {
        maybe: { anyOf: [{ type: "integer" }, { type: "null" }] },
        label: { type: ["string", "null"] },
        point: { $ref: "#/$defs/point" },
        flag: { type: "boolean" },
        code: { type: "string" },
        either: { oneOf: [{ type: "string" }, { type: "array" }] },
        level: { enum: ["1", "2"] },
        loop: { $ref: "#/properties/loop" },
      },
      { $defs: { point: object({ x: { type: "number" } }) } },
    ),
  },
];

const xml = (name, values) =>
  `<tool_call>\n<function=${name}>\n${Object.entries(values)
    .map(([key, value]) => `<parameter=${key}>\n${value}\n</parameter>\n`)
    .join("")}</function>\n</tool_call>`;
const ADD = xml("add", { a: 1, b: 2 });
const ADDED = ["add", '{"a": 1, "b": 2}'];

function read(chunks, { ending = "whole", ...shape } = {}) {
  const parser = new AnswerParser({ reasoning: "none", callForm: "xml", tools, singleCall: false, ...shape });
  const pieces = chunks.flatMap((chunk, at) => parser.push(chunk, at === chunks.length - 1 ? ending : undefined));
  const of = (type) => pieces.filter((piece) => piece.type === type);
  const joined = (list) => list.map(({ text }) => text).join("");
  const calls = of("toolCallStart").map(({ index, name }) => [
    name,
    joined(of("toolCallDelta").filter((delta) => delta.index === index)),
  ]);
  for (const { index, call } of of("toolCall")) expect([call.name, call.arguments]).toEqual(calls[index]);
  return { reasoning: joined(of("reasoning")), text: joined(of("text")), calls, whole: of("toolCall").length };
}

/** Reads it whole, a character at a time, and cut in two at every offset. */
function expectParsed(text, shape, { calls = [], ...rest }) {
  const wanted = { reasoning: "", text: "", calls, whole: calls.length, ...rest };
  const characters = [...text];
  const cuts = characters.map((_, at) => [characters.slice(0, at).join(""), characters.slice(at).join("")]);
  for (const chunks of [[text], [...characters, ""], ...cuts])
    expect(read(chunks, shape), JSON.stringify(chunks)).toEqual(wanted);
}

describe("reasoning", () => {
  const open = { reasoning: "open" };
  test.each([
    ["is apart from the answer", "Hm.\n\nSo.\n</think>\n\nYes \n", open, { reasoning: "Hm.\n\nSo.", text: "Yes \n" }],
    [
      "may be opened by the model",
      "<think>\nHm.\n</think>\n\nYes",
      { reasoning: "possible" },
      { reasoning: "Hm.", text: "Yes" },
    ],
    ["or not", " <thin air> </think>", { reasoning: "possible" }, { text: " <thin air> </think>" }],
    ["ends in a call, unclosed", `Add.\n${ADD}`, open, { reasoning: "Add.", calls: [ADDED] }],
    [
      "ends in calls, closed after them",
      `Add.\n${ADD}\n${ADD}\n</think>\n`,
      open,
      { reasoning: "Add.", calls: [ADDED, ADDED] },
    ],
    [
      "mentions the tags",
      "Use <tool_call> and <function=add> here.</think>No.",
      open,
      { reasoning: "Use <tool_call> and <function=add> here.", text: "No." },
    ],
    [
      "drafts a call",
      `Try:\n${ADD}\nGood.\n</think>\n\n${ADD}`,
      open,
      { reasoning: `Try:\n${ADD}\nGood.`, calls: [ADDED] },
    ],
    [
      "breaks off a draft",
      `<tool_call><function=add><parameter=a></think>${ADD}`,
      open,
      { reasoning: "<tool_call><function=add><parameter=a>", calls: [ADDED] },
    ],
    ["is cut after a draft", ADD, { ...open, ending: "cut" }, { reasoning: ADD }],
  ])("%s", (_, text, shape, wanted) => expectParsed(text, shape, wanted));
});

describe("calls in XML", () => {
  const value = 'a </function> b\n</parameter> "c" \\ 🦙\n';
  const written = (text) => ["write", `{"text": ${JSON.stringify(text)}}`];
  test.each([
    [
      "after a sentence",
      `Sure.\n\n${ADD}\n${xml("write", { text: value })}\n`,
      {},
      { text: "Sure.", calls: [ADDED, written(value)] },
    ],
    ["with text after", `A\n${ADD}\nB`, {}, { text: "A\nB", calls: [ADDED] }],
    [
      "with a closing tag at the end of a value",
      xml("write", { text: "x</parameter>" }),
      {},
      { calls: [written("x</parameter>")] },
    ],
    ["with an empty value", xml("write", { text: "" }), {}, { calls: [written("")] }],
    ["in the model's order", xml("add", { b: 2, a: 1 }), {}, { calls: [["add", '{"b": 2, "a": 1}']] }],
    [
      "on one line",
      "<tool_call><function=add><parameter=a>1</parameter><parameter=b>2</parameter></function></tool_call>",
      {},
      { calls: [ADDED] },
    ],
    ["without the outer tags", ADD.replace(/<\/?tool_call>/g, ""), {}, { calls: [ADDED] }],
    ["without the last inner tag", ADD.replace("2\n</parameter>", "2"), {}, { calls: [ADDED] }],
    ["with JSON inside", `<tool_call>\n<function=add>\n${ADDED[1]}\n</function>\n</tool_call>`, {}, { calls: [ADDED] }],
    ["of a tool that was not declared", xml("other", {}), {}, { calls: [["other", "{}"]] }],
    [
      "only mentioned",
      "Write <tool_call> or <function=add> or <tool_call><function=x>.",
      {},
      { text: "Write <tool_call> or <function=add> or <tool_call><function=x>." },
    ],
    ["with no tools", ADD, { tools: [] }, { text: ADD }],
    ["one at most", `${ADD}\n${ADD}`, { singleCall: true }, { calls: [ADDED] }],
    [
      "cut off",
      xml("write", { text: "abc" }).split("\n</p")[0],
      { ending: "cut" },
      { calls: [["write", '{"text": "abc']], whole: 0 },
    ],
  ])("%s", (_, text, shape, wanted) => expectParsed(text, shape, wanted));

  test.each([
    [
      { maybe: 7, label: 42, point: '{"x":1}', flag: "True", code: "007" },
      { maybe: 7, label: "42", point: { x: 1 }, flag: true, code: "007" },
    ],
    [
      { maybe: "None", label: "null", code: "null", level: 1, either: "[1]" },
      { maybe: null, label: null, code: "null", level: "1", either: [1] },
    ],
    [
      { maybe: "many", label: "nullable", either: 5, unknown: 5, loop: "x" },
      { maybe: "many", label: "nullable", either: "5", unknown: 5, loop: "x" },
    ],
  ])("typed by the schema: %j", (values, wanted) => {
    const text = xml("typed", values);
    for (const chunks of [[text], [...text]]) expect(JSON.parse(read(chunks).calls[0][1])).toEqual(wanted);
  });

  test("a large whole number keeps its digits", () => {
    expect(read([xml("add", { a: "12345678901234567891" })]).calls).toEqual([["add", '{"a": 12345678901234567891}']]);
  });
});

describe("calls in JSON", () => {
  const json = (body) => `<tool_call>\n${body}\n</tool_call>`;
  const nested = String.raw`{"text": "} </tool_call> \" \\", "path": [{"a": []}]}`;
  test.each([
    [
      "after a sentence",
      `Sure.\n${json(`{"name": "add", "arguments": ${ADDED[1]}}`)}\n${json(`{"name": "write", "arguments": ${nested}}`)}`,
      { text: "Sure.", calls: [ADDED, ["write", nested]] },
    ],
    ["with the name last", json('{"arguments": {"a": 1}, "name": "add"}'), { calls: [["add", '{"a":1}']] }],
    ["with arguments as a string", json(JSON.stringify({ name: "add", arguments: ADDED[1] })), { calls: [ADDED] }],
    ["with no arguments", json('{"name": "add"}'), { calls: [["add", "{}"]] }],
    [
      "with a raw line end",
      json('{"name": "write", "arguments": {"text": "a\nb"}}'),
      { calls: [["write", String.raw`{"text": "a\nb"}`]] },
    ],
    ["short of the last brace", json(`{"name": "add", "arguments": ${ADDED[1]}`), { calls: [ADDED] }],
    ["that are none", json("{oops}"), { text: json("{oops}") }],
  ])("%s", (_, text, wanted) => expectParsed(text, { callForm: "json" }, wanted));
});

test.each([
  ["xml", "<tool_call>\n<function=write>\n<parameter=text>\n", (text) => text],
  ["json", '<tool_call>\n{"name": "write", "arguments": {"text": "', (text) => JSON.stringify(text).slice(1, -1)],
])("in %s, the name comes first and a long value comes as it is written", (callForm, head, spell) => {
  const parser = new AnswerParser({ reasoning: "none", callForm, tools, singleCall: false });
  expect(parser.push(head)[0]).toMatchObject({ type: "toolCallStart", name: "write" });
  parser.push("x");
  for (let line = 0; line < 4000; line++) {
    expect(parser.push(spell('\n"a\\b'))).toEqual([{ type: "toolCallDelta", index: 0, text: String.raw`\n\"a\\b` }]);
  }
});

test("any mix of markup reads the same however it is cut, and whole calls in XML are JSON", () => {
  const unit = fc.constantFrom(
    ...[
      "<tool_call>",
      "</tool_call>",
      "<function=write>",
      "<function=",
      "</function>",
      "<parameter=text>",
      "<parameter=a>",
      "</parameter>",
      "</think>",
      "<think>",
      ADD,
    ],
    ...['{"name": "add", "arguments": ', "{", "}", '"', "\\", "\n", " ", "x", "<"],
  );
  const shapes = fc.record({
    reasoning: fc.constantFrom("open", "possible", "none"),
    callForm: fc.constantFrom("xml", "json"),
    ending: fc.constantFrom("whole", "cut"),
  });
  const same = fc.property(fc.string({ unit, maxLength: 16, size: "max" }), shapes, (text, shape) => {
    const whole = read([text], shape);
    expect(read([...text, ""], shape)).toEqual(whole);
    if (shape.callForm === "xml") for (const [, json] of whole.calls.slice(0, whole.whole)) JSON.parse(json);
  });
  fc.assert(same, { seed: 1, numRuns: 3000 });
});
