// @ts-nocheck: scripts import this file, and tests need no annotations.
// Steps with injected drafts, and passes of the draft head, on a runner that was opened with `speculation`.
import { Sampler } from "@luce/ggml";
import { GREEDY } from "../../src/runtime/work.ts";
import { randomPrompt } from "./cache-scenario.ts";

export const largestDifference = (a, b) => Math.max(...a.map((value, at) => Math.abs(value - b[at])));

function rowOf(runner, { logits }, row) {
  const { vocabulary } = runner.stages[0].config;
  return new Float32Array(logits, 4 * vocabulary * row, vocabulary);
}

/**
 * Sequence 1 goes through a text with `count` drafts a step, of which none, then one, and so on up to all are right.
 * Sequence 2 goes through it a token at a time. Gives the largest difference between their logits.
 */
export async function draftScenario(runner, count) {
  const text = randomPrompt(200, count);
  const plain = [];
  let [from, replay, difference] = [58, undefined, 0];
  await runner.step([1, 2].map((id) => ({ id, from: 0, tokens: text.slice(0, from) })));
  for (const [turn, accepted] of [...Array(count + 1).keys(), count, 0, 1, "no drafts", "no drafts"].entries()) {
    const tokens = text.slice(from + 1, from + 1 + count).map((token, at) => (at === accepted ? token ^ 1 : token));
    const drafts = accepted >= 0 ? { tokens, row: (turn % 2) * count, samples: tokens.map(() => GREEDY) } : undefined;
    const checked = await runner.step([{ id: 1, from, tokens: [text[from]], sample: GREEDY, drafts, replay }], {
      logits: true,
    });
    for (let row = 0; row <= (drafts ? accepted : 0); row++, from++) {
      plain[from] = await runner.step([{ id: 2, from, tokens: [text[from]], sample: GREEDY }], { logits: true });
      difference = Math.max(difference, largestDifference(rowOf(runner, checked, row), rowOf(runner, plain[from], 0)));
    }
    replay = accepted > 0 ? { first: drafts.row, count: accepted } : undefined;
  }
  for (const id of [1, 2]) runner.ledger.release(id);
  return difference;
}

/**
 * The logits of three passes of the draft head after a prompt and the greedy tokens in `answer`, which must be the
 * model's. The first of those is a decode row, and the others are drafts. Two prompt slices fill the head's pages.
 */
export async function headScenario(runner, prompt, answer) {
  const cut = prompt.length >> 1;
  await runner.step([{ id: 1, from: 0, tokens: prompt.slice(0, cut), next: prompt[cut] }]);
  let result = await runner.step([{ id: 1, from: cut, tokens: prompt.slice(cut), sample: GREEDY }]);
  const [first, ...tokens] = answer;
  const drafts = tokens.length > 0 ? { tokens, row: 2, samples: tokens.map(() => GREEDY) } : undefined;
  if (answer.length > 0)
    result = await runner.step([{ id: 1, from: prompt.length, tokens: [first], sample: GREEDY, drafts }]);
  const [{ token }] = Sampler.read(result.choices, tokens.length, 0);
  const replay = drafts && { first: 2, count: tokens.length };
  const task = { id: 1, from: prompt.length + answer.length, token, row: 8, samples: [GREEDY, GREEDY, GREEDY], replay };
  const passes = await runner.draft([task], { logits: true });
  runner.ledger.release(1);
  return passes.map((pass) => rowOf(runner, pass, 0));
}
