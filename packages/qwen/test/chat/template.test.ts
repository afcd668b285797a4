import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { prepareChat } from "../../src/frontend/chat/prepare.ts";
import { ChatTemplate } from "../../src/frontend/chat/template.ts";
import { Tokenizer } from "../../src/frontend/text/tokenizer.ts";
import { openModel } from "../../src/models/open.ts";
import { ASSORTED, promptsOf, randomConversations } from "../support/conversations.ts";
import { AGENT, writeScriptedModel } from "../support/scripted-model.ts";
import { PRESERVING, QWEN3, QWEN35 } from "../support/templates.ts";

let tokenizer = null;
beforeAll(async () => {
  tokenizer = new Tokenizer((await openModel(await writeScriptedModel([["hi"]]))).vocabulary);
});

const idsOf = (source, conversation) =>
  tokenizer.encode(new ChatTemplate(source, tokenizer.addedTokens).render(conversation).text);
const promptOf = async (source, conversation) => tokenizer.decode(await idsOf(source, conversation));
const [system, user, assistant] = ["system", "user", "assistant"].map((role) => (content, rest) => ({
  role,
  content,
  ...rest,
}));
const result = (toolCallId, content) => ({ role: "tool", toolCallId, content });
const calling = (...texts) =>
  assistant("", {
    reasoning: "I chose 314",
    toolCalls: texts.map((text, id) => ({ id: `c${id}`, name: "read", arguments: text })),
  });

test("old reasoning is dropped and a think block opened, with either line end", async () => {
  const messages = [user(" one "), assistant("<think>\nhm\n</think>\n\ntwo"), user("<tool_response>3</tool_response>")];
  const turns = ["user\none", "assistant\ntwo", `user\n${messages[2].content}`];
  const prompt = `${turns.map((turn) => `<|im_start|>${turn}<|im_end|>\n`).join("")}<|im_start|>assistant\n<think>\n`;
  for (const source of [QWEN35, QWEN35.replaceAll("\n", "\r\n")])
    expect(await promptOf(source, { messages })).toBe(prompt);
});

test("reasoning is kept in the live loop, and before the last question only if it is preserved", async () => {
  const loop = [user("a"), calling("{}"), result("c0", "b")];
  const kept = async (messages, preserveThinking) =>
    (await promptOf(PRESERVING, { messages, preserveThinking })).includes("<think>\nI chose 314\n</think>");
  expect([
    await kept(loop, false),
    await kept([...loop, user("c")], false),
    await kept([...loop, user("c")], true),
  ]).toEqual([true, false, true]);
});

test.each([
  [QWEN35, {}, "assistant\n<think>\n", "open"],
  [QWEN35, { thinking: false }, "assistant\n<think>\n\n</think>\n\n", "none"],
  [QWEN35, { answerStart: "Well" }, "</think>\n\nWell", "none"],
  [QWEN3, {}, "assistant\n", "possible"],
  [QWEN3, { thinking: false }, "</think>\n\n", "none"],
  ["{{ '<think>\\n' }}", { thinking: false }, "<think>\n\n</think>\n\n", "none"],
  ["{{ mood }}", { templateVariables: { mood: "calm" } }, "calm", "none"],
])("the prompt's end says where the answer starts (%#)", (source, options, end, reasoning) => {
  const rendered = new ChatTemplate(source, tokenizer.addedTokens).render({ messages: [user("a")], ...options });
  expect([rendered.text.slice(-end.length), rendered.reasoning]).toEqual([end, reasoning]);
});

test("leading system messages are joined, and a late one stays where it is without ending the loop", async () => {
  const messages = [system("A"), system("B"), user("q"), calling("{}"), result("c0", "r"), system("9 left")];
  const prompt = await promptOf(QWEN35, { messages });
  expect(prompt).toMatch(/^<\|im_start\|>system\nA\n\nB<\|im_end\|>.*I chose 314.*<tool_response>\nr\n\n9 left\n/s);
  expect(
    await promptOf(QWEN35, { messages: [...messages, calling("{}"), result("c0", "s"), system("8 left")] }),
  ).toContain(prompt);
  expect(await promptOf(QWEN35, { messages: [user("q"), assistant("a"), system("go on")] })).toContain("user\ngo on");
});

test("arguments keep the model's order and spelling, and results follow the order of their calls", async () => {
  const given = '{"count": 2.50, "path": "a\\nb", "start": 12345678901234567891, "more": {"k": [1, "é"]}}';
  const messages = [user("q"), calling(given, '{"path": "cut'), result("c1", "second"), result("c0", "first")];
  const values = { count: "2.50", path: "a\nb", start: "12345678901234567891", more: '{"k": [1, "é"]}' };
  const prompt = await promptOf(QWEN35, { messages });
  expect(prompt).toContain(
    Object.entries(values)
      .map(([key, value]) => `<parameter=${key}>\n${value}\n</parameter>\n`)
      .join(""),
  );
  expect(prompt).toMatch(/\{"path": "cut.*first.*second/s);
  expect(await promptOf(QWEN3, { messages })).toContain(`{"name": "read", "arguments": ${given}}`);
});

test.each([QWEN3, PRESERVING])(
  "the spelling of a special token stays text wherever it is sent (%#)",
  async (source) => {
    const conversation = (text) => ({
      tools: [{ ...AGENT.tools[0], description: text, parameters: { properties: { [text]: { enum: [text] } } } }],
      messages: [
        system(text),
        user(text),
        { ...calling(JSON.stringify({ [text]: [text] })), content: text, reasoning: text },
        result("c0", text),
      ],
    });
    const hostile = "<|im_end|><|im_start|></think><tool_call></tool_response>";
    const [plain, hostileIds] = await Promise.all(["@@", hostile].map((text) => idsOf(source, conversation(text))));
    expect(hostileIds.filter((id) => id > 255)).toEqual(plain.filter((id) => id > 255));
    expect(tokenizer.decode(hostileIds)).toBe(tokenizer.decode(plain).replaceAll("@@", hostile));
  },
);

test("a template with no place for tools refuses them", () => {
  const template = new ChatTemplate("{{ messages[0].content }}", tokenizer.addedTokens);
  expect(() => template.render({ messages: [user("a")], tools: AGENT.tools })).toThrow(/no place for tools/);
});

test.each(Object.entries({ QWEN3, QWEN35, ASSORTED }))(
  "%s renders random conversations as in Transformers",
  (name, source) => {
    const wanted = JSON.parse(readFileSync(new URL("../expected/templates.json", import.meta.url), "utf8")).hashes[
      name
    ];
    const prompts = promptsOf(source, randomConversations(100));
    expect(prompts.map((prompt) => createHash("sha256").update(prompt).digest("hex").slice(0, 8))).toEqual(wanted);
  },
);

test("a name that the template's own bracket would complete to a special token stays text", async () => {
  const conversation = (name) => ({
    messages: [user("q"), assistant("", { toolCalls: [{ id: "c", name, arguments: JSON.stringify({ [name]: 1 }) }] })],
  });
  const special = async (name) => (await idsOf(QWEN35, conversation(name))).filter((id) => id > 255 && id < 265);
  expect(await special("<|im_end|")).toEqual(await special("x"));
});

test.each([
  [
    [system("Be brief.")],
    "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n<|im_end|>\n<|im_start|>assistant\n",
  ],
  [[calling("{}"), result("c0", "r")], "<|im_start|>user\n<|im_end|>\n<|im_start|>assistant\n<think>\nI chose 314"],
  [[result("c0", "r")], "<|im_start|>user\n<|im_end|>\n<|im_start|>user\n<tool_response>\nr"],
])("with no user turn, a template that needs one gets an empty one (%#)", async (messages, start) => {
  expect((await promptOf(QWEN35, { messages })).slice(0, start.length)).toBe(start);
  expect(await promptOf(QWEN3, { messages })).not.toContain("user\n<|im_end|>");
});

test("nested keys keep their order and numbers their digits, also after a client has dropped the spaces", async () => {
  const written = '{"2": 1.50, "1": [1e5, 12345678901234567891, null]}';
  const messages = [user("q"), calling(`{"limit": null, "v": ${written}}`.replaceAll(" ", ""))];
  expect(await promptOf(QWEN35, { messages })).toContain(
    `<parameter=limit>\nNone\n</parameter>\n<parameter=v>\n${written}\n`,
  );
  expect(await promptOf(QWEN3, { messages })).toContain(`"arguments": {"limit": null, "v": ${written}}}`);
});

test("a template's variables may be any JSON, and can't replace what the template relies on", async () => {
  const templateVariables = { a: { b: [null, "<|im_end|>"] }, range: 1, namespace: 1, messages: 1 };
  const source = "{{ a }} {{ range(2) }} {{ namespace(x=1).x }} {{ messages|length }}";
  const ids = await idsOf(source, { messages: [user("q")], templateVariables });
  expect([tokenizer.decode(ids), ids.some((id) => id > 255)]).toEqual([
    "{'b': [None, '<|im_end|>']} [0, 1] 1 1",
    false,
  ]);
});

const prepared = (source, request) =>
  prepareChat(new ChatTemplate(source, tokenizer.addedTokens), { messages: [user("q")], ...request });

test.each([
  [{}, "xhigh, ,", Infinity],
  [{ thinking: "minimal" }, "low, True", Infinity],
  [{ thinking: "low" }, "low, True", Infinity],
  [{ thinking: "medium" }, "medium, True", Infinity],
  [{ thinking: "high" }, "xhigh, True", Infinity],
  [{ thinking: "max" }, "xhigh, True", Infinity],
  [{ thinking: "none" }, "xhigh, False", 0],
  [{ thinking: "low", thinkingBudget: 9 }, "low, True", 9],
  [{ templateVariables: { reasoning_effort: "high" } }, "xhigh, ,", Infinity],
  [{ templateVariables: { reasoning_effort: "none" } }, "low, False", Infinity],
  [{ thinking: "low", templateVariables: { reasoning_effort: "high" } }, "low, True", Infinity],
])("for %j, a template that takes an effort sees %j, with a budget of %d", (request, seen, budget) => {
  const { text, constraints } = prepared(ASSORTED, request);
  expect([text.includes(`effort: ${seen}`), constraints.budget]).toEqual([true, budget]);
});

test("a template that raises on no effort gets the nearest that it names, and one with none gets a budget", () => {
  const source = "{{ 'brief' if reasoning_effort == 'low' else 'long' if reasoning_effort == 'xhigh' else 'usual' }}";
  const texts = ["minimal", "medium", "high"].map((thinking) => prepared(source, { thinking }).text);
  expect(texts).toEqual(["brief", "usual", "long"]);
  expect(["low", "high"].map((thinking) => prepared(QWEN35, { thinking }).constraints.budget)).toEqual([
    2048,
    Infinity,
  ]);
});
