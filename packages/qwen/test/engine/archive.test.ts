// A conversation that comes back from the host's memory or from disk must be the one that the device had.
import { readdirSync, readFileSync, rmSync, statSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { openModel } from "../../src/models/open.ts";
import { Runner } from "../../src/runtime/runner.ts";
import { Archive } from "../../src/scheduler/archive/archive.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { differenceOf, randomPrompt, respond } from "../support/cache-scenario.ts";
import { fixCosts } from "../support/costs.ts";
import { tokensOf } from "../support/mixed-load.ts";
import { scratchFolder, writeTinyModel } from "../support/tiny-models.ts";

afterEach(() => vi.restoreAllMocks());

async function start(path, options) {
  fixCosts({ row: 0.6, pass: 0.3 });
  const { description, files } = await openModel(path);
  const sizes = { device: "cpu", threads: 1, kvType: "F32", kvTokens: 1024, maxSequences: 2, speculation: false };
  const engine = await startEngine(description, { ...sizes, files, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

const hybrid = writeTinyModel("hybrid");
const first = { prompt: randomPrompt(600, 1), maxTokens: 20 };
const turnAfter = ({ prompt }, answer) => ({ prompt: [...prompt, ...tokensOf([answer])[0], 5, 6] });
const filesIn = (cacheDir) =>
  readdirSync(join(cacheDir, "conversations-v1")).map((name) => join(cacheDir, "conversations-v1", name));

/** Runs the first turn and closes. Gives the second turn, and its answer from the device's own cache. */
async function saved(path, options) {
  const [saving, warm] = [await start(path, options), await start(path, { ...options, cacheDir: undefined })];
  const [answer] = await Promise.all([respond(saving, first), respond(warm, first)]);
  await saving.close();
  const next = turnAfter(first, answer);
  return { next, wanted: await respond(warm, next) };
}

test.each([
  ["hybrid", {}, {}],
  ["hybrid", { kvTokens: undefined, contextLength: 1024 }, { device: "cpu,cpu" }],
  ["moe", { speculation: true, kvType: "F16" }, { kvTokens: undefined, contextLength: 1024 }],
])("after a restart the %s model resumes with the same bits, from %j to %j", async (kind, before, after) => {
  const [path, cacheDir] = [writeTinyModel(kind), scratchFolder()];
  const { next, wanted } = await saved(path, { ...before, cacheDir });
  const engine = await start(path, { ...before, ...after, cacheDir });
  expect(wanted[0].cachedTokens).toBeGreaterThan(600);
  expect(await respond(engine, next)).toEqual(wanted);
  expect((await respond(engine, next))[0].cachedTokens).toBeGreaterThan(600);
  await engine.audit();
  for (const file of [join(cacheDir, "conversations-v1"), ...filesIn(cacheDir)])
    expect(statSync(file).mode & 0o077).toBe(0);
});

test("a model with no recurrent state resumes after its last whole page", async () => {
  const [path, cacheDir] = [writeTinyModel("qwen3"), scratchFolder()];
  const { next, wanted } = await saved(path, { cacheDir });
  const answer = await respond(await start(path, { cacheDir }), next);
  expect([answer[0].cachedTokens, differenceOf(answer, wanted) < 1e-3]).toEqual([576, true]);
});

test("two agents that push each other out of the pool resume from the host's memory", async () => {
  const offers = vi.spyOn(Archive.prototype, "offer");
  const [engine, cold] = [
    await start(hybrid, { hostCacheMemory: 2 ** 26 }),
    await start(hybrid, { prefixCache: false }),
  ];
  const turns = [1, 2].map((seed) => ({ prompt: randomPrompt(700, seed) }));
  for (const [step, agent] of [0, 1, 0, 1].entries()) {
    const answer = await respond(engine, turns[agent]);
    expect(answer[0].cachedTokens).toBe(step < 2 ? 0 : 699);
    if (step >= 2) expect(differenceOf(answer, await respond(cold, turns[agent]))).toBeLessThan(1e-3);
    turns[agent] = turnAfter(turns[agent], answer);
    await offers.mock.contexts[0].saved();
  }
  await engine.audit();
});

test.each([
  ["cut", (file) => truncateSync(file, 100)],
  ["damaged", (file) => writeFileSync(file, readFileSync(file).fill(7, 40, 48))],
  ["replaced by another page", (file, other) => writeFileSync(file, readFileSync(other))],
  ["missing", (file) => rmSync(file)],
])("a page that is %s costs a recomputation, and is saved again", async (_, spoil) => {
  const cacheDir = scratchFolder();
  const { next, wanted } = await saved(hybrid, { cacheDir });
  const engine = await start(hybrid, { cacheDir });
  const pages = filesIn(cacheDir).filter((file) => file.includes(".page-"));
  // The last pages of the two saved prefixes are among these, and not each is needed.
  for (const file of pages.slice(1, 4)) spoil(file, pages[0]);
  const answer = await respond(engine, next);
  expect([answer[0].cachedTokens, differenceOf(answer, wanted) < 1e-3]).toEqual([0, true]);
  await engine.audit();
  await engine.close();
  const healed = await start(hybrid, { cacheDir });
  expect((await respond(healed, next))[0].cachedTokens).toBeGreaterThan(600);
});

test("other weights and other settings find nothing, and a copy of the model finds all", async () => {
  const cacheDir = scratchFolder();
  const { next } = await saved(hybrid, { cacheDir });
  const cachedWith = async (path, options) =>
    (await respond(await start(path, { cacheDir, ...options }), next))[0].cachedTokens;
  const [copy, edited] = [1, 2].map(() => writeTinyModel("hybrid", join(scratchFolder(), "tiny-hybrid")));
  const weights = join(
    edited,
    readdirSync(edited).find((name) => name.endsWith(".safetensors")),
  );
  const bytes = readFileSync(weights);
  bytes[bytes.length - 4] ^= 1;
  writeFileSync(weights, bytes);
  expect([await cachedWith(edited), await cachedWith(hybrid, { kvType: "F16" }), await cachedWith(copy)]).toEqual([
    0, 0, 619,
  ]);
});

test("the folder keeps to its size, and loses what a killed process left half written", async () => {
  const cacheDir = scratchFolder();
  await saved(hybrid, { cacheDir });
  const total = () => filesIn(cacheDir).reduce((sum, file) => sum + (/model-/.test(file) ? 0 : statSync(file).size), 0);
  const cacheDirSize = total();
  const abandoned = join(cacheDir, "conversations-v1", "x.tmp");
  writeFileSync(abandoned, "half");
  utimesSync(abandoned, 0, 0);
  const other = { prompt: randomPrompt(500, 2) };
  const engine = await start(hybrid, { cacheDir, cacheDirSize });
  await respond(engine, other);
  await engine.close();
  expect([total() <= cacheDirSize, filesIn(cacheDir).includes(abandoned)]).toEqual([true, false]);
  expect((await respond(await start(hybrid, { cacheDir }), other))[0].cachedTokens).toBe(499);
});

test("a folder that can't be written to is reported once, and fails no request", async () => {
  const [cacheDir, onNotice] = [scratchFolder(), vi.fn()];
  const engine = await start(hybrid, { cacheDir, onNotice });
  rmSync(join(cacheDir, "conversations-v1"), { recursive: true });
  expect(await respond(engine, first)).toHaveLength(20);
  await engine.close();
  expect(onNotice.mock.calls).toEqual([[expect.stringMatching(/conversations can't be saved in .*ENOENT/)]]);
  await expect(start(hybrid, { cacheDir: join(hybrid, "config.json") })).rejects.toThrow(/cacheDir: .*ENOTDIR/);
});

test("a request that is cancelled while it is read back leaves nothing half restored in the cache", async () => {
  const cacheDir = scratchFolder();
  const { next, wanted } = await saved(hybrid, { cacheDir });
  const engine = await start(hybrid, { cacheDir });
  const controller = new AbortController();
  vi.spyOn(Runner.prototype, "upload").mockImplementationOnce(async () => controller.abort(new Error("gone")));
  await expect(respond(engine, { ...next, signal: controller.signal })).rejects.toThrow("gone");
  expect(await respond(engine, next)).toEqual(wanted);
  await engine.audit();
});
