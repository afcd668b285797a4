import { resolvePolicy } from "@luce/planner";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { openModel } from "../../src/models/open.ts";
import { Pacer } from "../../src/scheduler/pacer.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { seededIntegers, TINY_VOCABULARY, writeTinyModel } from "../support/tiny-models.ts";

/** The steps of a long prompt beside a request of `first` tokens that decodes, on a device with 3% of noise. */
function simulate(stepMs, timeOf, { first = 20, steps = 100 } = {}) {
  const pacer = new Pacer(stepMs);
  const next = seededIntegers(7);
  pacer.record(first, timeOf(first, 0));
  return Array.from({ length: steps }, (_, step) => {
    const rows = pacer.limit(resolvePolicy()).longMixedPrefillTokens;
    const milliseconds = timeOf(rows, step) * (0.97 + (next() % 60) / 1000);
    pacer.record(rows, milliseconds);
    return { rows, milliseconds };
  });
}

const total = (steps, of) => steps.reduce((sum, step) => sum + step[of], 0);
const longest = (steps) => Math.max(...steps.map(({ milliseconds }) => milliseconds));

describe.each([3, 20, 500, 4096])("after a first prompt of %i tokens", (first) => {
  test.each([
    ["a fast GPU", 200, 30, 0.087],
    ["a slow GPU", 200, 80, 0.9],
    ["a CPU", 1000, 90, 12],
  ])("%s fills the step's time, and keeps to it", (_, stepMs, fixedMs, rowMs) => {
    const steps = simulate(stepMs, (rows) => fixedMs + rows * rowMs, { first });
    expect(longest(steps.slice(1))).toBeLessThan(1.25 * stepMs);
    expect(steps[0].milliseconds).toBeLessThan(1.5 * stepMs);
    expect(total(steps, "milliseconds") / steps.length).toBeGreaterThan(0.88 * stepMs);
  });

  test.each([
    ["adds to the GPU's time", (rows) => 400 + rows],
    ["hides the GPU's time", (rows) => Math.max(400, rows)],
  ])("a bus that %s, and takes longer than the step should, leaves prompts about half of their speed", (_, timeOf) => {
    const steps = simulate(200, timeOf, { first });
    expect(total(steps, "rows") / total(steps, "milliseconds")).toBeGreaterThan(0.42);
    expect(longest(steps)).toBeLessThan(4 * 400);
  });
});

test("steps shrink as the context makes rows dearer", () => {
  const steps = simulate(200, (rows, step) => 30 + rows * (0.1 + step / 200));
  expect(longest(steps)).toBeLessThan(240);
});

test("a device too slow for the step's time still advances prompts", () => {
  const steps = simulate(1000, (rows) => 500 + 200 * rows);
  expect(Math.min(...steps.map(({ rows }) => rows))).toBe(16);
  expect(total(steps, "rows") / steps.length).toBeLessThan(17);
});

test("one slow step is soon forgotten", () => {
  const steps = simulate(200, (rows, step) => (step === 10 ? 3000 : 30 + rows * 0.2));
  expect(longest(steps.slice(11))).toBeLessThan(450);
  expect(total(steps.slice(11), "rows") / total(steps.slice(11), "milliseconds")).toBeGreaterThan(3.7);
});

describe("in the engine", async () => {
  const { description } = await openModel(writeTinyModel("hybrid"));
  afterEach(() => void vi.restoreAllMocks().unstubAllEnvs());

  /** The slices of a prompt of 300 tokens that comes while another request decodes, if each row seems to take 25 ms. */
  async function slices(options) {
    const { record } = Pacer.prototype;
    vi.spyOn(Pacer.prototype, "record").mockImplementation(function (rows) {
      record.call(this, rows, 25 * rows);
    });
    const engine = await startEngine(description, { device: "cpu", threads: 1, kvTokens: 1024, ...options });
    onTestFinished(() => engine.close());
    const ask = (length, maxTokens) => {
      const next = seededIntegers(length);
      const prompt = Array.from({ length }, () => next() % TINY_VOCABULARY);
      const sampling = { temperature: 0, topK: 1, topP: 1, minP: 0, seed: 0 };
      return engine.generate({ prompt, maxTokens, sampling, stopTokens: new Set(), topLogprobs: 0 });
    };
    const stream = ask(10, 100);
    await stream.next();
    await Promise.all([Array.fromAsync(stream), Array.fromAsync(ask(300, 1))]);
    return engine
      .activity()
      .steps.flatMap(({ prompts }) => prompts.flatMap(({ id, tokens }) => (id === 2 ? tokens : [])));
  }

  test("a long prompt holds up a stream for a second at a time", async () => {
    expect(await slices()).toEqual([40, 40, 40, 40, 40, 40, 40, 20]);
  });

  test("a budget in the options stays", async () => {
    expect(await slices({ planner: { mixedPrefillTokens: 200 } })).toEqual([200, 100]);
  });

  test("a budget in the environment stays", async () => {
    vi.stubEnv("LUCE_MIXED_PREFILL_TOKENS", "250");
    expect(await slices()).toEqual([250, 50]);
  });
});
