// Costs come from the clock, which here moves only as made-up devices work.
import { afterEach, expect, test, vi } from "vitest";
import { chooseOffers } from "../../src/drafters/choice.ts";
import { CostTimer } from "../../src/drafters/costs.ts";

afterEach(() => vi.restoreAllMocks());

/** A step that finds the device idle takes `wait` longer. */
function timerOn(backend, millisecondsFor, wait = 0) {
  let [now, busy, steps] = [0, 0, 0];
  vi.spyOn(performance, "now").mockImplementation(() => now);
  const runner = {
    config: { vocabulary: 1000 },
    sizes: { maxSequences: 8, journalRows: 64 },
    stages: [{ device: { info: { backend } }, tensors: { pools: { size: { slots: 9 } } } }],
    async step(segments) {
      steps++;
      now += millisecondsFor(segments.reduce((rows, { length }) => rows + length, 0)) + (busy++ ? 0 : wait);
      await null;
      busy--;
    },
  };
  const drafter = { propose: (requests) => (now += 1 + requests.length) };
  return { timer: new CostTimer(runner), drafter, steps: () => steps };
}

test("a GPU's rows, its wait and a drafter's pass are measured in plain steps", async () => {
  const { timer, drafter } = timerOn("cuda", (rows) => 10 + 0.2 * Math.min(rows - 1, 7) + Math.max(0, rows - 8), 0.5);
  const close = (value) => expect.closeTo(value, 6);
  expect(await timer.checkCosts()).toEqual({ row: close(0.02), laterRow: close(0.1), wait: close(0.05) });
  expect(await timer.proposalCost(drafter, 4)).toEqual({ cost: close(0.5), sequences: 4 });
});

test("a slow device runs only two steps", async () => {
  const { timer, steps } = timerOn("cpu", (rows) => 800 + 400 * rows);
  expect((await timer.checkCosts()).row).toBeCloseTo(1 / 3);
  expect(steps()).toBe(2);
});

test("a block is drafted only while its drafts pay for the whole pass and their rows", () => {
  const lengths = (sequences, chance, costs) => {
    const drafter = {
      passCost: 0,
      blockCost: (count) => 0.5 * Math.ceil(count / 8),
      chances: (_, max) => new Array(max).fill(chance),
    };
    const wanted = Array.from({ length: sequences }, (_, id) => ({ sequence: { id }, max: 7 }));
    return chooseOffers(wanted, [drafter], { row: 0.02, wait: 0.05, ...costs }, 56).map(({ gains }) => gains.length);
  };
  expect(lengths(1, 0.85)).toEqual([7]);
  expect(lengths(1, 0.3)).toEqual([]);
  expect(lengths(8, 0.85)).toEqual(new Array(8).fill(7));
  expect(lengths(8, 0.85, { laterRow: 0.2 })).toEqual([]);
  expect(lengths(32, 0.85)).toEqual([]);
});
