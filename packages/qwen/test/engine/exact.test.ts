// An exact engine must give a request the bits that it gets alone, in one slice, on one thread, with nothing cached.
// Log-probabilities are floats widened to doubles, so `toEqual` compares their bits.
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { LookUpDrafter } from "../../src/drafters/look-up.ts";
import { loadModel } from "../../src/index.ts";
import { openModel } from "../../src/models/open.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { randomPrompt, respond } from "../support/cache-scenario.ts";
import { fixCosts } from "../support/costs.ts";
import { openPair } from "../support/dflash-scenario.ts";
import { bitsOf as bitsOfAnswer, slicesOf } from "../support/exact-scenario.ts";
import { answerTogether, tokensOf } from "../support/mixed-load.ts";
import { randomModel } from "../support/random-model.ts";
import { scratchFolder, writeTinyModel } from "../support/tiny-models.ts";

afterEach(() => vi.restoreAllMocks());

const PLAIN = {
  ...{ device: "cpu", threads: 1, exact: true, kvTokens: 1024, maxSequences: 8 },
  ...{ prefixCache: false, speculation: false, onNotice() {} },
};
const sampling = { temperature: 0.8, topK: 20, topP: 0.95, minP: 0, seed: 3 };
// These are not floats, so the host and the kernel agree on a penalty only if they round at the same places.
const penalties = { repetition: 1.1, presence: 0.1, frequency: 0.01 };
const REQUESTS = [
  { prompt: randomPrompt(1, 1) },
  { prompt: randomPrompt(110, 2), penalties, bias: new Map([[7, 5.3]]) },
  { prompt: randomPrompt(41, 3), sampling, promptLogprobs: 2 },
  { prompt: [...randomPrompt(110, 2).slice(0, 50), 5, 6], sampling, penalties },
].map((request) => ({ maxTokens: 26, ...request }));

const bitsOf = (answers) => answers.map(bitsOfAnswer);
const totalsOf = (engine) => engine.activity().totals;
const tiny = async (kind) => (await openModel(writeTinyModel(kind))).description;

async function start(model, options) {
  fixCosts();
  const engine = await startEngine(model, { ...PLAIN, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

async function answerAlone(model, options, requests = REQUESTS) {
  const engine = await startEngine(model, { ...PLAIN, ...options, pipeline: false });
  const answers = [];
  for (const request of requests) answers.push(await respond(engine, request));
  await engine.close();
  return answers;
}

/** The request for the second half of an answer, whose first half was decoded and is now a prompt. */
function continuationOf({ prompt }, answer) {
  return { prompt: [...prompt, ...tokensOf([answer.slice(0, 13)])[0]], maxTokens: 13 };
}

/** Look-up now knows the answers, and spoils its guess at a place that moves on each time. */
function draftFrom(answers) {
  const texts = tokensOf(answers).map((tokens, at) => [...REQUESTS[at].prompt, ...tokens.slice(-26)]);
  let turn = 0;
  const guess = ({ tokens }, count) =>
    texts.find((text) => tokens.every((token, at) => text[at] === token)).slice(tokens.length, tokens.length + count);
  vi.spyOn(LookUpDrafter.prototype, "chances").mockImplementation((sequence, max) => guess(sequence, max).fill(1));
  vi.spyOn(LookUpDrafter.prototype, "propose").mockImplementation((requests) =>
    requests.map(({ sequence, draws }) => {
      const wrongAt = turn++ % 6;
      return guess(sequence, draws.length).map((token, at) => (at === wrongAt ? token ^ 1 : token));
    }),
  );
}

describe.each([
  ["a dense Q4_K hybrid", "F16", () => randomModel("Q4_K")],
  ["a Q6_K mixture with an MTP head", "Q8_0", () => randomModel("Q6_K", true, { experts: true, head: true })],
  ["a dense Q8_0 hybrid", "F32", () => randomModel("Q8_0")],
  ["an F16 mixture", "F16", () => randomModel("F16", true, { experts: true })],
  ["an F32 mixture of odd sizes", "F32", () => tiny("moe")],
  ["an F32 model without recurrence", "Q8_0", () => tiny("qwen3")],
])("%s, with %s KV,", async (_, kvType, describeModel) => {
  const model = await describeModel();
  const alone = await answerAlone(model, { kvType });
  const expectSameBits = async (options) => {
    const engine = await start(model, { kvType, ...options });
    expect(bitsOf(await answerTogether(engine, REQUESTS))).toEqual(bitsOf(alone));
    return engine;
  };

  test("has the same bits in a crowd", async () => {
    const { steps } = (await expectSameBits({})).activity();
    expect(Math.max(...steps.map(({ decodes }) => decodes))).toBe(REQUESTS.length);
  });

  test("has the same bits in small slices on two stages", async () => {
    const engine = await expectSameBits({ device: "cpu,cpu", planner: slicesOf(7) });
    expect(engine.info.stages).toHaveLength(2);
    const prompts = engine.activity().steps.flatMap(({ prompts }) => prompts);
    expect(Math.max(...prompts.map(({ tokens }) => tokens))).toBe(7);
  });

  test("has the same bits after a preemption", async () => {
    expect(totalsOf(await expectSameBits({ kvTokens: 320 })).preemptions).toBeGreaterThan(0);
  });

  test("has the same bits with drafts, of which some are right", async () => {
    draftFrom(alone);
    const { draftedTokens, acceptedTokens } = totalsOf(await expectSameBits({ speculation: true }));
    expect(acceptedTokens).toBeGreaterThan(20);
    expect(draftedTokens).toBeGreaterThan(acceptedTokens);
  });

  test("has the same bits from the prefix cache in one pool", async () => {
    const engine = await expectSameBits({ prefixCache: true, kvTokens: undefined, contextLength: 512 });
    const again = await answerTogether(engine, REQUESTS);
    expect(bitsOf(again)).toEqual(bitsOf(alone));
    expect(again[1][0].cachedTokens).toBeGreaterThanOrEqual(64);
  });

  // Threads spin at their barriers, so on a busy machine this keeps to a prompt and one decode row.
  test("has the same bits on two threads", async () => {
    const answer = await respond(await start(model, { kvType, threads: 2 }), { ...REQUESTS[2], maxTokens: 2 });
    expect(bitsOf([answer])).toEqual(bitsOf([alone[2].slice(0, 42)]));
  });

  test("has the same bits for tokens in a prompt as when they were decoded", async () => {
    const answer = await respond(await start(model, { kvType }), continuationOf(REQUESTS[0], alone[0]));
    expect(bitsOf([answer])).toEqual(bitsOf([alone[0].slice(13)]));
  });
});

test.each(["hybrid", "moe", "qwen3"])("by default, the %s model has other bits in a crowd", async (kind) => {
  const [model, options] = [await tiny(kind), { exact: undefined }];
  const crowd = await answerTogether(await start(model, options), REQUESTS);
  expect(bitsOf(crowd)).not.toEqual(bitsOf(await answerAlone(model, options)));
});

test("three threads, which share no size evenly, give the bits of one", async () => {
  const model = await randomModel("Q5_K", true, { experts: true });
  const requests = [{ prompt: randomPrompt(40, 1), maxTokens: 1, promptLogprobs: 1 }];
  expect(await answerAlone(model, { threads: 3 }, requests)).toEqual(await answerAlone(model, {}, requests));
});

test("a DFlash draft changes no bit", async () => {
  const { description } = await openPair("second");
  vi.spyOn(LookUpDrafter.prototype, "chances").mockReturnValue([]);
  const engine = await start(description, { speculation: true });
  expect(bitsOf(await answerTogether(engine, REQUESTS))).toEqual(bitsOf(await answerAlone(description)));
  expect(totalsOf(engine).draftedTokens).toBeGreaterThan(20);
});

test("only an exact engine's saved conversations are resumed by an exact one, with the bits of a cold run", async () => {
  const { description, files } = await openModel(writeTinyModel("hybrid"));
  const cached = { files, prefixCache: true, cacheDir: scratchFolder() };
  const first = { prompt: randomPrompt(600, 1), maxTokens: 20 };
  const afterRestart = async (exact, request) => (await answerAlone(description, { ...cached, exact }, [request]))[0];
  await afterRestart(false, first);
  const answer = await afterRestart(true, first);
  expect(answer[0].cachedTokens).toBe(0);

  const next = { prompt: [...first.prompt, ...tokensOf([answer])[0], 5, 6] };
  const resumed = await afterRestart(true, next);
  expect(resumed[0].cachedTokens).toBeGreaterThan(600);
  expect(bitsOf([resumed])).toEqual(bitsOf(await answerAlone(description, {}, [next])));
  expect((await afterRestart(undefined, first))[0].cachedTokens).toBe(599);
});

test("unfused operations are refused at load", async () => {
  const loading = loadModel(writeTinyModel("hybrid"), { device: "cpu", fusion: false, threads: 1, exact: true });
  await expect(loading).rejects.toThrow("can't give exact results, because unfused operations have no exact routes");
});
