// A draft's context must be whole whatever happened to its sequence. Each token of the reference's text is the
// reference's first draft there, so with that text forced, every check accepts a draft as long as the context is right.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DFlashDrafter } from "../../src/drafters/dflash.ts";
import { LookUpDrafter } from "../../src/drafters/look-up.ts";
import { Archive } from "../../src/scheduler/archive/archive.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { differenceOf, randomPrompt, respond } from "../support/cache-scenario.ts";
import { fixCosts } from "../support/costs.ts";
import { openPair } from "../support/dflash-scenario.ts";
import { answerTogether, mixedRequests, tokensOf } from "../support/mixed-load.ts";
import { writeTinyDraft } from "../support/tiny-dflash.ts";
import { expected } from "../support/tiny-gguf.ts";
import { scratchFolder } from "../support/tiny-models.ts";

const defaults = { device: "cpu", threads: 1, kvType: "F32", contextLength: 512, maxSequences: 4 };

/** Drafts cost nothing, and only the DFlash draft makes any. `takeChecks` gives what each check since accepted. */
async function start({ description, files }, options) {
  fixCosts();
  vi.spyOn(LookUpDrafter.prototype, "chances").mockReturnValue([]);
  const checks = vi.spyOn(DFlashDrafter.prototype, "onChecked");
  const engine = await startEngine(description, { ...defaults, files, onNotice() {}, ...options });
  onTestFinished(() => engine.close().then(() => void vi.restoreAllMocks()));
  checks.mockClear();
  return { ...engine, takeChecks: () => checks.mock.calls.splice(0).map(([, accepted]) => accepted) };
}

function expectAllAccepted(engine, least) {
  const checks = engine.takeChecks();
  expect(checks.length).toBeGreaterThanOrEqual(least);
  expect(checks).not.toContain(0);
}

describe.each(["first", "second"])("the %s draft", async (kind) => {
  const pair = await openPair(kind);
  const { text, promptLength } = expected("tiny-dflash")[kind];
  const from = (length, end = text.length) => ({
    prompt: text.slice(0, length),
    forced: text.slice(length, end),
    maxTokens: end - length,
  });
  const whole = from(promptLength);

  test("fails after another prompt, even one with the same end", async () => {
    const engine = await start(pair);
    await respond(engine, { ...whole, prompt: [...randomPrompt(86, 5), ...whole.prompt.slice(86)], maxTokens: 20 });
    expect(engine.takeChecks().filter((accepted) => accepted === 0).length).toBeGreaterThan(3);
  });

  test.each([{}, { kvTokens: 512 }, { device: "cpu,cpu" }])("is accepted after a cache hit, %j", async (options) => {
    const engine = await start(pair, options);
    await respond(engine, from(promptLength, 120));
    expectAllAccepted(engine, 8);
    // The first resumes inside the earlier prompt's last page, and the second after the earlier answer.
    for (const length of [promptLength, 121]) {
      expect((await respond(engine, from(length)))[0].cachedTokens).toBeGreaterThan(length - 10);
      expectAllAccepted(engine, 8);
    }
    await engine.audit();
  });

  test("is accepted after a preemption", async () => {
    const engine = await start(pair, { kvTokens: 320, contextLength: 256, prefixCache: false });
    // The older request takes the last page. Only the younger gets drafts, and only once it has lost its own pages.
    vi.spyOn(DFlashDrafter.prototype, "chances").mockImplementation(({ id }, max) =>
      id === 2 && engine.activity().totals.preemptions > 0 ? new Array(max).fill(1) : [],
    );
    await answerTogether(engine, [{ prompt: randomPrompt(108, 1), maxTokens: 100 }, whole]);
    expectAllAccepted(engine, 5);
  });

  test("is accepted after a stretch without drafts", async () => {
    const engine = await start(pair);
    vi.spyOn(DFlashDrafter.prototype, "chances").mockImplementation(({ tokens }, max) =>
      tokens.length > 95 && tokens.length < 130 ? [] : new Array(max).fill(1),
    );
    await respond(engine, whole);
    expectAllAccepted(engine, 7);
  });

  test("is accepted for more sequences than one pass takes", async () => {
    const engine = await start(pair, { maxSequences: 10 });
    const passes = vi.spyOn(DFlashDrafter.prototype, "runPasses");
    await answerTogether(
      engine,
      Array.from({ length: 10 }, (_, index) => from(promptLength + index, 125)),
    );
    expect(Math.max(...passes.mock.calls.map(([requests]) => requests.length))).toBeGreaterThan(8);
    expectAllAccepted(engine, 60);
  });
});

describe("a conversation that was archived", async () => {
  const pair = await openPair("first");
  const proposalsOf = async (engine, request) => {
    const proposals = vi.spyOn(DFlashDrafter.prototype, "propose");
    proposals.mockClear();
    const [{ cachedTokens }] = await respond(engine, request);
    return { cachedTokens, drafts: (await proposals.mock.results[0].value)[0] };
  };
  const prompt = randomPrompt(600, 1);
  const sizes = { contextLength: 1024, kvTokens: 1024, pipeline: false };

  /** Forces the drafts that follow the prompt when nothing is cached, so that all must be accepted. */
  async function following(model) {
    const cold = await start(model, { ...sizes, prefixCache: false });
    const { drafts } = await proposalsOf(cold, { prompt, forced: [5], maxTokens: 9 });
    return { prompt, forced: [5, ...drafts, 5], maxTokens: 9 };
  }

  test("is drafted for after it comes back from the host's memory", async () => {
    const request = await following(pair);
    const offers = vi.spyOn(Archive.prototype, "offer");
    const engine = await start(pair, { ...sizes, hostCacheMemory: 2 ** 27 });
    for (const asked of [prompt, randomPrompt(1000, 2)]) {
      await respond(engine, { prompt: asked, maxTokens: 1 });
      await offers.mock.contexts[0].saved();
    }
    expect((await respond(engine, request))[0].cachedTokens).toBe(599);
    expect(engine.takeChecks()).toEqual([7]);
  });

  test("is drafted for after it comes back from disk into one pool, and is not taken for another draft's", async () => {
    const cacheDir = scratchFolder();
    const request = await following(pair);
    const saving = await start(pair, { ...sizes, cacheDir });
    await respond(saving, { prompt, maxTokens: 1 });
    await saving.close();
    const engine = await start(pair, { ...sizes, kvTokens: undefined, cacheDir });
    expect((await respond(engine, request))[0].cachedTokens).toBe(599);
    expect(engine.takeChecks()).toEqual([7]);

    const retrained = writeTinyDraft("first", undefined, ({ tensors }) => tensors.get("fc.weight").values.reverse());
    const without = { ...pair, description: { ...pair.description, dflash: undefined } };
    for (const other of [await openPair("first", retrained), without])
      expect((await respond(await start(other, { ...sizes, cacheDir }), request))[0].cachedTokens).toBe(0);
  });
});

test.each([
  ["first", {}],
  ["second", { device: "cpu,cpu", kvTokens: 384, contextLength: 256 }],
  ["second", { fusion: false }],
])("greedy, seeded and penalised answers with the %s draft are those of plain decoding, %j", async (kind, options) => {
  const pair = await openPair(kind);
  const requests = mixedRequests(30);
  const plain = await answerTogether(await start(pair, { speculation: false }), requests);
  const engine = await start(pair, options);
  const drafted = await answerTogether(engine, requests);
  expect(tokensOf(drafted)).toEqual(tokensOf(plain));
  for (const [index, answer] of drafted.entries()) expect(differenceOf(answer, plain[index])).toBeLessThan(1e-3);
  expect(engine.activity().totals.draftedTokens).toBeGreaterThan(100);
  await engine.audit();
});

test("a draft whose guesses are not accepted is warned of once, and one whose guesses are is not", async () => {
  const onNotice = vi.fn();
  const engine = await start(await openPair("second"), { onNotice });
  const { text, promptLength } = expected("tiny-dflash").second;
  await respond(engine, { prompt: text.slice(0, promptLength), forced: text.slice(promptLength), maxTokens: 60 });
  expect(onNotice).not.toHaveBeenCalled();
  await respond(engine, { prompt: randomPrompt(9, 1), maxTokens: 120 });
  expect(onNotice).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(/almost no guess of the DFlash draft/));
});

test("a draft with damaged weights harms no answer", async () => {
  const damaged = writeTinyDraft("second", undefined, ({ tensors }) =>
    tensors.get("fc.weight").values.fill(Number.NaN),
  );
  const pair = await openPair("second", damaged);
  const requests = mixedRequests(8);
  const plain = await answerTogether(await start(pair, { speculation: false }), requests);
  expect(tokensOf(await answerTogether(await start(pair), requests))).toEqual(tokensOf(plain));
});
