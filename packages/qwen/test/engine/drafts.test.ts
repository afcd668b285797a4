import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { LookUpDrafter } from "../../src/drafters/look-up.ts";
import { MtpDrafter } from "../../src/drafters/mtp.ts";
import { withDraftModel } from "../../src/drafters/registry.ts";
import { openModel } from "../../src/models/open.ts";
import { openRunner } from "../../src/runtime/open.ts";
import { Engine } from "../../src/scheduler/engine.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { differenceOf, randomPrompt, respond } from "../support/cache-scenario.ts";
import { draftScenario, largestDifference, mtpScenario } from "../support/draft-scenario.ts";
import { answerTogether, mixedRequests, tokensOf } from "../support/mixed-load.ts";
import { expected, f32Weight, writeTinyGguf } from "../support/tiny-gguf.ts";
import { seededIntegers, writeTinyModel } from "../support/tiny-models.ts";

const tiny = async (kind) => (await openModel(writeTinyModel(kind))).description;
const models = { hybrid: await tiny("hybrid"), moe: await tiny("moe"), qwen3: await tiny("qwen3") };
const defaults = { device: "cpu", threads: 1, kvType: "F32", kvTokens: 1024, maxSequences: 8 };
const free = { row: 0.001, pass: 0.001, wait: 0 };

async function plainEngine(model, options = {}) {
  const engine = await startEngine(model, { ...defaults, speculation: false, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

const open = (model, options) => openRunner(withDraftModel(model), options);

/** `guess` stands in for look-up. A model with an MTP head drafts with that too. */
async function draftingEngine(model, guess, costs, options = {}) {
  const { prefixCache = true } = options;
  const runner = await open(model, { ...defaults, speculation: true, prefixCache, ...options });
  const guesser = {
    passCost: 0,
    chances: (sequence, max) => guess(sequence, max).chances,
    propose: (requests) =>
      requests.map(({ sequence, draws }) => guess(sequence, draws.length).tokens.slice(0, draws.length)),
  };
  const drafters = [guess ? guesser : new LookUpDrafter()];
  if (model.draftHead) drafters.push(new MtpDrafter(runner.stages, costs.pass));
  const engine = new Engine(runner, { prefixCache, speculation: { drafters, costs } });
  onTestFinished(() => engine.stop().then(() => runner[Symbol.asyncDispose]()));
  return { engine };
}

/** Knows the answers, and spoils its guess at a place that moves on each time. */
function oracle(requests, answers, spoils = true) {
  const texts = requests.map(({ prompt }, index) => [...prompt, ...tokensOf(answers)[index]]);
  let turn = 0;
  return ({ tokens }, most) => {
    const text = texts.find((known) => tokens.every((token, at) => known[at] === token));
    const wrongAt = spoils ? turn++ % 8 : -1;
    const guess = text
      .slice(tokens.length, tokens.length + most)
      .map((token, at) => (at === wrongAt ? token ^ 1 : token));
    return { tokens: guess, chances: guess.map(() => 1) };
  };
}

describe.each([true, false])("with fusion %s", (fusion) => {
  test.each(Object.keys(models))(
    "the %s model's later logits don't depend on how many drafts were right",
    async (kind) => {
      await using runner = await open(models[kind], { ...defaults, speculation: true, fusion });
      for (const count of [1, 3, 7]) expect(await draftScenario(runner, count)).toBeLessThan(1e-3);
    },
  );

  test.each([{}, { device: "cpu,cpu" }])("the MTP head has the logits of the slow reference, %j", async (options) => {
    await using runner = await open(models.moe, { ...defaults, speculation: true, fusion, ...options });
    for (const { prompt, answer, logits } of expected("tiny-moe").drafts) {
      const passes = await mtpScenario(runner, prompt, answer);
      for (const [pass, wanted] of logits.entries()) expect(largestDifference(wanted, passes[pass])).toBeLessThan(1e-3);
    }
  });
});

test("a head in a file of its own gives the same drafts as an embedded one", async () => {
  const inHead = (name) => name.startsWith("blk.3.");
  const without = (drop) => (parts) => {
    for (const name of [...parts.tensors.keys()].filter(drop)) parts.tensors.delete(name);
  };
  const main = await writeTinyGguf("moe", without(inHead));
  const mtp = await writeTinyGguf(
    "moe",
    without((name) => name.startsWith("blk.") && !inHead(name)),
    "mtp-tiny.gguf",
  );
  expect((await openModel(main)).description.draftHead).toBeUndefined();
  await using runner = await open((await openModel(main, { mtp })).description, {
    ...defaults,
    speculation: true,
  });
  const [{ prompt, answer, logits }] = expected("tiny-moe").drafts;
  expect(largestDifference(logits[2], (await mtpScenario(runner, prompt, answer))[2])).toBeLessThan(1e-3);
  await expect(openModel(main, { mtp: main })).rejects.toThrow("holds no MTP head for a qwen35moe model of 3 layers");
  await expect(openModel(mtp)).rejects.toThrow("holds only an MTP head");
});

test.each([
  ["hybrid", {}],
  ["hybrid", { fusion: false }],
  ["hybrid", { device: "cpu,cpu" }],
  ["hybrid", { kvTokens: 320 }],
  ["qwen3", {}],
  ["moe", { device: "cpu,cpu", kvTokens: 320 }],
])("greedy, sampled and penalised answers of the %s model are those of plain decoding, %j", async (kind, options) => {
  const requests = mixedRequests(70);
  const plain = await answerTogether(await plainEngine(models[kind]), requests);
  const { engine } = await draftingEngine(models[kind], oracle(requests, plain), free, options);
  const drafted = await answerTogether(engine, requests);
  expect(tokensOf(drafted)).toEqual(tokensOf(plain));
  for (const [index, answer] of drafted.entries()) expect(differenceOf(answer, plain[index])).toBeLessThan(1e-3);
  const { draftedTokens, acceptedTokens, outputTokens } = engine.activity().totals;
  expect(acceptedTokens).toBeGreaterThan(60);
  expect(draftedTokens).toBeGreaterThan(acceptedTokens);
  expect(outputTokens).toBe(plain.flat().length);
  await engine.audit();
});

test("sampled pairs of tokens have the model's distribution when the head drafts them", async () => {
  const prompt = randomPrompt(5, 1);
  const sampling = (seed) => ({ temperature: 2, topK: 3, topP: 1, minP: 0, seed });
  const { engine } = await draftingEngine(models.moe, undefined, free, { prefixCache: false });
  const requests = Array.from({ length: 600 }, (_, seed) => ({ prompt, maxTokens: 5, sampling: sampling(seed) }));
  const answers = await answerTogether(engine, requests);
  expect(engine.activity().totals.draftedTokens).toBeGreaterThan(600);
  // Each token's rank among the three is a draw of known chances, so counts and expectations add up over all of them.
  const [counts, expectations] = [
    [0, 0, 0],
    [0, 0, 0],
  ];
  for (const { token, top } of answers.flatMap((answer) => answer.slice(2))) {
    const weights = top.slice(0, 3).map(({ logprob }) => Math.exp(logprob / 2));
    for (const [rank, weight] of weights.entries()) expectations[rank] += weight / weights.reduce((a, b) => a + b);
    counts[top.findIndex((other) => other.token === token)]++;
  }
  const chiSquare = counts.reduce(
    (sum, count, rank) => sum + (count - expectations[rank]) ** 2 / expectations[rank],
    0,
  );
  expect(chiSquare).toBeLessThan(13.8);
  const plain = await answerTogether(await plainEngine(models.moe), requests.slice(0, 40));
  expect(tokensOf(answers.slice(0, 40))).toEqual(tokensOf(plain));
});

test.each([{}, { device: "cpu,cpu" }])("a head that is always right gives four tokens a step, %j", async (options) => {
  // With nothing from its layers, the model and its head both map a token to the next by one table.
  const zeroed = (weight) => ({ ...weight, read: async () => new Uint8Array((await weight.read()).length) });
  const { config, weights, draftHead } = models.moe;
  const hollow = (some) =>
    new Map([...some].map(([name, w]) => [name, /_output|ssm_out|ffn_down/.test(name) ? zeroed(w) : w]));
  const { width } = config;
  const head = hollow(draftHead)
    .set(
      "blk.3.nextn.eh_proj.weight",
      f32Weight(
        [2 * width, width],
        new Float32Array(2 * width * width).map((_, at) => Number(at % (2 * width + 1) === 0)),
      ),
    )
    .set("blk.3.nextn.enorm.weight", f32Weight([width]))
    .set("blk.3.nextn.shared_head_norm.weight", weights.get("output_norm.weight"));
  const model = { config, weights: hollow(weights), draftHead: head };
  const { engine } = await draftingEngine(model, () => ({ tokens: [], chances: [] }), free, options);
  const [greedy, , sampled] = mixedRequests(42);
  const answers = await answerTogether(engine, [greedy, sampled]);
  expect(tokensOf(answers)).toEqual(tokensOf(await answerTogether(await plainEngine(model), [greedy, sampled])));
  const { draftedTokens, acceptedTokens } = engine.activity().totals;
  expect(acceptedTokens).toBe(draftedTokens);
  expect(acceptedTokens).toBeGreaterThanOrEqual(60);
});

test("an answer ends at a stop token among its drafts, and the next turn resumes rightly from the cache", async () => {
  const plain = await plainEngine(models.hybrid, { prefixCache: false });
  const request = { prompt: randomPrompt(40, 1), maxTokens: 40 };
  const [whole] = tokensOf([await respond(plain, request)]);
  const { engine } = await draftingEngine(
    models.hybrid,
    oracle([request], [whole.map((token) => ({ token }))], false),
    free,
  );
  const end = whole.findIndex((token, at) => at > 27 && whole.indexOf(token) === at);
  const stopped = await respond(engine, { ...request, stopTokens: new Set([whole[end]]) });
  expect(stopped.map(({ token }) => token)).toEqual(whole.slice(0, end + 1));
  expect(stopped.at(-1).finish).toBe("stop");

  const next = { prompt: [...request.prompt, ...whole.slice(0, end + 1)], maxTokens: 2 };
  const resumed = await respond(engine, next);
  expect(resumed[0].cachedTokens).toBeGreaterThan(56);
  expect(differenceOf(resumed, await respond(plain, next))).toBeLessThan(1e-3);
});

test("drafts stop short of a token that needs a mask, if the grammar cannot look ahead", async () => {
  // Every sixth token must be an odd one.
  const odd = new Int32Array(9).fill(0xaaaaaaaa);
  const constrained = () => {
    let index = 0;
    const mask = () => (index % 6 === 5 ? { allowed: odd } : { free: 5 - (index % 6) });
    const next = async () => {
      index++;
      return mask();
    };
    return { prompt: randomPrompt(5, 1), maxTokens: 48, grammar: { first: mask(), next } };
  };
  const plain = await answerTogether(await plainEngine(models.hybrid), [constrained()]);
  const { engine } = await draftingEngine(models.hybrid, oracle([constrained()], plain, false), free);
  const [tokens] = tokensOf(await answerTogether(engine, [constrained()]));
  expect(tokens).toEqual(tokensOf(plain)[0]);
  expect(tokens.filter((token, at) => at % 6 === 5 && token % 2 === 0)).toEqual([]);
  expect(engine.activity().totals.acceptedTokens).toBeGreaterThan(15);
});

test.each([
  { kvTokens: 384, maxSequences: 6 },
  { kvTokens: 384, maxSequences: 6, device: "cpu,cpu,cpu" },
  { kvTokens: 256, maxSequences: 2, snapshotMemory: 300_000 },
])("clients that cancel, wait for slow grammars and are preempted get their own answers, %j", async (options) => {
  const next = seededIntegers(1);
  const slowGrammar = () => {
    let [index, last] = [0, Promise.resolve()];
    const next = () => {
      last = last.then(() => sleep(index++ % 5 ? 0 : 6, { free: 3 }));
      return last;
    };
    return { first: { free: 3 }, next };
  };
  const kinds = mixedRequests();
  const makers = Array.from({ length: 30 }, () => {
    const kind = kinds[next() % kinds.length];
    const request = {
      ...kind,
      prompt: [...kind.prompt, ...randomPrompt(next() % 30, next())],
      maxTokens: 1 + (next() % 50),
    };
    const constrained = next() % 3 === 0;
    return () => ({ ...request, grammar: constrained ? slowGrammar() : undefined });
  });
  const requests = makers.map((make) => ({ ...make(), grammar: undefined }));
  const plain = await answerTogether(await plainEngine(models.moe, { kvTokens: 2048 }), requests);
  // Look-up offers nothing for every third token, so the head has its turns too.
  const known = oracle(requests, plain);
  const guess = (sequence, most) => known(sequence, sequence.tokens.length % 3 ? most : 0);
  const { engine } = await draftingEngine(models.moe, guess, free, options);
  const queue = makers.entries();
  const client = async () => {
    for (const [index, make] of queue) {
      const patience = next() % 4 ? Infinity : 1 + (next() % 9);
      const got = [];
      for await (const { token } of engine.generate({
        sampling: { temperature: 0, topK: 0, topP: 1, minP: 0, seed: 0 },
        stopTokens: new Set(),
        topLogprobs: 0,
        ...make(),
      })) {
        if (got.push(token) >= patience) break;
      }
      expect(got).toEqual(tokensOf(plain)[index].slice(0, patience));
    }
  };
  await Promise.all(Array.from({ length: 7 }, client));
  await vi.waitFor(() => expect(engine.activity()).toMatchObject({ running: 0, heldTokens: 0 }));
  expect(engine.activity().totals.acceptedTokens).toBeGreaterThan(50);
  await engine.audit();
});

test.each([
  ["hybrid", (value) => value],
  ["moe", (value) => value],
  ["moe", (value) => sleep(4, value)],
])("drafts of the %s model are checked under the masks of a grammar that looks ahead", async (kind, deliver) => {
  // Each token's parity must differ from that of the one before.
  const after = (token) => ({ allowed: new Int32Array(9).fill(token % 2 ? 0x55555555 : 0xaaaaaaaa) });
  const constrained = (seed) => {
    let last = 0;
    const next = (token) => {
      last = token;
      return after(token);
    };
    const lookAhead = (drafts) => {
      const refused = drafts.findIndex((token, at) => token % 2 === (drafts[at - 1] ?? last) % 2);
      return deliver(drafts.slice(0, refused < 0 ? undefined : refused).map(after));
    };
    return { prompt: randomPrompt(5, seed), maxTokens: 48, grammar: { first: after(0), next, lookAhead } };
  };
  const requests = () => [1, 2].map(constrained);
  const plain = await answerTogether(await plainEngine(models[kind]), requests());
  const known = oracle(requests(), plain);
  const guess = (sequence, max) => known(sequence, sequence.tokens.length % 3 ? max : 0);
  const { engine } = await draftingEngine(models[kind], guess, free);
  const drafted = await answerTogether(engine, requests());
  expect(tokensOf(drafted)).toEqual(tokensOf(plain));
  for (const [index, answer] of drafted.entries()) expect(differenceOf(answer, plain[index])).toBeLessThan(1e-3);
  expect(engine.activity().totals.acceptedTokens).toBeGreaterThan(20);
});

test("the pages of rejected drafts preempt nobody", async () => {
  // The first request drafts into its second page early, while the other's prompt takes the rest of the pool.
  let second = null;
  const wrong = ({ id, tokens }, max) => {
    if (tokens.length > 54) second ??= respond(engine, { prompt: randomPrompt(364, 2), maxTokens: 20 });
    const count = id === 1 && tokens.length < 61 ? max : 0;
    return { tokens: new Array(count).fill(0), chances: new Array(count).fill(1) };
  };
  const { engine } = await draftingEngine(models.hybrid, wrong, free, {
    kvTokens: 8 * 64,
    prefixCache: false,
    planner: { mixedPrefillTokens: 64 },
  });
  await respond(engine, { prompt: randomPrompt(52, 1), maxTokens: 30 });
  expect(await second).toHaveLength(20);
  expect(engine.activity().totals).toMatchObject({ preemptions: 0, acceptedTokens: 0 });
  expect(engine.activity().totals.draftedTokens).toBeGreaterThan(14);
});

test("a head that is always wrong is soon given up", async () => {
  const { engine } = await draftingEngine(models.moe, () => ({ tokens: [], chances: [] }), {
    row: 0.025,
    pass: 0.08,
    wait: 0.08,
  });
  await respond(engine, { prompt: randomPrompt(5, 1), maxTokens: 300 });
  const { draftedTokens } = engine.activity().totals;
  expect(draftedTokens).toBeGreaterThan(3);
  expect(draftedTokens).toBeLessThan(40);
});

test("drafts that pay for one request are left out under load", async () => {
  const halfSure = () => ({ tokens: [1, 2, 3], chances: [0.5, 0.5, 0.5] });
  const drafted = async (clients) => {
    const { engine } = await draftingEngine(models.hybrid, halfSure, { row: 0.25, pass: 0, wait: 0.01 });
    await answerTogether(
      engine,
      Array.from({ length: clients }, (_, seed) => ({ prompt: randomPrompt(5, seed), maxTokens: 20 })),
    );
    return engine.activity().totals.draftedTokens;
  };
  expect(await drafted(1)).toBeGreaterThan(10);
  expect(await drafted(8)).toBe(0);
});
