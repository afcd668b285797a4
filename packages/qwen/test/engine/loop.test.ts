import { readFileSync } from "node:fs";
import { join } from "node:path";
import { KvLedger } from "@luce/kv";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { ModelError } from "../../src/errors.ts";
import { openModel } from "../../src/models/open.ts";
import { Runner } from "../../src/runtime/runner.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { openExecutor } from "../../src/tools/executor.ts";
import { scratchFolder, seededIntegers, TINY_VOCABULARY, writeTinyModel } from "../support/tiny-models.ts";

const { description } = await openModel(writeTinyModel("hybrid"));
const defaults = { device: "cpu", threads: 1, kvType: "F32", kvTokens: 1024, maxSequences: 8 };

afterEach(() => vi.restoreAllMocks());

async function start(options = {}, model = description) {
  const engine = await startEngine(model, { ...defaults, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

function request(length, maxTokens, { temperature = 0, seed = 0, ...rest } = {}) {
  const next = seededIntegers(length);
  const prompt = Array.from({ length }, () => next() % TINY_VOCABULARY);
  const sampling = { temperature, topK: 20, topP: 1, minP: 0, seed };
  return { prompt, maxTokens, sampling, stopTokens: new Set(), topLogprobs: 0, ...rest };
}

const answer = (engine, asked) => Array.fromAsync(engine.generate(asked));
const tokensOf = (sampled) => sampled.map(({ token }) => token);

async function expectSameAsAlone(engine, requests) {
  const together = await Promise.all(requests.map((asked) => answer(engine, asked)));
  const roomy = await start();
  for (const [index, asked] of requests.entries()) {
    const alone = await answer(roomy, asked);
    expect(alone).toHaveLength(asked.maxTokens);
    expect(tokensOf(together[index])).toEqual(tokensOf(alone));
    for (const [at, { logprob }] of alone.entries()) expect(together[index][at].logprob).toBeCloseTo(logprob, 3);
  }
}

const mixed = [request(1, 9), request(2, 1), request(70, 12, { temperature: 1, seed: 5 }), request(130, 5)];

test("greedy tokens are those of the logits, a token at a time", async () => {
  const asked = request(10, 8, { topLogprobs: 2 });
  const sampled = await answer(await start(), asked);
  const executor = await openExecutor(description, defaults);
  onTestFinished(() => executor.close());
  for (const [at, { token, top, finish }] of sampled.entries()) {
    const tokens = [...asked.prompt, ...tokensOf(sampled).slice(0, at)];
    const logits = (await executor.run([{ id: 1, from: 0, tokens, wantLogits: true }])).get(1);
    const order = [...logits.keys()].sort((a, b) => logits[b] - logits[a]);
    expect([token, ...tokensOf(top)]).toEqual([order[0], order[0], order[1]]);
    expect(finish).toBe(at === 7 ? "length" : undefined);
  }
});

test.each([true, false])("penalties and bias are those of their definition (fusion %s)", async (fusion) => {
  const penalties = { repetition: 1.2, presence: -1.5, frequency: 0.7 };
  const asked = request(10, 24, { penalties, bias: new Map([[3, 2.5]]) });
  const engine = await start({ fusion });
  const [tokens] = (await Promise.all([asked, request(4, 9)].map((one) => answer(engine, one)))).map(tokensOf);
  const executor = await openExecutor(description, defaults);
  onTestFinished(() => executor.close());
  for (const [at, token] of tokens.entries()) {
    const before = tokens.slice(0, at);
    const logits = (
      await executor.run([{ id: 1, from: 0, tokens: [...asked.prompt, ...before], wantLogits: true }])
    ).get(1);
    for (const seen of new Set([...asked.prompt, ...before])) logits[seen] *= 1.2 ** -Math.sign(logits[seen]);
    for (const seen of new Set(before)) logits[seen] += 1.5;
    for (const seen of before) logits[seen] -= 0.7;
    logits[3] += 2.5;
    expect(token).toBe(logits.indexOf(Math.max(...logits)));
  }
  expect(new Set(tokens).size).toBeLessThan(tokens.length);
});

describe.each([true, false])("with fusion %s, requests get what they get alone", (fusion) => {
  test("when they share steps", async () => {
    const engine = await start({ fusion });
    const steps = vi.spyOn(Runner.prototype, "step");
    await expectSameAsAlone(engine, mixed);
    expect(steps.mock.calls[0][0]).toHaveLength(mixed.length);
  });

  test("when prompts are sliced, and some wait for a slot", async () => {
    const planner = { idlePrefillTokens: 7, mixedPrefillTokens: 3, prefillAllocationQuantum: 2 };
    await expectSameAsAlone(await start({ fusion, planner, maxSequences: 2 }), mixed);
  });

  test("when a small pool preempts them", async () => {
    const engine = await start({ fusion, kvTokens: 256 });
    const steps = vi.spyOn(Runner.prototype, "step");
    const requests = [50, 55, 60].map((length) => request(length, 90, { temperature: 0.8, seed: length }));
    await expectSameAsAlone(engine, requests);
    const own = steps.mock.calls.filter((_, call) => steps.mock.contexts[call] === steps.mock.contexts[0]);
    const starts = own.flatMap(([segments]) => segments).filter(({ tokens }) => tokens.length > 1);
    expect(starts.length).toBeGreaterThan(requests.length);
  });
});

test("a request may fill the whole pool", async () => {
  await expectSameAsAlone(await start({ kvTokens: 128 }), [request(100, 28), request(127, 1), request(1, 127)]);
});

test("a seed repeats, and other seeds differ", async () => {
  const engine = await start();
  const seeds = [1, 1, 2, 2 ** 32 + 1, -1];
  const answers = await Promise.all(seeds.map((seed) => answer(engine, request(5, 20, { temperature: 1, seed }))));
  const texts = answers.map((sampled) => `${tokensOf(sampled)}`);
  expect(texts[1]).toBe(texts[0]);
  expect(new Set(texts).size).toBe(4);
});

test("over many seeds, tokens are drawn as often as their probabilities say", async () => {
  const engine = await start();
  const draw = (_, seed) => answer(engine, request(1, 1, { temperature: 1, seed, topLogprobs: 20 }));
  const draws = (await Promise.all(Array.from({ length: 600 }, draw))).flat();
  const { top } = draws[0];
  const total = top.reduce((sum, { logprob }) => sum + Math.exp(logprob), 0);
  for (const { token, logprob } of top) {
    const expected = (draws.length * Math.exp(logprob)) / total;
    const count = draws.filter((drawn) => drawn.token === token).length;
    expect(Math.abs(count - expected)).toBeLessThan(4 * Math.sqrt(expected));
  }
});

test("a stop token is the last", async () => {
  const engine = await start();
  const free = tokensOf(await answer(engine, request(5, 10)));
  const stopped = await answer(engine, request(5, 10, { stopTokens: new Set([free[3]]) }));
  expect(tokensOf(stopped)).toEqual(free.slice(0, free.indexOf(free[3]) + 1));
  expect(stopped.at(-1).finish).toBe("stop");
});

test.each(["leaving the loop", "an abort"])("%s ends a request and frees its only slot", async (how) => {
  const engine = await start({ maxSequences: 1 });
  const [steps, releases] = [vi.spyOn(Runner.prototype, "step"), vi.spyOn(KvLedger.prototype, "release")];
  const controller = new AbortController();
  const running = engine.generate(request(5, 1000, { signal: controller.signal }));
  await running.next();
  const waiting = answer(engine, request(9, 4));
  if (how === "an abort") {
    controller.abort(new Error("enough"));
    await expect(running.next()).rejects.toThrow("enough");
  } else await running.return();
  const waited = await waiting;
  expect(steps.mock.calls.length).toBeLessThan(12);
  expect(waited).toEqual(await answer(await start(), request(9, 4)));
  const [ledger] = releases.mock.contexts;
  ledger.audit();
  expect([ledger.freeSlots, ledger.freePages]).toEqual([1, 1024 / 64]);
});

test("a request that nobody reads pauses, gives up its slot to one that waits, and later goes on unharmed", async () => {
  const engine = await start({ maxSequences: 1, speculation: false });
  const asked = request(5, 330, { temperature: 1, seed: 3 });
  const unread = engine.generate(asked);
  const { value: first } = await unread.next();
  await expect.poll(() => engine.activity().totals.outputTokens, { timeout: 30_000 }).toBeGreaterThan(256);
  expect(await answer(engine, request(9, 4))).toHaveLength(4);
  const { outputTokens, preemptions } = engine.activity().totals;
  expect([outputTokens < 265, preemptions]).toEqual([true, 1]);
  expect(tokensOf([first, ...(await Array.fromAsync(unread))])).toEqual(tokensOf(await answer(engine, asked)));
});

test("a waiting request can be aborted", async () => {
  const engine = await start({ maxSequences: 1 });
  const controller = new AbortController();
  const running = answer(engine, request(5, 30));
  const waiting = answer(engine, request(6, 30, { signal: controller.signal }));
  controller.abort(new Error("too slow"));
  await expect(waiting).rejects.toThrow("too slow");
  expect(await running).toHaveLength(30);
});

test("closing fails what runs, what waits and what comes later", async () => {
  const engine = await start({ maxSequences: 1 });
  const running = engine.generate(request(5, 1000));
  await running.next();
  const outcomes = Promise.allSettled([Array.fromAsync(running), answer(engine, request(6, 5))]);
  await engine.close();
  for (const { reason } of await outcomes)
    expect(reason).toEqual(new ModelError("the model was closed", { code: "model_closed" }));
  await expect(answer(engine, request(6, 5))).rejects.toThrow("the model was closed");
});

test("logits that aren't finite fail their request, and spoil no other", async () => {
  const embedding = description.weights.get("token_embd.weight");
  const bytes = new Uint8Array(await embedding.read());
  new Float32Array(bytes.buffer).fill(Number.NaN, 0, embedding.shape[0]);
  const weights = new Map(description.weights).set("token_embd.weight", { ...embedding, read: async () => bytes });
  const engine = await start({}, { ...description, weights });
  const spoiled = expect(answer(engine, { ...request(3, 5), prompt: [1, 0, 2] })).rejects.toThrow("not finite");
  await expectSameAsAlone(engine, [request(4, 6)]);
  await spoiled;
  await expectSameAsAlone(engine, [request(2, 6), request(3, 6)]);
});

test("a trace holds the steps", async () => {
  const trace = join(scratchFolder(), "trace.json");
  const engine = await startEngine(description, { ...defaults, trace });
  await answer(engine, request(5, 3));
  await engine.close();
  const parsed = JSON.parse(readFileSync(trace, "utf8"));
  const names = (parsed.traceEvents ?? parsed).map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(["plan", "prefill", "decode"]));
});

test.each([
  [{ contextLength: 2048 }, /context of 2048 tokens does not fit a KV pool of 1024/],
  [{ maxSequences: 0 }, /maxSequences is 0/],
  [{ kvType: "Q4_0" }, /kvType is Q4_0/],
  [{ memory: 1000 }, /the weights need/],
  [{ kvTokens: 2 ** 20, memory: 2 ** 26 }, /ask for fewer sequences or a shorter context/],
  [{ device: "abacus" }, /no device "abacus"/],
])("%o is refused", async (options, message) => {
  await expect(start(options)).rejects.toThrow(message);
});
