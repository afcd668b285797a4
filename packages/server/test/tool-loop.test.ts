// An agent's loop through the real engine, with each API's official client.
import { describe, expect, test } from "vitest";
import { AGENT, serveScripted } from "./scripted.ts";

const QUESTION = { role: "user", content: "What is twice 2 + 3?" };

/** Each sends the history, adds the answer and the results of its calls, and reports the turn. */
const CLIENTS = {
  async chat({ openai }, history, stream) {
    const request = {
      messages: [{ role: "developer", content: AGENT.system }, ...history],
      tools: AGENT.tools.map((tool) => ({ type: "function", function: tool })),
    };
    let reasoning = "";
    const { choices, usage } = await (stream
      ? openai.chat.completions
          .stream({ ...request, stream_options: { include_usage: true } })
          .on("chunk", (chunk) => {
            reasoning += chunk.choices[0]?.delta.reasoning_content ?? "";
          })
          .finalChatCompletion()
      : openai.chat.completions.create(request));
    const { message, finish_reason } = choices[0];
    if (stream) message.reasoning_content = reasoning;
    const calls = (message.tool_calls ?? []).map(({ id, function: called }) => [
      called.name,
      JSON.parse(called.arguments),
      id,
    ]);
    history.push(
      message,
      ...calls.map(([name, input, id]) => ({ role: "tool", tool_call_id: id, content: AGENT.run(name, input) })),
    );
    expect(finish_reason).toBe(calls.length > 0 ? "tool_calls" : "stop");
    const cached = usage.prompt_tokens_details.cached_tokens / usage.prompt_tokens;
    return { reasoning: message.reasoning_content, text: message.content ?? "", calls, cached };
  },

  async responses({ openai }, history, stream) {
    const request = {
      instructions: AGENT.system,
      input: history,
      tools: AGENT.tools.map((tool) => ({ type: "function", ...tool })),
    };
    const { output, output_text, usage, status } = await (stream
      ? openai.responses.stream(request).finalResponse()
      : openai.responses.create(request));
    const calls = output
      .filter(({ type }) => type === "function_call")
      .map((call) => [call.name, JSON.parse(call.arguments), call.call_id]);
    history.push(
      ...output,
      ...calls.map(([name, input, call_id]) => ({
        type: "function_call_output",
        call_id,
        output: AGENT.run(name, input),
      })),
    );
    expect(status).toBe("completed");
    return {
      reasoning: output[0].content[0].text,
      text: output_text,
      calls,
      cached: usage.input_tokens_details.cached_tokens / usage.input_tokens,
    };
  },

  async messages({ anthropic }, history, stream) {
    const request = {
      model: "any",
      max_tokens: 2000,
      system: AGENT.system,
      messages: history,
      thinking: { type: "enabled", budget_tokens: 1024 },
      tools: AGENT.tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })),
    };
    const counted = await anthropic.messages.countTokens(request);
    const { content, usage, stop_reason } = await (stream
      ? anthropic.messages.stream(request).finalMessage()
      : anthropic.messages.create(request));
    const calls = content.filter(({ type }) => type === "tool_use").map(({ name, input, id }) => [name, input, id]);
    const results = calls.map(([name, input, id]) => ({
      type: "tool_result",
      tool_use_id: id,
      content: AGENT.run(name, input),
    }));
    history.push(
      { role: "assistant", content },
      { role: "user", content: results },
      { role: "system", content: `${history.length} turns used` },
    );
    expect(stop_reason).toBe(calls.length > 0 ? "tool_use" : "end_turn");
    expect(usage.input_tokens + usage.cache_read_input_tokens).toBe(counted.input_tokens);
    const text = content.find(({ type }) => type === "text")?.text ?? "";
    return {
      reasoning: content[0].thinking,
      text,
      calls,
      cached: usage.cache_read_input_tokens / counted.input_tokens,
    };
  },
};

describe.each(Object.keys(CLIENTS))("%s", (api) => {
  test.each([false, true])("completes the loop, mostly from the cache (stream: %s)", async (stream) => {
    const served = await serveScripted(AGENT.scripts, { apiKey: "secret" });
    const history = [QUESTION];
    const turns = [];
    do turns.push(await CLIENTS[api](served, history, stream));
    while (turns.at(-1).calls.length > 0 && turns.length < 4);

    expect(turns.map(({ reasoning, text }) => [reasoning, text])).toEqual([
      ["I should add.", "Adding first."],
      ["Now twice.", ""],
      ["Done.", "It is 10."],
    ]);
    expect(turns.flatMap(({ calls }) => calls.map(([name, input]) => [name, input]))).toEqual(AGENT.calls);
    expect(turns.map(({ cached }) => cached > 0.8)).toEqual([false, true, true]);
  });
});

const words = (count) => "x".repeat(count);
const call = { name: "add", arguments: "{}" };

/** A system text, a question, a call and a result of about this many tokens, for each route. */
const BODIES = {
  "/v1/chat/completions": (length, max_tokens) => ({
    max_tokens,
    messages: [
      QUESTION,
      { role: "assistant", tool_calls: [{ id: "1", function: call }] },
      { role: "tool", content: words(length) },
    ],
  }),
  "/v1/responses": (length, max_output_tokens) => ({
    max_output_tokens,
    input: [
      QUESTION,
      { type: "function_call", call_id: "1", ...call },
      { type: "function_call_output", call_id: "1", output: words(length) },
    ],
  }),
  "/v1/messages": (length, max_tokens) => ({
    max_tokens,
    thinking: { type: "adaptive" },
    messages: [
      QUESTION,
      { role: "assistant", content: [{ type: "tool_use", id: "1", name: "add", input: {} }] },
      { role: "user", content: [{ type: "tool_result", tool_use_id: "1", content: words(length) }] },
    ],
  }),
};

describe.each(Object.keys(BODIES))("%s", (route) => {
  const long = [Array.from({ length: 200 }, (_, index) => `${index}, `)];

  test("refuses a prompt past the context with both counts, and ends an answer that reaches it", async () => {
    const { post, model } = await serveScripted(long, { contextLength: 4096 });
    const { count } = await (await post("/tokenize", BODIES["/v1/chat/completions"](1))).json();
    for (const stream of [false, true]) {
      const response = await post(route, { ...BODIES[route](4201 - count, 500), stream });
      const { error } = await response.json();
      expect(response.status).toBe(400);
      expect(error).toMatchObject(
        route === "/v1/messages"
          ? { type: "invalid_request_error", message: "prompt is too long: 4200 tokens > 4095 maximum" }
          : { code: "context_length_exceeded", message: expect.stringMatching(/4200.*4096/) },
      );
    }
    const answer = await (await post(route, BODIES[route](4001 - count, 500))).text();
    expect(answer).toMatch(
      /"finish_reason":"length"|"reason":"max_output_tokens"|"stop_reason":"model_context_window_exceeded"/,
    );
    expect(model.activity().totals.outputTokens).toBe(96);
  });

  test.each([false, true])(
    "a disconnect frees the only slot, and a queued request never starts (stream: %s)",
    async (stream) => {
      const { post, model } = await serveScripted(long, { maxSequences: 1, planner: { idlePrefillTokens: 2 } });
      const controllers = [];
      for (const expected of [{ running: 1 }, { waiting: 1 }]) {
        controllers.unshift(new AbortController());
        post(route, { ...BODIES[route](7000, 500), stream }, { signal: controllers[0].signal })
          .then((response) => response.text())
          .catch(() => {});
        await expect.poll(() => model.activity(), { timeout: 20_000 }).toMatchObject(expected);
      }
      for (const [index, expected] of [{ waiting: 0 }, { running: 0, heldTokens: 0 }].entries()) {
        controllers[index].abort();
        await expect.poll(() => model.activity(), { timeout: 20_000 }).toMatchObject(expected);
      }
      expect(model.activity().totals).toMatchObject({ requests: 1, outputTokens: 0 });
      expect(await (await post(route, BODIES[route](1, 2))).text()).toContain("0, 1,");
    },
  );
});
