// Masks that are made while the next step runs must give the answers of masks that are made between steps.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { draftersFor, withDraftModel } from "../../src/drafters/registry.ts";
import { openModel } from "../../src/models/open.ts";
import { openRunner } from "../../src/runtime/open.ts";
import { Engine } from "../../src/scheduler/engine.ts";
import { differenceOf, randomPrompt } from "../support/cache-scenario.ts";
import { answerTogether, mixedRequests, tokensOf } from "../support/mixed-load.ts";
import { writeTinyModel } from "../support/tiny-models.ts";

const { description } = await openModel(writeTinyModel("moe"));

async function start({ overlapMasks, drafts, ...options }) {
  const sizes = { device: "cpu", threads: 1, kvType: "F32", kvTokens: 1024, maxSequences: 8 };
  const runner = await openRunner(withDraftModel(description), {
    ...sizes,
    speculation: true,
    prefixCache: true,
    ...options,
  });
  const all = drafts && (await draftersFor(runner, description, () => {})).drafters;
  const speculation = drafts && { drafters: drafts(all), costs: { row: 0.01, wait: 0.05 } };
  const engine = new Engine(runner, { overlapMasks, prefixCache: true, speculation });
  onTestFinished(() => engine.stop().then(() => runner[Symbol.asyncDispose]()));
  return { engine, steps: vi.spyOn(runner, "step") };
}

const only = (token) => new Int32Array(9).with(token >> 5, 1 << token);
const FORCED = [7, 8, 9, 10];

/** Six tokens, each of another parity than the one before, then four forced ones, and so on. */
function maskAfter(answer) {
  const forced = FORCED.slice((answer.length % 10) - 6);
  if (answer.length % 10 >= 6) return { allowed: only(forced[0]), forced };
  return { allowed: new Int32Array(9).fill(answer.at(-1) % 2 ? 0x55555555 : 0xaaaaaaaa) };
}

function grammar(delay = () => 0) {
  const answer = [];
  const lookAhead = async (drafts) => {
    const masks = [0, ...drafts].map((_, count) => maskAfter([...answer, ...drafts.slice(0, count)]));
    const refused = drafts.findIndex((token, at) => !((masks[at].allowed[token >> 5] >>> token) & 1));
    return masks.slice(1, refused < 0 ? undefined : refused + 1);
  };
  return { first: maskAfter([]), next: (token) => sleep(delay(answer.push(token)), maskAfter(answer)), lookAhead };
}

const requests = (delay) =>
  mixedRequests(45).map((request, index) => ({ ...request, grammar: index ? grammar(delay) : undefined }));
const between = async (asked) => answerTogether((await start({ overlapMasks: false })).engine, asked);

function expectSame(answers, wanted) {
  expect(tokensOf(answers)).toEqual(tokensOf(wanted));
  for (const [index, answer] of answers.entries()) expect(differenceOf(answer, wanted[index])).toBeLessThan(1e-3);
}

test.each([{}, { fusion: false }, { kvTokens: 320 }, { drafts: (all) => all }])(
  "greedy, sampled and penalised answers are the same, %j",
  async (options) => {
    const { engine, steps } = await start({ overlapMasks: true, ...options });
    expectSame(await answerTogether(engine, requests()), await between(requests()));
    if (!options.drafts)
      expect(steps.mock.calls.filter(([, variant]) => variant?.part === "sampling").length).toBeGreaterThan(30);
    await engine.audit();
  },
);

test("a mask that comes very late holds up the others once, and its own answer is right", async () => {
  const asked = (delay) => [
    { prompt: randomPrompt(5, 1), maxTokens: 30, grammar: grammar(delay) },
    { prompt: randomPrompt(5, 2), maxTokens: 30, grammar: grammar() },
  ];
  const { engine } = await start({ overlapMasks: true });
  expectSame(
    await answerTogether(
      engine,
      asked((count) => (count === 3 || count === 5 ? 400 : 0)),
    ),
    await between(asked()),
  );
  expect(engine.activity().totals.preemptions).toBe(1);
});

test.each([true, false])("text that the grammar forces is accepted as drafts (overlap %s)", async (overlapMasks) => {
  const asked = () => [{ prompt: randomPrompt(5, 1), maxTokens: 61, grammar: grammar() }];
  const { engine } = await start({ overlapMasks, drafts: ([forced]) => [forced] });
  expectSame(await answerTogether(engine, asked()), await between(asked()));
  const { draftedTokens, acceptedTokens } = engine.activity().totals;
  expect(acceptedTokens).toBe(draftedTokens);
  expect(acceptedTokens).toBeGreaterThanOrEqual(6);
});
