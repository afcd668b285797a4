import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  ADD,
  ADDED,
  atomsOf,
  expectParsed,
  json,
  parserOf,
  plain,
  read,
  spelled,
  tokensOf,
  xml,
} from "../support/parsing.ts";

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
    [
      "ends only at the token",
      `${spelled("Say </think> now.")}\n</think>\n\nYes`,
      open,
      { reasoning: "Say </think> now.", text: "Yes" },
    ],
    [
      "or at the spelling, where there is no token",
      spelled("Hm.</think>Yes"),
      { ...open, hasTokens: false },
      { reasoning: "Hm.", text: "Yes" },
    ],
    [
      "is opened only by the token",
      spelled("<think>a</think>"),
      { reasoning: "possible" },
      { text: "<think>a</think>" },
    ],
    ["has its tags twice", "<think>\nHm.\n</think>\n</think>\n\nYes", open, { reasoning: "Hm.", text: "Yes" }],
    ["ends in a fence", `\`\`\`\n${ADD}`, open, { reasoning: `\`\`\`\n${ADD}` }],
    ["is cut at a call's tag", "Add.\n<tool_call>", { ...open, ending: "cut" }, { reasoning: "Add." }],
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
});

describe("calls in JSON", () => {
  const nested = String.raw`{"text": "} </tool_call> \" \\", "path": [{"a": []}]}`;
  test.each([
    [
      "after a sentence",
      `Sure.\n${json(`{"name": "add", "arguments": ${ADDED[1]}}`)}\n${json(`{"name": "write", "arguments": ${nested}}`)}`,
      { text: "Sure.", calls: [ADDED, ["write", nested]] },
    ],
    ["with the name last", json('{"arguments": {"a": 1}, "name": "add"}'), { calls: [["add", '{"a": 1}']] }],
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
  const parser = parserOf({ callForm });
  expect(parser.push(head)[0]).toMatchObject({ type: "toolCallStart", name: "write" });
  parser.push("x");
  for (let line = 0; line < 4000; line++) {
    expect(parser.push(spell('\n"a\\b'))).toEqual([{ type: "toolCallDelta", index: 0, text: String.raw`\n\"a\\b` }]);
  }
});

describe("a call that is quoted as code", () => {
  const indented = (text, prefix) => text.replace(/^/gm, prefix);
  const QUOTES = {
    "a fence": (call) => `\`\`\`\n${call}\n\`\`\``,
    "a fence with a language and CRLF": (call) => `\`\`\`xml\r\n${call}\r\n\`\`\` \r`,
    tildes: (call) => `~~~\n\`\`\`\n${call}\n~~~~`,
    "a long fence around a short one": (call) => `\`\`\`\`\n\`\`\`\nx\n\`\`\`\n${call}\n\`\`\`\``,
    "Markdown with a fence inside": (call) => `\`\`\`md\n\`\`\`xml\nx\n\`\`\`\n${call}\n\`\`\``,
    "a fence with a deeper one inside": (call) => `\`\`\`py\n    \`\`\`\n${call}\n\`\`\``,
    "a fence in a list": (call) => `1. \`\`\`\n${indented(call, "   ")}\n   \`\`\``,
    "a fence in a block quote": (call) => indented(`\`\`\`\n${call}\n\`\`\``, "> "),
    "a fence opened and closed in a line of text": (call) => `So: \`\`\`xml\n${call}\`\`\``,
    "a fence that starts with the call": (call) => `\`\`\`${call}\n\`\`\``,
    "an inline span": (call) => `Write \`${call}\` there.`,
    "an indented block": (call) => `\n${indented(call, "    ")}\n`,
  };
  const bare = ADD.replace(/\n?<\/?tool_call>\n?/g, "");
  test.each(Object.entries(QUOTES))("in %s is text, and a call after it is a call", (_, quote) => {
    const inJson = json(`{"name": "add", "arguments": ${ADDED[1]}}`);
    for (const [call, callForm] of [
      [ADD, "xml"],
      [spelled(ADD), "xml"],
      [bare, "xml"],
      [inJson, "json"],
    ]) {
      const text = `Like this:\n${quote(call)}\nThat is all.`;
      expect(
        read(
          tokensOf(atomsOf(text), () => false),
          { callForm },
        ),
      ).toMatchObject({ text: plain(text), calls: [] });
      expectParsed(`${text}\n\n${ADD}`, { callForm }, { text: plain(text), calls: [ADDED] });
    }
  });

  test.each([
    ["in a fence that never closes is text", `\`\`\`\n${ADD}`, {}, { text: `\`\`\`\n${ADD}` }],
    ["in a fence that the prompt opened is text", ADD, { answerStart: "```xml\n" }, { text: ADD }],
    ["is not made so by a stray backtick", `A \` b\n${ADD}`, {}, { text: "A ` b", calls: [ADDED] }],
    ["or by a span of three", `\`\`\`a\`\`\`\n${ADD}`, {}, { text: "```a```", calls: [ADDED] }],
    [
      "or by a fence in a value",
      `${xml("write", { text: "```" })}\n${ADD}`,
      {},
      { calls: [["write", '{"text": "```"}'], ADDED] },
    ],
  ])("%s", (_, text, syntax, wanted) => expectParsed(text, syntax, wanted));
});

describe("markup that nearly is a call", () => {
  const WRITE = xml("write", { path: "p", text: "t" });
  const WRITTEN = ["write", '{"path": "p", "text": "t"}'];
  test.each([
    ["a spare closing tag", WRITE.replaceAll("</parameter>", "</parameter>\n</parameter>")],
    ["the same on one line", WRITE.replaceAll("\n", "").replaceAll("</parameter>", "</parameter></parameter>")],
    ["a closing tag of another name too", WRITE.replaceAll("</parameter>", "</parameter>\n</invoke>")],
    ["spare outer tags", `<tool_call>\n${WRITE}\n</function>\n</tool_call>`],
    ["no closing tags for parameters", WRITE.replaceAll("</parameter>\n", "")],
    ["none for the function", WRITE.replace("</function>\n", "")],
    ["only the outer closing tag", WRITE.replace(/<\/(parameter|function)>\n/g, "")],
    ["only the function's", WRITE.replace(/\n<\/(parameter|tool_call)>/g, "")],
    ["only the parameters'", WRITE.replace(/\n<\/(function|tool_call)>/g, "")],
    ["parameters closed by name", WRITE.replace("</parameter>", "</path>").replace("</parameter>", "</text>")],
    [
      "parameters as elements",
      "<tool_call>\n<function=write>\n<path>p</path>\n<text>t</text>\n</function>\n</tool_call>",
    ],
    ["names as attributes", WRITE.replace(/=(\w+)>/g, ' name="$1">')],
    ["names in quotes", WRITE.replace(/=(\w+)>/g, '="$1">')],
    ["tags without their bracket", WRITE.replace(/=(\w+)>/g, "=$1")],
    ["a namespace", WRITE.replace("=write", "=functions.write")],
    ["CRLF", WRITE.replaceAll("\n", "\r\n")],
    ["outer tags in ordinary tokens", spelled(WRITE)],
    ["the JSON form", json(`{"name": "write", "arguments": ${WRITTEN[1]}}`)],
    ["Python's quotes", json("{'name': 'write', 'arguments': {'path': 'p', 'text': 't'}}")],
    ["slips in the arguments", json(`{"name": "write", "arguments": {path: 'p', "text": "t",}}}`)],
    ["OpenAI's shape", json(`{"type": "function", "function": {"name": "write", "arguments": ${WRITTEN[1]}}}`)],
    ["arguments beside the name", json('{"name": "write", "path": "p", "text": "t"}')],
  ])("arrives with %s", (_, text) => expectParsed(text, {}, { calls: [WRITTEN] }));

  test("two functions in one pair of outer tags are two calls", () => {
    expectParsed(`${ADD}${WRITE}`.replace("</tool_call><tool_call>\n", ""), {}, { calls: [ADDED, WRITTEN] });
  });

  test.each([
    ["a whole call", `See:\n${ADD}\n${spelled(ADD)}\nDone.`],
    ["two calls in JSON", `${json("{}")}\n${json("{}")}`],
    ["a parameter that the tool doesn't have, or has had", "a\n<parameter=x>\nb\n<parameter=text>\nc"],
    ["closing tags in ordinary tokens", spelled("a\n</function>\n</tool_call>\nb")],
    ["a tag in a string of code", 'find("<function=")'],
  ])("is part of a value that holds %s", (_, text) => {
    expectParsed(xml("write", { text }), {}, { calls: [["write", `{"text": ${JSON.stringify(plain(text))}}`]] });
  });

  test("is part of a value that a grammar shaped", () => {
    const text = "a\n<parameter=path>\nb\n</function>\n</tool_call>";
    expectParsed(
      xml("write", { text }),
      { constrainedCalls: true },
      { calls: [["write", `{"text": ${JSON.stringify(text)}}`]] },
    );
  });

  test.each([
    "<tool_call>\n<function=add>\none and two\n</function>\n</tool_call>",
    "<function=add> is how a call begins.",
    "<tool_call>\n<function=add>\n<parameter=a>\n1",
    "<tool_call>\n<parameter=a>\n1\n</parameter>\n</tool_call>",
    json('{"name": "add", "arguments": {"a": one two}}'),
    json('{"name": "add", "arguments": [1, 2]}'),
    spelled(json(`{"name": "add", "arguments": ${ADDED[1]}}`)),
    "Done.\n<tool_call>",
  ])("comes back as text if it can't be recovered: %j", (text) => expectParsed(text, {}, { text: plain(text) }));

  test("comes back as text, and is never completed, if the model ends its turn in a streamed value", () => {
    const text = "<tool_call>\n<function=write>\n<parameter=text>\nhalf";
    expectParsed(text, {}, { text, calls: [["write", '{"text": "half']], whole: 0 });
  });
});

test.each([
  ["xml", xml("write", { path: "p", text: "t" })],
  ["xml", xml("write", { path: "p", text: "t" }).replace("<tool_call>\n", "")],
  ["json", json('{"name": "write", "arguments": {"path": "p", "text": "t"}}')],
])("wherever a call in %s is cut, no markup comes out, and the answer is not done (%#)", (callForm, call) => {
  const atoms = atomsOf(call);
  for (let count = call.startsWith("<f") ? 2 : 1; count < atoms.length; count++) {
    const tokens = ["Sure.\n\n", ...atoms.slice(0, count)];
    const { text, calls } = read(tokens, { callForm, ending: "cut" });
    expect(text, tokens.join("")).toBe("Sure.");
    expect('{"path": "p", "text": "t"}'.startsWith(calls[0]?.[1] ?? ""), tokens.join("")).toBe(true);
    const parser = parserOf({ callForm, singleCall: true });
    for (const [at, token] of tokens.entries()) parser.push(token, at === count ? "cut" : undefined);
    expect(parser.done).toBe(false);
  }
});

test("any mix of markup reads the same however it is cut into tokens, and whole calls are JSON", async () => {
  const tags = ["<tool_call>", "</tool_call>", "<think>", "</think>"];
  const unit = fc.constantFrom(
    ...[...tags, ...tags.map(spelled), ADD, "<function=write>", "<function=", "</function>"],
    ...["<parameter=text>", "<parameter=a>", "\n<parameter=path>\n", "</parameter>", "</text>", "<path>"],
    ...["<tool_call>\n<function=write>\n<parameter=text>\n", '<tool_call>{"name": "write", "arguments": {"text": '],
    ...[
      '{"name": "add", "arguments": ',
      "{",
      "}",
      "[",
      ",",
      ":",
      '"',
      "'",
      "\\",
      "\\u00e",
      "\n",
      "\r\n",
      " ",
      "1",
      "<",
    ],
    ...["```", "\n```\n", "`", "~~~", "🦙", "𐀀"],
  );
  const syntaxes = fc.record({
    reasoning: fc.constantFrom("open", "possible", "none", "none"),
    callForm: fc.constantFrom("xml", "json"),
    ending: fc.constantFrom("whole", "cut"),
    hasTokens: fc.boolean(),
    singleCall: fc.boolean(),
    constrainedCalls: fc.constantFrom(false, false, true),
  });
  const texts = fc.string({ unit, maxLength: 16, size: "max" });
  const same = fc.property(
    texts,
    syntaxes,
    fc.array(fc.boolean(), { minLength: 7, maxLength: 7 }),
    (text, syntax, cuts) => {
      const atoms = atomsOf(text);
      const whole = read(
        tokensOf(atoms, () => false),
        syntax,
      );
      expect(read([...tokensOf(atoms, () => true), ""], syntax)).toEqual(whole);
      expect(
        read(
          tokensOf(atoms, (at) => cuts[at % 7]),
          syntax,
        ),
      ).toEqual(whole);
      expect([whole.text, whole.reasoning].every((part) => part.isWellFormed())).toBe(true);
      expect(whole.calls.join()).not.toContain("\\ud800");
    },
  );
  await fc.assert(same, { seed: 1, numRuns: 2000 });
});
