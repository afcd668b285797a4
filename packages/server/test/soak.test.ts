import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadModel } from "@luce/qwen";
import { afterEach, expect, test, vi } from "vitest";
import { KvLedger } from "../../kv/src/index.ts";
import { TextModel } from "../../qwen/src/frontend/model.ts";
import { Runner } from "../../qwen/src/runtime/runner.ts";
import { DiskStore } from "../../qwen/src/scheduler/archive/disk-store.ts";
import { PromptRows } from "../../qwen/src/scheduler/prompt.ts";
import { scratchFolder } from "../../qwen/test/support/tiny-models.ts";
import { writeSeeingModel } from "../../qwen/test/support/tiny-vision.ts";
import { folderFaults } from "../src/cli/soak/disk.ts";
import { soak } from "../src/cli/soak/soak.ts";

const path = writeSeeingModel("moe");
const POOL = { device: "cpu", threads: 1, contextLength: 1024, kvTokens: 1536, maxSequences: 16 };
afterEach(() => vi.restoreAllMocks());

/** `plant` runs each time that the server's model is loaded, and the solo runs have none of its mocks. */
function shortSoak(requests, cacheDir, plant = () => {}) {
  const load = (solo) => {
    vi.restoreAllMocks();
    if (!solo) plant();
    return loadModel(path, { ...POOL, cacheDir, ...solo });
  };
  const options = { requests, clients: 48, checks: 60, tolerance: 0.01, seed: 0, cacheDir };
  return soak(load, options, new AbortController().signal, () => {});
}

test("a short soak passes, through preemptions, cancels, a full queue, drafts and a restart", async () => {
  const { failures, outcomes, activity, comparisons, resumed } = await shortSoak(250, scratchFolder());
  // So short a run ends before its memory has settled.
  expect(failures.filter((failure) => !failure.includes("memory grew"))).toEqual([]);
  expect(outcomes.answered + outcomes.cancelled + outcomes.refused).toBe(250);
  const { preemptions, cacheHits, acceptedTokens } = activity.totals;
  expect(
    Math.min(preemptions, cacheHits, acceptedTokens, activity.cancelled.queue, ...Object.values(outcomes)),
  ).toBeGreaterThan(0);
  expect(comparisons.length).toBeGreaterThan(40);
  expect(new Set(comparisons.map(({ kind }) => kind))).toEqual(
    new Set(["completion", "schema", "image", "conversation"]),
  );
  const decoys = comparisons.filter(({ kind }) => kind === "image" || kind === "conversation");
  expect(decoys.filter(({ failsDecoy }) => failsDecoy).length).toBeGreaterThan(0.8 * decoys.length);
  expect(resumed[0]).toBe(true);
});

test("an exact soak passes only if every answer has the bits of its solo run", async () => {
  const run = async (serverIsExact, requests) => {
    const load = (solo) => loadModel(path, { ...POOL, exact: solo !== undefined || serverIsExact, ...solo });
    const options = { requests, clients: 48, checks: 60, tolerance: 0.25, seed: 0, exact: true };
    const { failures, comparisons } = await soak(load, options, new AbortController().signal, () => {});
    return { comparisons, failures: failures.filter((failure) => !failure.includes("memory grew")) };
  };
  const { failures, comparisons } = await run(true, 24);
  expect(failures).toEqual([]);
  expect(comparisons.length).toBeGreaterThan(8);
  expect(comparisons.filter(({ equal, difference }) => !equal || difference !== 0)).toEqual([]);
  expect((await run(false, 4)).failures).toContainEqual(expect.stringMatching(/differs from its solo run/));
});

test("it finds a wrong row in crowded steps, and a pool that fails its audit", async () => {
  const { failures } = await shortSoak(60, undefined, () => {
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

test("it finds crossed images, a conversation that is damaged on disk, and an answer under another's schema", async () => {
  const { failures } = await shortSoak(60, scratchFolder(), () => {
    const { provide } = PromptRows.prototype;
    const firstOfSize = new Map();
    vi.spyOn(PromptRows.prototype, "provide").mockImplementation(function (span, rows) {
      if (!firstOfSize.has(rows.length)) firstOfSize.set(rows.length, rows);
      provide.call(this, span, firstOfSize.get(rows.length));
    });
    const { get } = DiskStore.prototype;
    vi.spyOn(DiskStore.prototype, "get").mockImplementation(async function (name) {
      const bytes = await get.call(this, name);
      return name.startsWith("page") ? bytes?.fill(0) : bytes;
    });
    const { complete } = TextModel.prototype;
    let firstFormat = null;
    vi.spyOn(TextModel.prototype, "complete").mockImplementation(function (request) {
      if (!request.format?.schema.properties) return complete.call(this, request);
      firstFormat ??= request.format;
      return complete.call(this, { ...request, format: firstFormat });
    });
  });
  expect(failures).toContainEqual(expect.stringMatching(/\(image\) differs from its solo run/));
  expect(failures).toContainEqual(
    expect.stringMatching(/after the restart \(conversation\) differs from its solo run/),
  );
  expect(failures).toContainEqual(expect.stringMatching(/it broke its schema/));
});

test("it finds a disk cache that keeps nothing", async () => {
  const { failures } = await shortSoak(1, scratchFolder(), () =>
    vi.spyOn(DiskStore.prototype, "put").mockResolvedValue(true),
  );
  expect(failures).toEqual([expect.stringMatching(/was not read back from disk/)]);
});

test("a folder that is over its limit, or has a temporary file, has leaked", async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "blob"), Buffer.alloc(2 ** 20));
  expect(await folderFaults(folder, 2 ** 20)).toEqual([]);
  writeFileSync(join(folder, "half.tmp"), "");
  expect(await folderFaults(folder, 2 ** 19)).toEqual([
    expect.stringMatching(/over its limit/),
    expect.stringMatching(/half.tmp/),
  ]);
});
