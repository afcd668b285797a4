import { expect, test } from "vitest";
import { z } from "zod";
import { Conversation, defineTool } from "../../src/index.ts";
import { AGENT } from "../support/scripted-model.ts";
import { fakeModel, load, recordWarnings } from "./support.ts";

const echo = defineTool({ name: "echo", parameters: z.object({ n: z.number().default(7) }), run: (input) => input });
const outline = ({ messages }) => messages.map(({ role, content }) => `${role}: ${content}`);
const CANCELLED = "tool: Error: the call was cancelled before it gave a result";

test("a turn runs the tools until the model answers, mostly from the cache", async () => {
  const warnings = recordWarnings();
  const tools = AGENT.tools.map((tool) => ({ ...tool, run: (input) => AGENT.run(tool.name, input) }));
  const chat = new Conversation(await load(AGENT.scripts), { system: AGENT.system, tools });
  const answer = await chat.send("Twice 2 + 3?");
  expect(answer).toMatchObject({ text: "It is 10.", reasoning: "Done.", finishReason: "stop" });
  expect(answer.toolCalls.map((call) => [call.name, JSON.parse(call.arguments)])).toEqual(AGENT.calls);
  expect(answer.usage.cachedTokens / answer.usage.promptTokens).toBeGreaterThan(0.5);
  expect(chat.messages.map(({ role }) => role).join(" ")).toBe("user assistant tool assistant tool tool assistant");
  expect(chat.messages[1]).toMatchObject({ content: "Adding first.", reasoning: "I should add." });
  expect(chat.messages[2].toolCallId).toBe(chat.messages[1].toolCalls[0].id);
  expect(warnings).toEqual([]);
});

test("a stored history goes on in another conversation, and a turn's options are over the defaults", async () => {
  const model = fakeModel("One.", "wo.");
  const first = new Conversation(model);
  await first.send("Count.");
  const messages = JSON.parse(JSON.stringify(first.messages));
  const second = new Conversation(model, { messages, system: "Be brief.", temperature: 0, seed: 1 });
  await second.send("Go on.", { seed: 2, temperature: undefined, answerStart: "T" });
  expect(outline(model.requests[1])).toEqual(["system: Be brief.", "user: Count.", "assistant: One.", "user: Go on."]);
  expect(model.requests[1]).toMatchObject({ temperature: 0, seed: 2 });
  expect(outline(second).at(-1)).toBe("assistant: Two.");
});

test("bytes that a tool gives are an image, which a stored history keeps", async () => {
  const model = fakeModel([["shot", {}]], "Seen.");
  const chat = new Conversation(model, { tools: [{ name: "shot", run: () => Buffer.from("png") }] });
  await chat.send("Look.");
  const result = { role: "tool", content: "", images: [{ data: btoa("png") }] };
  expect(model.requests[1].messages.at(-1)).toMatchObject(result);
  expect(JSON.parse(JSON.stringify(chat.messages))[2]).toMatchObject(result);
});

test("the model is told of wrong calls and of errors", async () => {
  const broken = new Error("no network");
  const tools = [echo, { name: "fail", run: () => Promise.reject(broken) }, { name: "silent", run() {} }];
  const calls = [
    ["echo", {}],
    ["echo", { n: "x" }],
    ["echo", []],
    ["absent", {}],
    ["fail", {}],
    ["silent", {}],
  ];
  const model = fakeModel(calls, "Sorry.");
  const events = await Array.fromAsync(new Conversation(model, { tools }).stream("Go."));
  expect(outline(model.requests[1]).slice(2)).toEqual([
    'tool: {"n":7}',
    expect.stringMatching(/^tool: Error: the arguments are wrong: n: .*expected number/),
    "tool: Error: the arguments are wrong: they are not a JSON object",
    'tool: Error: there is no tool named "absent"; use echo, fail, silent',
    "tool: Error: no network",
    "tool: ",
  ]);
  expect(events.map(({ type }) => type).join(" ")).toMatch(
    /^start (toolCall ){6}finish (toolResult ){6}start text finish$/,
  );
  expect(events.filter(({ type }) => type === "toolResult")[4].error).toBe(broken);
});

test("rounds are bounded, only the first is forced to call, and the turn can go on", async () => {
  const model = fakeModel([["echo", {}]], [["echo", {}]], "Done.");
  const chat = new Conversation(model, { tools: [echo], maxRounds: 2 });
  await expect(chat.send("Go.", { toolChoice: "required" })).rejects.toMatchObject({
    code: "too_many_rounds",
    answer: { usage: { promptTokens: 20 } },
  });
  expect(model.requests.map(({ toolChoice }) => toolChoice)).toEqual(["required", undefined]);
  expect((await chat.send([])).text).toBe("Done.");
  await expect(chat.send("Go.", { maxRounds: 0 })).rejects.toMatchObject({ field: "maxRounds" });
  await expect(chat.send("Go.", { tools: [{ name: "f" }] })).rejects.toThrow("tools[0].run must be a function");
});

test.each(["is left", "is aborted"])("wherever a turn %s, the history tells what ran", async (how) => {
  const [asked, ran] = [["user: Go.", "assistant: "], 'tool: {"n":7}'];
  const histories = [
    ...[[], [], []],
    [...asked, CANCELLED, CANCELLED],
    [...asked, ran, CANCELLED],
    ...Array(3).fill([...asked, ran, ran]),
    [...asked, ran, ran, "assistant: Done."],
  ];
  for (const [last, history] of histories.entries()) {
    const chat = new Conversation(
      fakeModel(
        [
          ["echo", {}],
          ["echo", {}],
        ],
        "Done.",
      ),
      { tools: [echo] },
    );
    const controller = new AbortController();
    const events = chat.stream("Go.", { signal: controller.signal });
    for (let read = 0; read <= last; read++) await events.next();
    if (how === "is left") await events.return();
    else {
      controller.abort();
      await Array.fromAsync(events).catch((error) => expect(error).toBe(controller.signal.reason));
    }
    expect(outline(chat), `after event ${last}`).toEqual(history);
    expect((await chat.send("Again.")).text).toBe("Done.");
  }
});

test("an abort does not wait for a tool that hangs, and turns don't overlap", async () => {
  const started = Promise.withResolvers();
  const hang = (_, { signal }) => new Promise(() => started.resolve(signal));
  const chat = new Conversation(fakeModel([["hang", {}]]), { tools: [{ name: "hang", run: hang }] });
  const controller = new AbortController();
  const turn = chat.send("Go.", { signal: controller.signal });
  const signal = await started.promise;
  await expect(chat.send("Hello?")).rejects.toMatchObject({ code: "conversation_busy" });
  controller.abort(new Error("enough"));
  await expect(turn).rejects.toThrow("enough");
  expect([signal.aborted, outline(chat)]).toEqual([true, ["user: Go.", "assistant: ", CANCELLED]]);
});
