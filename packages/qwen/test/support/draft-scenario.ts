// @ts-nocheck: scripts import this file, and tests need no annotations.
// Steps with injected drafts, and passes of the MTP head, on a runner that was opened with `speculation`.
import { Sampler } from "@luce/ggml";
import { MtpDrafter } from "../../src/drafters/mtp.ts";
import { GREEDY } from "../../src/runtime/segment.ts";
import { KvManager } from "../../src/scheduler/kv-manager.ts";
import { randomPrompt } from "./cache-scenario.ts";

export const largestDifference = (a, b) => a.reduce((most, value, at) => Math.max(most, Math.abs(value - b[at])), 0);

function rowOf({ config: { vocabulary } }, { logits }, row) {
  return new Float32Array(logits, 4 * vocabulary * row, vocabulary);
}

/**
 * Sequence 1 goes through a text with `count` drafts a step, of which none, then one, and so on up to all are right.
 * Sequence 2 goes through it a token at a time. Gives the largest difference between their logits.
 */
export async function draftScenario(runner, count) {
  const kv = new KvManager(runner);
  const step = (segment) => runner.step(kv.place([segment]), { logits: true });
  const text = randomPrompt(200, count);
  let [position, replay, difference] = [58, undefined, 0];
  await runner.step(kv.place([1, 2].map((id) => ({ id, position: 0, tokens: text.slice(0, position), draws: [] }))));
  for (const [turn, accepted] of [...Array(count + 1).keys(), count, 0, 1, "no drafts", "no drafts"].entries()) {
    const draftRow = accepted >= 0 ? (turn % 2) * count : undefined;
    const tokens = text
      .slice(position, position + 1 + (accepted >= 0 ? count : 0))
      .map((token, at) => (at - 1 === accepted ? token ^ 1 : token));
    const checked = await step({ id: 1, position, tokens, draws: tokens.map(() => GREEDY), draftRow, replay });
    for (let row = 0; row <= (draftRow === undefined ? 0 : accepted); row++, position++) {
      const plain = await step({ id: 2, position, tokens: [text[position]], draws: [GREEDY] });
      difference = Math.max(difference, largestDifference(rowOf(runner, checked, row), rowOf(runner, plain, 0)));
    }
    replay = accepted > 0 ? { first: draftRow, count: accepted } : undefined;
  }
  return difference;
}

/**
 * The logits of three passes of the MTP head after a prompt and the greedy tokens in `answer`, which must be the
 * model's. The first of those is a decode row, and the others are drafts. Two prompt slices fill the MTP head's pages.
 */
export async function mtpScenario(runner, prompt, answer) {
  const kv = new KvManager(runner);
  const step = (segment) => runner.step(kv.place([{ id: 1, ...segment }]));
  const cut = prompt.length >> 1;
  await step({ position: 0, tokens: prompt.slice(0, cut), draws: [], next: prompt[cut] });
  let result = await step({ position: cut, tokens: prompt.slice(cut), draws: [GREEDY] });
  const accepted = answer.length > 1 ? { first: 2, count: answer.length - 1 } : undefined;
  if (answer.length > 0) {
    const draws = answer.map(() => GREEDY);
    result = await step({ position: prompt.length, tokens: answer, draws, draftRow: accepted?.first });
  }
  const [{ token }] = Sampler.read(result.choices, accepted?.count ?? 0, 0);
  const sequence = { id: 1, tokens: [...prompt, ...answer, token], ropePositions: () => undefined };
  kv.ledger.reserve([{ id: 1, tokens: sequence.tokens.length + 3 }]);
  const place = { pages: kv.ledger.pagesOf(1), slot: kv.ledger.slotOf(1), journalRow: 8, accepted };
  const passes = await new MtpDrafter(runner.stages).runPasses(
    [{ sequence, draws: [GREEDY, GREEDY, GREEDY], ...place }],
    true,
  );
  return passes.map((pass) => rowOf(runner, pass, 0));
}
