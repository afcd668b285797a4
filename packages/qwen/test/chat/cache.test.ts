// Conversations as agents have them, on Qwen's template and a model that says what is scripted.
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { loadModel } from "../../src/index.ts";
import { gather } from "../support/models.ts";
import { AGENT, cue, writeScriptedModel } from "../support/scripted-model.ts";

let path = "";
beforeAll(async () => {
  path = await writeScriptedModel(AGENT.scripts);
});

/** With room for four snapshots. */
async function load() {
  const model = await loadModel(path, { device: "cpu", threads: 1, kvTokens: 32_768, snapshotMemory: 21_000 });
  onTestFinished(() => model.close());
  expect(model.info.snapshots).toBe(4);
  return model;
}

const user = (content) => ({ role: "user", content });
const system = { role: "system", content: AGENT.system };

/** Gives the answer as a message, and the part of the prompt that was computed. */
async function turn(model, request) {
  const { all, text, usage } = await gather(model.chat({ tools: AGENT.tools, ...request }));
  const reasoning = all.map((event) => (event.type === "reasoning" ? event.text : "")).join("");
  const message = { role: "assistant", content: text, reasoning, toolCalls: all.flatMap(({ call }) => call ?? []) };
  const prompt = await model.tokenizeChat({ tools: AGENT.tools, ...request });
  return { message, computed: model.detokenize(prompt.slice(usage.cachedTokens)) };
}

test.each([true, false])("a second turn resumes at the first answer's header (thinking: %s)", async (thinking) => {
  const model = await load();
  const messages = [system, user(`Hi${cue(2)}`)];
  const { message } = await turn(model, { messages, thinking });
  const { computed } = await turn(model, { messages: [...messages, message, user("And?")], thinking });
  expect(computed).toMatch(/^<\|im_start\|>assistant\n[^<]*(<\/think>[^<]*)?<\|im_end\|>\n<\|im_start\|>user\nAnd\?/);
});

test("the end of a question is still cached after more rounds than there are snapshots", async () => {
  const model = await load();
  const messages = [system, user("Add it up. ".repeat(100))];
  for (let round = 0; round < 40; round++) {
    const { message, computed } = await turn(model, { messages });
    if (round > 0) expect(computed.match(/<function=/g)).toHaveLength(1);
    messages.push(message, { role: "tool", content: `${round}` });
  }
  const { computed } = await turn(model, {
    messages: [...messages, { role: "assistant", content: "5" }, user("Thanks")],
  });
  expect(computed).toMatch(/^<\|im_start\|>assistant\nAdding first/);
  expect(computed.match(/<function=/g)).toHaveLength(40);
});

test("separate conversations share system text and tools, until a tool is edited", async () => {
  const model = await load();
  for (let index = 0; index < 8; index++) {
    const { computed } = await turn(model, { messages: [system, user(`${index} `.repeat(300 + 7 * index))] });
    expect(computed).toMatch(index === 0 ? /^<\|im_start\|>system/ : /^<\|im_start\|>user/);
  }
  const tools = [AGENT.tools[0], { ...AGENT.tools[1], description: "Notez." }];
  expect((await turn(model, { messages: [system, user("0 ".repeat(300))], tools })).computed).toMatch(
    /^<\|im_start\|>system/,
  );
});

test("with no choice of tools, they stay in the prompt and nothing is called", async () => {
  const model = await load();
  const messages = [system, user("Add.")];
  await turn(model, { messages });
  const { message, computed } = await turn(model, { messages, toolChoice: "none" });
  expect([message.toolCalls, computed]).toEqual([[], "<|im_start|>assistant\n<think>\n"]);
});
