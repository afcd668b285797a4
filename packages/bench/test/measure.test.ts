import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { compareOutputs, summarise } from "../src/evidence/summary.ts";
import { standardWorkload, workloadResults } from "../src/index.ts";
import { benchmark, mock, SMALL } from "./support/setup.ts";

const event = (value) => `data: ${JSON.stringify(value)}\n\n`;
const usage = (count) => event({ usage: { prompt_tokens: 10, completion_tokens: count } });

function completion(sentAt, times, texts = times.map(() => "a")) {
  const pieces = times.map((time, i) => ({ time, text: texts[i] }));
  return { sentAt, endedAt: 999, pieces, promptTokens: 5, cachedTokens: 2, outputTokens: times.length };
}

test("a run is summed over its requests, and gaps lie within a request", () => {
  const results = [completion(0, [100, 110, 130]), new Error("lost"), completion(50, [350, 390])];
  expect(summarise({ seconds: 2, results }, (text) => text)).toMatchObject({
    ...{ seconds: 2, requests: 3, failed: 1, errors: ["lost"], promptTokens: 10, cachedTokens: 4, outputTokens: 5 },
    firstTokenMs: { p50: 200, p90: 280, p99: 298, max: 300 },
    gapMs: { p50: 20, p90: 36, p99: 39.6, max: 40 },
  });
});

test("text is compared whole, however the servers cut it", () => {
  const outcome = (...answers) => ({ results: answers.map((texts) => completion(0, texts, texts)) });
  const a = outcome(["a", "b", "c"], ["a", "b", "c"], ["a", "b"]);
  const b = outcome(["ab", "c\uFFFD"], ["ab", "x"], ["a"]);
  const { parted, ...rest } = compareOutputs(a, b);
  expect(rest).toEqual({ by: "text", compared: 3 });
  expect(parted.map(String)).toEqual(["1,2", "2,1"]);
});

test("requests are greedy streams, and times are no shorter than the server's waits", async () => {
  const server = await mock({ firstMs: 60, gapMs: 20, apiKey: "key" });
  const [run] = (await benchmark([server], { apiKey: "key" })).evidence.runs;
  expect(server.seen.bodies[0]).toMatchObject({ model: "mock", temperature: 0, ignore_eos: true, stream: true });
  expect(run).toMatchObject({ requests: 2, failed: 0, promptTokens: 20, outputTokens: 8 });
  expect(run.firstTokenMs.p50).toBeGreaterThan(58);
  expect(run.gapMs.max).toBeGreaterThan(10);
  expect(run.seconds).toBeGreaterThan(0.23);
});

test("a server that ignores a workload's schema gets no figure", async () => {
  const [run] = (await benchmark([await mock()], { workloads: [standardWorkload("schema")] })).evidence.runs;
  expect(run).toMatchObject({ failed: 1, errors: [expect.stringContaining("ignores its schema")] });
});

test("a chat's first token is its first text, not its role", async () => {
  const prompts = [{ messages: [{ role: "user", content: "hi" }], max_tokens: 2, ignore_eos: false }];
  const workloads = [{ ...SMALL, source: { sha256: "", salted: false }, prompts }];
  const { evidence } = await benchmark([await mock({ firstMs: 60 })], { workloads });
  expect(evidence.runs[0]).toMatchObject({ failed: 0, outputTokens: 4 });
  expect(evidence.runs[0].firstTokenMs.p50).toBeGreaterThan(58);
  expect(evidence.workloads[0]).not.toHaveProperty("prompts");
});

test("a closed loop keeps its clients busy, and an open loop does not wait for answers", async () => {
  const [closed, open] = [await mock({ firstMs: 150 }), await mock({ firstMs: 500 })];
  await benchmark([closed], { workloads: [{ ...SMALL, clients: 3, conversations: 6 }] });
  await benchmark([open], { workloads: [{ ...SMALL, rate: 200, conversations: 6 }], seed: 1 });
  expect([closed.seen.mostRunning, open.seen.mostRunning]).toEqual([3, 6]);
});

test("turns32k fills the cache before the clock starts, and then extends that prompt nine times", async () => {
  const server = await mock({ intercept: (_body, _response, index) => index === 0 && sleep(1000, false) });
  const [run] = (await benchmark([server], { workloads: [standardWorkload("turns32k")] })).evidence.runs;
  const { bodies } = server.seen;
  const added = bodies.map(({ prompt }, turn) => prompt.length - (bodies[turn - 1]?.prompt.length ?? 0));
  expect(added).toEqual([32_000, 347, 194, 441, 288, 136, 383, 230, 477, 324]);
  expect(bodies[9].prompt.slice(0, 32_000).join()).toBe(bodies[0].prompt.join());
  expect(run).toMatchObject({ requests: 9, failed: 0, outputTokens: 9 * 32 });
  expect(run.firstTokenMs.max).toBeLessThan(1000);
});

test("a run whose prefix was refused has no figure", async () => {
  const server = await mock({ intercept: (_body, response) => response.writeHead(400).end("too long") });
  const { evidence } = await benchmark([server], { workloads: [standardWorkload("turns32k")] });
  expect(evidence.runs).toMatchObject([{ failed: 9, errors: ["HTTP 400: too long"] }]);
  expect(server.seen.bodies).toHaveLength(1);
});

test("events may be cut anywhere, and end in CRLF", async () => {
  const body = `: ping\n\n${event({ choices: [{ text: "é" }] })}${usage(4)}`.replaceAll("\n", "\r\n");
  async function inPieces(_body, response) {
    for (const byte of Buffer.from(body)) await sleep(0, response.write(Buffer.of(byte)));
    return response.end();
  }
  const servers = [await mock({ intercept: inPieces }), await mock({ intercept: (_, response) => response.end(body) })];
  const [result] = workloadResults((await benchmark(servers)).evidence);
  expect(result.outputs).toMatchObject({ compared: 2, matched: 2 });
});

test.each([
  [/HTTP 500: full/, (response) => response.writeHead(500).end("full")],
  [/^device lost$/, (response) => response.end(event({ error: { message: "device lost" } }))],
  [/asked for 4 tokens, got 3/, (response) => response.end(usage(3))],
  [/include_usage/, (response) => response.end(event({ choices: [{ text: "a" }] }))],
  [/hang up/, (response) => response.destroy()],
  [/no answer for 1 s/, (response) => response.write(": thinking\n\n")],
])("a request that fails with %s is kept, and its pair gives no figure", async (message, fail) => {
  const server = await mock({ intercept: (_body, response, index) => index === 0 && (fail(response) || true) });
  const { evidence } = await benchmark([server], { pairs: 2, silenceSeconds: 1 });
  expect(evidence.runs).toMatchObject([{ failed: 1, errors: [expect.stringMatching(message)] }, { failed: 0 }]);
  const sides = [{ tokensPerSecond: 8 / evidence.runs[1].seconds }];
  expect(workloadResults(evidence)).toMatchObject([{ pairs: 1, failedRequests: 1, sides }]);
});
