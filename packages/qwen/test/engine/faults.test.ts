import { join } from "node:path";
import { DeviceError } from "@luce/ggml";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { libraryFolder } from "../../../ggml/src/native.ts";
import { openModel } from "../../src/models/open.ts";
import { Runner } from "../../src/runtime/runner.ts";
import { Stage } from "../../src/runtime/stage.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { differenceOf } from "../support/cache-scenario.ts";
import { answerTogether, tokensOf } from "../support/mixed-load.ts";
import { seededIntegers, TINY_VOCABULARY, writeTinyModel } from "../support/tiny-models.ts";

const picky = join(libraryFolder, "libpicky-backend.so");
const { description } = await openModel(writeTinyModel("hybrid"));
const full = () => new DeviceError("out of memory", { kind: "full" });
let warnings = [];

beforeEach(() => {
  warnings = [];
  vi.spyOn(process, "emitWarning").mockImplementation((text) => void warnings.push(text));
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

async function start(device, options = {}) {
  const sizes = { threads: 1, kvType: "F32", kvTokens: 2048, maxSequences: 8 };
  const engine = await startEngine(description, { ...sizes, device, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

/** Prompts of one seed begin alike. */
function request(length, maxTokens, seed = length) {
  const next = seededIntegers(seed);
  const prompt = Array.from({ length }, () => next() % TINY_VOCABULARY);
  const sampling = { temperature: 0, topK: 0, topP: 1, minP: 0, seed: 0 };
  return { prompt, maxTokens, sampling, stopTokens: new Set(), topLogprobs: 0 };
}

const answer = (engine, asked) => Array.fromAsync(engine.generate(asked));

async function expectRight(engine, requests, answers) {
  const wanted = await answerTogether(await start("cpu", { prefixCache: false }), requests);
  expect(tokensOf(answers)).toEqual(tokensOf(wanted));
  for (const [index, got] of answers.entries()) expect(differenceOf(got, wanted[index])).toBeLessThan(1e-3);
  await engine.audit();
  await expect.poll(() => engine.activity()).toMatchObject({ running: 0, waiting: 0, heldTokens: 0 });
}

/** A step that `fails` picks takes its pages, and computes other tokens than its own. */
function failSteps(fails, error) {
  const step = Runner.prototype.step;
  let count = 0;
  vi.spyOn(Runner.prototype, "step").mockImplementation(async function (segments) {
    if (!fails(segments, count++)) return step.call(this, segments);
    await step.call(
      this,
      segments.map((segment) => ({ ...segment, tokens: segment.tokens.map(() => 1) })),
    );
    throw error();
  });
}

test("a device that has no room for a step gets smaller ones, and no request fails", async () => {
  const engine = await start(picky);
  vi.stubEnv("LUCE_PICKY_LARGEST_BUFFER", "2000000");
  const requests = [request(9, 30), request(900, 8), request(700, 8)];
  await expectRight(engine, requests, await answerTogether(engine, requests));
  expect(warnings.at(-1)).toMatch(/out of memory.*steps take up to \d+ prompt tokens/);
});

test("a shortage that decode rows cause runs fewer at once, until it is long past", async () => {
  const engine = await start("cpu");
  let room = 2;
  failSteps((segments) => segments.length > room, full);
  const requests = [3, 4, 5, 6, 7, 8].map((length) => request(length, 6));
  const answers = await answerTogether(engine, requests);
  expect(warnings.at(-1)).toMatch(/up to [12] requests/);
  room = Infinity;
  await expectRight(engine, requests, answers);
  const now = performance.now.bind(performance);
  vi.spyOn(performance, "now").mockImplementation(() => now() + 301_000);
  await answerTogether(engine, requests);
  expect(Math.max(...engine.activity().steps.map(({ decodes }) => decodes))).toBe(6);
});

test.each([0, 1, 2, 3, 5, 8])("whichever step runs out of memory (%i), all answers are right", async (failing) => {
  const engine = await start("cpu", { planner: { idlePrefillTokens: 128, mixedPrefillTokens: 128 } });
  failSteps((_, count) => count === failing, full);
  const requests = [request(5, 14), request(150, 9, 1), request(170, 9, 1)];
  await expectRight(engine, requests, await answerTogether(engine, requests));
  expect(engine.activity().totals.failedSteps).toBe(1);
});

test("a failed step ends its own request, and one that resumed from its snapshot starts over", async () => {
  const engine = await start("cpu");
  failSteps(
    (_, count) => count === 0,
    () => new Error("a fault"),
  );
  const [leader, follower] = [request(150, 4, 1), request(170, 9, 1)];
  const [failed, served] = await Promise.allSettled([answer(engine, leader), answer(engine, follower)]);
  expect(failed.reason.message).toBe("a fault");
  await expectRight(engine, [follower], [served.value]);
});

test("a device with no room for one row fails that request, and serves the next", async () => {
  const engine = await start("cpu");
  let room = false;
  failSteps(() => !room, full);
  await expect(answer(engine, request(9, 3))).rejects.toThrow("out of memory");
  room = true;
  await expectRight(engine, [request(9, 3)], [await answer(engine, request(9, 3))]);
});

test("pools that don't fit shrink, unless their size was asked for", async () => {
  const roomy = await start(picky, { kvTokens: undefined });
  vi.stubEnv("LUCE_PICKY_LARGEST_BUFFER", "8000000");
  const engine = await start(picky, { kvTokens: undefined });
  expect(engine.info.kvTokens).toBeLessThan(roomy.info.kvTokens);
  expect(warnings).toEqual([expect.stringMatching(/out of memory.*trying smaller pools/)]);
  await expectRight(engine, [request(40, 5)], [await answer(engine, request(40, 5))]);
  await expect(start(picky, { kvTokens: roomy.info.kvTokens })).rejects.toThrow("out of memory");
});

test("a largest step that doesn't fit at load is halved", async () => {
  const roomForPools = Stage.prototype.roomForPools;
  const spy = vi.spyOn(Stage.prototype, "roomForPools").mockImplementation(function (limits) {
    return limits.promptRows > 400 ? Promise.reject(full()) : roomForPools.call(this, limits);
  });
  const engine = await start("cpu");
  spy.mockRestore();
  await expectRight(engine, [request(600, 3)], [await answer(engine, request(600, 3))]);
  expect(engine.activity().steps[0].prompts[0].tokens).toBe(256);
});

test("a lost device fails what runs, what waits and what comes later", async () => {
  const engine = await start(picky, { maxSequences: 1 });
  vi.stubEnv("LUCE_PICKY_ABORTS_FROM", "64");
  const outcomes = await Promise.allSettled([answer(engine, request(77, 5)), answer(engine, request(6, 5))]);
  const loss = await engine.lost;
  expect(loss).toMatchObject({ kind: "lost", message: expect.stringMatching(/Picky0 is lost: .*off the bus/) });
  expect(outcomes.map(({ reason }) => reason)).toEqual([loss, loss]);
  await expect(answer(engine, request(6, 5))).rejects.toBe(loss);
});

test("a device counts as lost after three failures in a row, and not after three apart", async () => {
  const engine = await start(picky);
  vi.stubEnv("LUCE_PICKY_FAILS_FROM", "64");
  const kindOfFailure = () => answer(engine, request(77, 2)).catch(({ kind }) => kind);
  expect([await kindOfFailure(), await kindOfFailure()]).toEqual(["other", "other"]);
  expect(await answer(engine, request(6, 5))).toHaveLength(5);
  expect([await kindOfFailure(), await kindOfFailure(), await kindOfFailure()]).toEqual(["other", "other", "lost"]);
  expect((await engine.lost).message).toMatch(/3 steps in a row failed/);
});
