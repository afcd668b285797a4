// Pages, states and snapshots in one pool must give what pools of fixed sizes give.
import { expect, onTestFinished, test, vi } from "vitest";
import { openModel } from "../../src/models/open.ts";
import { sizePools } from "../../src/runtime/sizing.ts";
import { Stage } from "../../src/runtime/stage.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { cacheScenario, differenceOf, randomPrompt, respond } from "../support/cache-scenario.ts";
import { answerTogether, mixedRequests, tokensOf } from "../support/mixed-load.ts";
import { randomModel } from "../support/random-model.ts";
import { writeTinyModel } from "../support/tiny-models.ts";

const tiny = async (kind) => (await openModel(writeTinyModel(kind))).description;

/** `tokens` is the memory that the weights leave, in tokens of KV. Without it the pools have fixed sizes. */
async function start(model, options, tokens) {
  const room = vi.spyOn(Stage.prototype, "roomForPools").mockImplementation(async function () {
    return (tokens ?? 10_000) * this.costs.token;
  });
  const fixed = tokens ? {} : { kvTokens: 2048, prefixCache: false };
  const engine = await startEngine(model, { device: "cpu", threads: 1, kvType: "F32", ...fixed, ...options });
  room.mockRestore();
  onTestFinished(() => engine.close());
  return engine;
}

test.each([
  ["hybrid", {}],
  ["hybrid", { device: "cpu,cpu" }],
  ["moe", {}],
])("related requests on the %s model in a small pool get what they get cold, %j", async (kind, options) => {
  const model = await tiny(kind);
  const snapshots = { snapshotMemory: 400_000, hostSnapshotMemory: 300_000 };
  const engine = await start(model, { ...options, ...snapshots, maxSequences: 3 }, 1100);
  const { difference, hits } = await cacheScenario(engine, await start(model, {}), 30);
  expect(difference).toBeLessThan(1e-3);
  expect(hits).toBeGreaterThan(5);
  await expect.poll(() => engine.activity().heldTokens).toBe(0);
  await engine.audit();
});

test("the same pool takes one request that fills it, its next turn from the cache, and then several at once", async () => {
  const model = await tiny("hybrid");
  const [engine, cold] = [
    await start(model, { maxSequences: 4, snapshotMemory: 300_000, hostSnapshotMemory: 300_000 }, 1100),
    await start(model, {}),
  ];
  const { contextLength } = engine.info;
  expect(contextLength).toBeGreaterThan(700);
  const prompt = randomPrompt(contextLength - 20, 1);
  const next = { prompt: [...prompt, ...tokensOf([await respond(engine, { prompt })])[0], 5] };
  const resumed = await respond(engine, next);
  expect(resumed[0].cachedTokens).toBeGreaterThanOrEqual(prompt.length - 1);
  expect(differenceOf(resumed, await respond(cold, next))).toBeLessThan(1e-3);
  const short = [1, 2, 3, 4].map((seed) => ({ prompt: randomPrompt(9, seed), maxTokens: 12 }));
  expect(tokensOf(await answerTogether(engine, short))).toEqual(tokensOf(await answerTogether(cold, short)));
  expect(Math.max(...engine.activity().steps.map(({ decodes }) => decodes))).toBe(4);
});

test.each(["F16", "Q8_0"])("the GPU's kernels find pages in %s and states in one pool", async (kvType) => {
  const model = await randomModel();
  const options = {
    device: "emulator",
    kvType,
    maxSequences: 2,
    speculation: false,
    planner: { idlePrefillTokens: 64, mixedPrefillTokens: 64, longMixedPrefillTokens: 64 },
  };
  const requests = mixedRequests(3).filter(({ prompt }) => prompt.length < 10);
  const engine = await start(model, { ...options, contextLength: 128 }, 8000);
  expect(engine.info.kvTokens).toBeGreaterThan(2 * 128);
  expect(await answerTogether(engine, requests)).toEqual(
    await answerTogether(await start(model, { ...options, kvTokens: 256 }), requests),
  );
});

const costs27b = { token: 65_536, slot: 156_893_184, journalRow: 3_950_592 };
const on27b = (gibibytes, options) =>
  sizePools({ prefixCache: true, speculation: true, ...options }, [{ bytes: gibibytes * 2 ** 30, costs: costs27b }], {
    hostBytes: 2 ** 35,
    trainedContext: 262_144,
    usefulSequences: 64,
    canShare: true,
  });

test("the 6.61 GiB that the 27B leaves of 23 GiB on a GPU hold a context of 100,000 tokens, or 16 sequences", () => {
  const { contextLength, maxSequences, shared } = on27b(6.61, {});
  expect([contextLength > 100_000, maxSequences >= 16, shared.pagesPerSlot]).toEqual([true, true, 38]);
});

test("sizes that the user gives are guaranteed, in fixed pools if whole blocks would not hold them", () => {
  expect(on27b(6.75, { kvTokens: 4096 })).toMatchObject({ kvTokens: 4096, contextLength: 4096 });
  expect(on27b(6.75, { maxSequences: 8, contextLength: 65_536 })).toMatchObject({
    maxSequences: 8,
    contextLength: 65_536,
    shared: {},
  });
  const tight = on27b((8 * costs27b.slot + 1024 * costs27b.token) / 2 ** 30, { maxSequences: 8, contextLength: 1024 });
  expect([tight.maxSequences, tight.contextLength, tight.shared]).toEqual([8, 1024, undefined]);
  expect(() => on27b(1, { maxSequences: 8 })).toThrow("ask for fewer sequences");
});
