import { expect, onTestFinished, test, vi } from "vitest";
import { watchPrompts } from "../src/cli/terminal/prompt-progress.ts";
import { serveFake } from "./fake-model.ts";

test("each request gives one record, which never has its text", async () => {
  const log = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const records = [];
  const { post, send, server } = await serveFake({ onRequest: (record) => records.push(record) });
  await fetch(`${server.url}/health`);
  await send("/v1/completions", { prompt: ["say secret", "abc"] });
  await send("/v1/completions", '{"prompt": secret');
  await send("/v1/chat/completions", { messages: [{ role: "secret" }] });
  await (await post('{"prompt":"crash","stream":true}')).text();
  await fetch(`${server.url}/v1/responses/secret`);
  await fetch(`${server.url}/secret`);
  const reader = (await post('{"prompt":"hang","stream":true}')).body.getReader();
  await reader.read();
  await reader.cancel();
  await expect.poll(() => records).toHaveLength(7);
  expect(records).toMatchObject([
    { method: "POST", route: "/v1/completions", status: 200, promptTokens: 13, cachedTokens: 2, completionTokens: 10 },
    { status: 400, error: "invalid_json" },
    { status: 400, error: "invalid messages[0].role" },
    { status: 200, completionTokens: 1, error: "server_error" },
    { method: "GET", route: "/v1/responses/:id", status: 404 },
    { route: "/*", status: 404, error: "unknown_url" },
    { status: 200, completionTokens: 1, error: "disconnected" },
  ]);
  const [{ seconds, firstTokenSeconds, tokensPerSecond, error }] = records;
  expect(error).toBeUndefined();
  expect(firstTokenSeconds + 9 / tokensPerSecond).toBeLessThan(seconds);
  expect(JSON.stringify(records)).not.toContain("secret");
});

test("a prompt is reported only while it is long in the computing", () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const [steps, reports] = [[], []];
  using _ = watchPrompts({ activity: () => ({ steps }) }, (progress) => reports.push(progress));
  for (let step = 0; step < 80; step++) {
    const long = step < 48 ? [{ id: 1, tokens: 500 }] : [];
    steps.push({ milliseconds: 250, prompts: [...long, { id: 2 + step, tokens: 9 }], decodes: 0 });
    vi.advanceTimersByTime(250);
  }
  expect(reports).toEqual([10_000, 20_000].map((tokens) => ({ id: 1, tokens, tokensPerSecond: 2000 })));
});
