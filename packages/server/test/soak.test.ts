import { loadModel } from "@luce/qwen";
import { afterEach, expect, test, vi } from "vitest";
import { KvLedger } from "../../kv/src/index.ts";
import { Runner } from "../../qwen/src/runtime/runner.ts";
import { writeTinyModel } from "../../qwen/test/support/tiny-models.ts";
import { soak } from "../src/cli/soak/soak.ts";

const path = writeTinyModel("moe");
const POOL = { device: "cpu", threads: 1, contextLength: 1024, kvTokens: 1536, maxSequences: 16 };
afterEach(() => vi.restoreAllMocks());

/** `plant` runs before the server's model is loaded, and its mocks last until the solo runs. */
function shortSoak(requests, plant = () => {}) {
  const load = (solo) => {
    (solo ? vi.restoreAllMocks : plant)();
    return loadModel(path, { ...POOL, ...solo });
  };
  const options = { requests, clients: 48, checks: 60, tolerance: 0.01, seed: 0 };
  return soak(load, options, new AbortController().signal, () => {});
}

test("a short soak passes, through preemptions, cancels and a full queue", async () => {
  const { failures, outcomes, activity, comparisons } = await shortSoak(250);
  // So short a run ends before its memory has settled.
  expect(failures.filter((failure) => !failure.includes("memory grew"))).toEqual([]);
  expect(outcomes.answered + outcomes.cancelled + outcomes.refused).toBe(250);
  const { preemptions, cacheHits } = activity.totals;
  expect(Math.min(preemptions, cacheHits, activity.cancelled.queue, ...Object.values(outcomes))).toBeGreaterThan(0);
  expect(comparisons.length).toBeGreaterThan(40);
});

test("it finds a wrong row in crowded steps, and a pool that fails its audit", async () => {
  const { failures } = await shortSoak(60, () => {
    const step = Runner.prototype.step;
    vi.spyOn(Runner.prototype, "step").mockImplementation(function (segments) {
      const spoiled = (segment) => (segment.inPrompt ? { ...segment, tokens: segment.tokens.with(-1, 7) } : segment);
      return step.call(this, segments.length > 3 ? segments.map(spoiled) : segments);
    });
    vi.spyOn(KvLedger.prototype, "audit").mockImplementation(() => {
      throw new Error("a page has leaked");
    });
  });
  expect(failures).toContainEqual(expect.stringMatching(/differs from its solo run/));
  expect(failures).toContain("the last audit failed: a page has leaked");
});
