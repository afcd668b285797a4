// Drafts as users load them, with the pairs of `luce bench synth`, whose acceptance is set by their weights.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { writeSyntheticModel } from "@luce/bench";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { openSource, pullModel } from "../../src/hub/locate.ts";
import { loadModel } from "../../src/load.ts";
import { workingBytes } from "../../src/runtime/needs.ts";
import { sizePools } from "../../src/runtime/sizing.ts";
import { fixCosts } from "../support/costs.ts";
import { writeDraftGguf } from "../support/dflash-scenario.ts";
import { useHub } from "../support/mock-hub.ts";
import { expectModelError } from "../support/models.ts";
import { writeTinyDraft } from "../support/tiny-dflash.ts";
import { writeTinyGguf } from "../support/tiny-gguf.ts";
import { scratchFolder } from "../support/tiny-models.ts";

const SMALL = { device: "cpu", threads: 1, contextLength: 512, maxSequences: 2 };

async function writePair(shape, quant, draftOptions) {
  const [path, draft] = ["model.gguf", "draft.gguf"].map((name) => join(scratchFolder(), name));
  await writeSyntheticModel({ shape, quant, path, draft: { path: draft, ...draftOptions } });
  return { path, draft };
}

/** The tokens, and how many a step gave. */
async function complete(model, options) {
  const before = model.activity().totals;
  const events = await Array.fromAsync(model.complete({ prompt: "one two", temperature: 0, ...options }));
  const { outputTokens, acceptedTokens } = model.activity().totals;
  const [tokens, accepted] = [outputTokens - before.outputTokens, acceptedTokens - before.acceptedTokens];
  return {
    text: events.map((event) => event.text ?? "").join(""),
    tokensPerStep: (tokens - 1) / (tokens - 1 - accepted),
  };
}

beforeEach(() => {
  fixCosts();
});
afterEach(() => vi.restoreAllMocks());

test.each([
  ["tiny", "Q4_K_M", { tokensPerStep: 4.8 }],
  ["tiny", "BF16", { tokensPerStep: 2, quant: "Q4_0" }],
  ["tiny-moe", "Q8_0", { tokensPerStep: 8, quant: "BF16" }],
])("a %s pair in %s gives plain decoding's text, with %j", async (shape, quant, options) => {
  const { path, draft } = await writePair(shape, quant, options);
  await using plain = await loadModel(path, { ...SMALL, speculation: false });
  await using model = await loadModel(path, { ...SMALL, draft });
  expect(model.info.drafts).toEqual(["look-up", "dflash"]);
  const { text, tokensPerStep } = await complete(model, { maxTokens: 240 });
  expect(text).toBe((await complete(plain, { maxTokens: 240 })).text);
  expect(Math.abs(tokensPerStep / options.tokensPerStep - 1)).toBeLessThan(0.1);
  const seeded = { maxTokens: 30, temperature: 2, topK: 0, topP: 1, seed: 5 };
  expect((await complete(model, seeded)).text).toBe((await complete(plain, seeded)).text);
});

test("drafts are accepted under a schema", async () => {
  const { path, draft } = await writePair("tiny", "Q8_0");
  const format = { schema: { type: "string", minLength: 400, maxLength: 500 } };
  await using plain = await loadModel(path, { ...SMALL, speculation: false });
  await using model = await loadModel(path, { ...SMALL, draft });
  const { text, tokensPerStep } = await complete(model, { maxTokens: 100, format });
  expect(text).toBe((await complete(plain, { maxTokens: 100, format })).text);
  expect(text).toMatch(/^"[a-z ]{200}/);
  expect(tokensPerStep).toBeGreaterThan(3);
});

describe("on a GPU with little memory", { timeout: 300_000 }, async () => {
  const pair = await writePair("tiny-moe", "Q4_K_M", { quant: "Q4_0", tokensPerStep: 8 });
  const { config } = (await openSource(pair.path, {})).model.description;
  const planner = { idlePrefillTokens: 8, mixedPrefillTokens: 8, longMixedPrefillTokens: 8 };
  const withRoom = (bytes) => ({
    ...{ device: "emulator", threads: 1, kvTokens: 64, maxSequences: 1, prefixCache: false, planner },
    memory: Math.ceil(bytes + workingBytes(config, 71, 33, 4)),
  });

  test("drafts are accepted beside an expert cache", async () => {
    await using model = await loadModel(pair.path, { ...withRoom(10e6), draft: pair.draft });
    expect(model.info.stages[0].experts.held).toBeLessThan(16);
    expect((await complete(model, { maxTokens: 12 })).tokensPerStep).toBeGreaterThan(2);
  });

  test.each([
    ["DFlash draft", "dflash", pair, "dflash-m-Q4_0.gguf"],
    ["MTP head", "head", undefined, "mtp-m-Q4_0.gguf"],
  ])("a repository's %s is left out if it would push the model off the card", async (part, name, files, side) => {
    const head = join(scratchFolder(), "mtp.gguf");
    if (!files) await writeSyntheticModel({ shape: "tiny-moe", quant: "Q4_K_M", path: head, mtp: true });
    await useHub({ "m-Q4_K_M.gguf": readFileSync(pair.path), [side]: readFileSync(files?.draft ?? head) });
    const onNotice = vi.fn();
    await using tight = await loadModel("hf:me/tiny", { ...withRoom(12.2e6), onNotice });
    expect([tight.info.drafts, tight.info.stages[0].experts]).toEqual([["look-up"], undefined]);
    expect(onNotice).toHaveBeenCalledWith(expect.stringContaining(`the ${part} is left out: the GPU has no room`));
    await using roomy = await loadModel("hf:me/tiny", withRoom(30e6));
    expect(roomy.info.drafts).toContain(name);
  });
});

describe("from the hub", async () => {
  const model = readFileSync(await writeTinyGguf("moe"));
  const draft = readFileSync(await writeDraftGguf("second"));
  const opened = async (options, source = "hf:me/tiny") => (await openSource(source, options)).model.description;
  const transferred = (hub) => [...new Set(hub.transfers.map(({ path }) => path))];
  const files = {
    "m-Q4_K_M.gguf": model,
    "dflash-m-Q4_0.gguf": draft,
    "dflash-m-BF16.gguf": draft,
    "mtp-m-Q4_0.gguf": model,
  };

  test("a repository's draft is pulled with its model, and takes the MTP head's place offline", async () => {
    const hub = await useHub(files);
    await pullModel("hf:me/tiny");
    expect(transferred(hub)).toEqual(["m-Q4_K_M.gguf", "dflash-m-Q4_0.gguf"]);
    hub.close();
    await using loaded = await loadModel("hf:me/tiny", SMALL);
    expect(loaded.info.drafts).toEqual(["look-up", "dflash"]);
  });

  test.each([{ draft: false }, { speculation: false }, { mtp: "hf:me/tiny" }])(
    "it is not fetched with %j",
    async (options) => {
      const hub = await useHub(files);
      expect((await opened(options)).dflash).toBeUndefined();
      expect(transferred(hub).filter((path) => path.startsWith("dflash"))).toEqual([]);
    },
  );

  test("one for another model is left out with a notice, unless it was asked for", async () => {
    await useHub({ "m-Q4_K_M.gguf": model, "dflash-m-Q4_0.gguf": readFileSync(await writeDraftGguf("first")) });
    const onNotice = vi.fn();
    expect((await opened({ onNotice })).dflash).toBeUndefined();
    expect(onNotice).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(/left out: .*not a draft for m-Q4_K_M/));
    await expectModelError(opened({ draft: "hf:me/tiny" }), /not a draft for m-Q4_K_M/);
    await expect(opened({ draft: "a", mtp: "b" })).rejects.toThrow("draft and mtp are both given");
  });

  test("the option takes a repository of safetensors or of GGUFs", async () => {
    const [local, folder] = [await writeTinyGguf("moe"), writeTinyDraft("second")];
    const names = ["config.json", "model.safetensors"];
    const hub = await useHub(Object.fromEntries(names.map((name) => [name, readFileSync(join(folder, name))])));
    expect((await opened({ draft: "hf:me/tiny" }, local)).dflash.selector).toBeDefined();
    Object.assign(hub, { commit: "2".repeat(40), files: { "M-DFlash2-Q8_0.gguf": draft } });
    expect((await opened({ draft: "hf:me/tiny:Q8_0" }, local)).dflash.selector).toBeDefined();
  });
});

test("the 5,964 MB that the 27B and its Q4_0 draft leave of 23 GiB on a GPU hold a context of 64,000 tokens", () => {
  const costs = { token: 65_536 + 5 * 4096, slot: 156_893_184, journalRow: 3_950_592 };
  const { contextLength } = sizePools({ prefixCache: true, speculation: true }, [{ bytes: 5964e6, costs }], {
    hostBytes: 2 ** 35,
    trainedContext: 262_144,
    usefulSequences: 64,
    canShare: true,
    draftsBlocks: true,
  });
  expect(contextLength).toBeGreaterThanOrEqual(64_000);
});
