// A hit must give what a cold run gives. Random weights make every token depend on all the state before it.
import { PrefixCache } from "@luce/kv";
import { Pools } from "@luce/kv/attention";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { openModel } from "../../src/models/open.ts";
import { Runner } from "../../src/runtime/runner.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { cacheScenario, differenceOf, randomPrompt, respond } from "../support/cache-scenario.ts";
import { DEVICES } from "../support/devices.ts";
import { randomModel } from "../support/random-model.ts";
import { writeTinyModel } from "../support/tiny-models.ts";

const tiny = async (kind) => (await openModel(writeTinyModel(kind))).description;
const models = { hybrid: await tiny("hybrid"), qwen3: await tiny("qwen3") };
const BOUND = 1e-3;

afterEach(() => vi.restoreAllMocks());

async function start(options = {}, model = models.hybrid) {
  const engine = await startEngine(model, {
    device: "cpu",
    threads: 1,
    kvType: "F32",
    kvTokens: 4096,
    maxSequences: 8,
    ...options,
  });
  onTestFinished(() => engine.close());
  return engine;
}

/** Runs prompts in turn, and gives each one's cached tokens and its distance from a cold run. */
async function inTurn(engine, prompts, model) {
  const cold = await start({ prefixCache: false }, model);
  const [cached, differences] = [[], []];
  for (const asked of prompts) {
    const answer = await respond(engine, asked);
    cached.push(answer[0].cachedTokens);
    differences.push(differenceOf(answer, await respond(cold, asked)));
  }
  return { cached, difference: Math.max(...differences) };
}

describe.each([true, false])("with fusion %s", (fusion) => {
  test.each([17, 63, 64, 65, 128, 150])("a prompt resumes at a mark at %i", async (mark) => {
    const shared = randomPrompt(mark, 0);
    const prompts = [40, 1, 70].map((more) => ({ prompt: [...shared, ...randomPrompt(more, more)], marks: [mark] }));
    const { cached, difference } = await inTurn(await start({ fusion }), prompts);
    expect(cached).toEqual([0, mark, mark]);
    expect(difference).toBeLessThan(BOUND);
  });
});

test.each(["state", "history"])("without the copy of its %s, a hit is wrong", async (name) => {
  const allocate = vi.spyOn(Pools, "allocate");
  const engine = await start();
  const [device] = allocate.mock.lastCall;
  const copy = device.copy.bind(device);
  const rank = name === "state" ? 4 : 3;
  vi.spyOn(device, "copy").mockImplementation((copies) =>
    copy(copies.filter(({ from, count }) => count > 1 || from.shape.length !== rank)),
  );
  const prompt = randomPrompt(100, 0);
  const { cached, difference } = await inTurn(engine, [{ prompt }, { prompt: [...prompt, 5] }]);
  expect(cached[1]).toBe(99);
  expect(difference).toBeGreaterThan(20 * BOUND);
});

test("the end of an answer is cached, and so is a place where two prompts have parted", async () => {
  const engine = await start();
  const prompt = randomPrompt(200, 0);
  const answer = (await respond(engine, { prompt, maxTokens: 30 })).map(({ token }) => token);
  const parting = [1, 2].map((seed) => ({ prompt: [...prompt.slice(0, 100), ...randomPrompt(30, seed)] }));
  const { cached, difference } = await inTurn(engine, [{ prompt: [...prompt, ...answer, 7] }, ...parting]);
  expect(cached).toEqual([229, 0, 100]);
  expect(difference).toBeLessThan(BOUND);
});

test("a model with no recurrent state resumes at any token", async () => {
  const prompt = randomPrompt(150, 0);
  const prompts = [150, 3, 64, 101].map((common) => ({
    prompt: [...prompt.slice(0, common), ...randomPrompt(20, common)],
  }));
  const { cached, difference } = await inTurn(await start({}, models.qwen3), prompts, models.qwen3);
  expect(cached).toEqual([0, 3, 64, 101]);
  expect(difference).toBeLessThan(BOUND);
});

test.each(["hybrid", "qwen3"])("requests that come together compute their prefix once (%s)", async (kind) => {
  const engine = await start({ planner: { idlePrefillTokens: 128 } }, models[kind]);
  const prompts = Array.from({ length: 6 }, (_, seed) => ({
    prompt: [...randomPrompt(300, 0), seed, ...randomPrompt(39, seed)],
  }));
  const answers = await Promise.all(prompts.map((asked) => respond(engine, asked)));
  expect(engine.activity().totals).toMatchObject({
    requests: 6,
    cacheHits: 5,
    cachedTokens: 1500,
    computedTokens: 540,
  });
  const cold = await start({ prefixCache: false }, models[kind]);
  for (const [index, asked] of prompts.entries())
    expect(differenceOf(answers[index], await respond(cold, asked))).toBeLessThan(BOUND);
});

test("a request that comes during another's first step shares a beginning that ends in its second", async () => {
  const engine = await start({ planner: { idlePrefillTokens: 128 } });
  const [first, second] = [1, 2].map((seed) => ({
    prompt: [...randomPrompt(200, 0), seed, ...randomPrompt(39, seed)],
  }));
  const step = Runner.prototype.step;
  const late = Promise.withResolvers();
  vi.spyOn(Runner.prototype, "step").mockImplementationOnce(async function (segments) {
    const result = await step.call(this, segments);
    late.resolve(respond(engine, second));
    return result;
  });
  await respond(engine, first);
  const answer = await late.promise;
  expect(answer[0].cachedTokens).toBe(200);
  expect(differenceOf(answer, await respond(await start({ prefixCache: false }), second))).toBeLessThan(BOUND);
});

test("those who wait for a request that is cancelled go on without it", async () => {
  const engine = await start({ planner: { idlePrefillTokens: 16 } });
  const controller = new AbortController();
  const prompt = randomPrompt(600, 0);
  const first = respond(engine, { prompt, signal: controller.signal });
  const others = [1, 2].map((seed) => respond(engine, { prompt: [...prompt, seed] }));
  await expect.poll(() => engine.activity().totals.computedTokens, { interval: 1 }).toBeGreaterThan(0);
  controller.abort(new Error("gone"));
  await expect(first).rejects.toThrow("gone");
  expect(await Promise.all(others)).toHaveLength(2);
  expect(engine.activity().totals.computedTokens).toBeLessThan(620);
});

test("snapshots past their budget spill to the host, and come back right", async () => {
  const engine = await start({ snapshotMemory: 130_000, hostSnapshotMemory: 400_000 });
  expect(engine.info).toMatchObject({ snapshots: 1, hostSnapshots: 3 });
  const prompts = [0, 1, 2, 3, 4, 1, 0].map((seed) => ({ prompt: randomPrompt(120, seed) }));
  const { cached, difference } = await inTurn(engine, prompts);
  expect(cached).toEqual([0, 0, 0, 0, 0, 119, 0]);
  expect(difference).toBeLessThan(BOUND);
  expect(engine.activity().cache).toEqual({ entries: 4, onHost: 3 });
});

test("after a failed step, nothing of it is resumed from", async () => {
  const engine = await start();
  const asked = { prompt: randomPrompt(100, 0) };
  const step = Runner.prototype.step;
  vi.spyOn(Runner.prototype, "step").mockImplementationOnce(async function (segments) {
    await step.call(
      this,
      segments.map((segment) => ({ ...segment, snapshots: [] })),
    );
    throw new Error("the step failed");
  });
  await expect(respond(engine, asked)).rejects.toThrow("the step failed");
  expect((await inTurn(engine, [asked])).cached).toEqual([0]);
});

test.each(["hybrid", "qwen3"])(
  "related requests in a small pool get what they get cold, and leak nothing (%s)",
  async (kind) => {
    const stores = vi.spyOn(PrefixCache.prototype, "store");
    const small = { kvTokens: 512, maxSequences: 4, snapshotMemory: 400_000, hostSnapshotMemory: 300_000 };
    const engine = await start({ ...small, planner: { mixedPrefillTokens: 50 } }, models[kind]);
    const { difference, hits } = await cacheScenario(engine, await start({ prefixCache: false }, models[kind]), 60);
    expect(difference).toBeLessThan(BOUND);
    expect(hits).toBeGreaterThan(15);
    await expect.poll(() => engine.activity().heldTokens).toBe(0);
    stores.mock.contexts[0].audit();
  },
);

test.each(DEVICES.filter((device) => device !== "CPU"))("and so they do on %s", async (device) => {
  const model = await randomModel();
  const options = { device, kvType: "F16", kvTokens: 512, maxSequences: 4 };
  const engine = await start({ ...options, snapshotMemory: 300_000, hostSnapshotMemory: 600_000 }, model);
  const { difference, hits } = await cacheScenario(engine, await start({ ...options, prefixCache: false }, model), 8);
  expect(difference).toBeLessThan(2e-2);
  expect(hits).toBeGreaterThan(1);
});
