// Cut calls, and calls that come back as history, in each API and through the real engine.
import { describe, expect, test, vi } from "vitest";
import { ASSORTED } from "../../qwen/test/support/conversations.ts";
import { PRESERVING } from "../../qwen/test/support/templates.ts";
import { callPieces, serveScripted } from "./scripted.ts";

const parameters = {
  type: "object",
  properties: { text: { type: "string" }, v: { type: "object" } },
  required: ["text"],
};
const QUESTION = { role: "user", content: "Go." };

/** `choices` are each API's ways to choose tools. `history` gives the answer in a reply as items of JSON text. */
const APIS = {
  chat: {
    route: "/v1/chat/completions",
    body: (messages, max_tokens) => ({
      messages,
      max_tokens,
      tools: [{ type: "function", function: { name: "note", parameters } }],
    }),
    effort: (reasoning_effort) => ({ reasoning_effort }),
    choices: [
      {},
      { tool_choice: "required" },
      { tool_choice: { type: "function", function: { name: "note" } } },
      { parallel_tool_calls: false },
    ],
    cut: '"finish_reason":"length"',
    history: (reply) => [JSON.stringify(JSON.parse(reply).choices[0].message)],
    result: (id) => ({ role: "tool", tool_call_id: id, content: "ok" }),
  },
  responses: {
    route: "/v1/responses",
    body: (input, max_output_tokens) => ({
      input,
      max_output_tokens,
      tools: [{ type: "function", name: "note", parameters }],
    }),
    effort: (effort) => ({ reasoning: { effort } }),
    choices: [
      {},
      { tool_choice: "required" },
      { tool_choice: { type: "function", name: "note" } },
      { parallel_tool_calls: false },
    ],
    cut: '"incomplete_details":{"reason":"max_output_tokens"}',
    history: (reply) => JSON.parse(reply).output.map((item) => JSON.stringify(item)),
    result: (call_id) => ({ type: "function_call_output", call_id, output: "ok" }),
  },
  messages: {
    route: "/v1/messages",
    body: (messages, max_tokens) => ({
      model: "any",
      messages,
      max_tokens,
      tools: [{ name: "note", input_schema: parameters }],
    }),
    effort: (effort) => ({ thinking: { type: "adaptive" }, output_config: { effort } }),
    choices: [
      {},
      { tool_choice: { type: "any" } },
      { tool_choice: { type: "tool", name: "note" } },
      { tool_choice: { type: "auto", disable_parallel_tool_use: true } },
    ],
    cut: '"stop_reason":"max_tokens"',
    // The content stays text, as it does in a client whose JSON keeps order and digits.
    history: (reply) => [`{"role":"assistant","content":${/"content":(\[.*\]),"stop_reason"/s.exec(reply)[1]}}`],
    result: (tool_use_id) => ({ role: "user", content: [{ type: "tool_result", tool_use_id, content: "ok" }] }),
  },
};
const NO_THINKING = "{% set enable_thinking = false %}";

describe.each(Object.entries(APIS))("%s", (_, api) => {
  test("an answer that is cut in a call says so and has no markup, under every tool choice", async () => {
    const script = callPieces("note", { text: ["one ", "two"] });
    const { post } = await serveScripted([script], { chatTemplate: NO_THINKING + PRESERVING });
    for (const choice of api.choices) {
      for (let limit = 1; limit < script.length; limit++) {
        const body = { ...api.body([QUESTION], limit), ...choice, temperature: 0 };
        for (const stream of [false, true]) {
          const reply = await (await post(api.route, { ...body, stream })).text();
          expect(reply, JSON.stringify({ choice, limit, stream })).toContain(api.cut);
          expect(reply).not.toMatch(/<\/?(tool_call|function|parameter)/);
        }
      }
    }
  });

  test("a call in which the model ends its turn is text, and no call", async () => {
    const script = callPieces("note", { text: "half" }).slice(0, 4);
    const { post } = await serveScripted([script], { chatTemplate: NO_THINKING + PRESERVING });
    const reply = await (await post(api.route, { ...api.body([QUESTION], 50), temperature: 0 })).text();
    expect(reply).toContain(JSON.stringify(script.join("")));
    expect(reply).not.toMatch(/(call|toolu)_\w{20,}/);
  });

  test("a call comes back into the prompt as the model wrote it", async () => {
    const script = callPieces("note", { text: "a b", v: '{"2": 1.50, "1": [12345678901234567891, null]}' });
    const { model, post, url } = await serveScripted([script], { chatTemplate: NO_THINKING + PRESERVING });
    const reply = await (await post(api.route, { ...api.body([QUESTION], 50), temperature: 0 })).text();
    const [id] = /(call|toolu)_\w{20,}/.exec(reply);
    const body = JSON.stringify(api.body([QUESTION, "HISTORY", api.result(id)], 1)).replace(
      '"HISTORY"',
      api.history(reply).join(),
    );
    const chat = vi.spyOn(model, "chat");
    expect((await fetch(url + api.route, { method: "POST", body })).status).toBe(200);
    expect(model.detokenize(await model.tokenizeChat({ ...chat.mock.calls[0][0], signal: undefined }))).toContain(
      script.join(""),
    );
  });

  test("a template that takes an effort sees its own", async () => {
    const { model, post } = await serveScripted([["Hi"]], { chatTemplate: ASSORTED });
    const chat = vi.spyOn(model, "chat");
    for (const [asked, seen] of Object.entries({ low: "low", medium: "medium", high: "xhigh" })) {
      expect((await post(api.route, { ...api.body([QUESTION], 1), ...api.effort(asked) })).status).toBe(200);
      const [request] = chat.mock.lastCall;
      expect(model.detokenize(await model.tokenizeChat({ ...request, signal: undefined }))).toContain(
        `effort: ${seen}, True`,
      );
      expect(request.thinkingBudget).toBeUndefined();
    }
  });
});
