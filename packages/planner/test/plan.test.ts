import { describe, expect, test } from "vitest";
import { plan, resolvePolicy } from "../src/index.ts";

const waiting = (length) => ({ promptLength: length, known: length, computed: 0 });
const decoding = (computed) => ({ promptLength: 1, known: computed + 1, computed });
const idle = (computed) => ({ promptLength: 1, known: computed, computed });

/** Ids are positions in the list. `counts` has each sequence's tokens in the step. */
function planFor(list, pool = {}, options = {}) {
  const sequences = list.map((sequence, id) => ({ id, ...sequence }));
  const state = { sequences, pageSize: 16, freePages: 10_000, freeSlots: 64, ...pool };
  const { runs, preempt } = plan(state, resolvePolicy(options));
  return { runs, preempt, counts: list.map((_, id) => runs.find((run) => run.id === id)?.count ?? 0) };
}

describe("with a prefix cache", () => {
  test("a run starts after the cached tokens, and shared pages need no room", () => {
    const hit = { ...waiting(100), cached: 70 };
    expect(planFor([{ ...hit, sharedPages: 4 }], { freePages: 3 }).runs).toEqual([{ id: 0, from: 70, count: 30 }]);
    expect(planFor([hit], { freePages: 6 }).runs).toEqual([]);
  });

  test("a hit on every token is a miss, which needs room for all its pages", () => {
    const whole = { ...waiting(64), cached: 64, sharedPages: 4 };
    expect(planFor([whole], { freePages: 4 }).runs).toEqual([{ id: 0, from: 0, count: 64 }]);
    expect(planFor([whole], { freePages: 3 }).runs).toEqual([]);
    expect(planFor([{ ...whole, cached: 63 }]).runs).toEqual([{ id: 0, from: 63, count: 1 }]);
  });

  test("preemption goes on past a victim whose pages are all shared", () => {
    const list = [decoding(32), decoding(5), decoding(5), { ...decoding(32), sharedPages: 2 }];
    expect(planFor(list, { freePages: 0 })).toMatchObject({ preempt: [3, 2], counts: [1, 1, 0, 0] });
  });
});

describe("budgets", () => {
  test("with no decode live, what a short prompt leaves goes to the others", () => {
    expect(planFor([waiting(100), waiting(5000), waiting(5000)]).counts).toEqual([100, 2048, 1948]);
  });

  test("with a decode live, short prompts share 2048 tokens, oldest first", () => {
    expect(planFor([decoding(9), ...Array(5).fill(waiting(767))]).counts).toEqual([1, 512, 512, 512, 512, 0]);
  });

  test("a long prompt raises that to 4096", () => {
    const { counts } = planFor([decoding(9), ...Array(8).fill(waiting(768))]);
    expect(counts).toEqual([1, ...Array(8).fill(512)]);
  });

  test("a step has eight slices at most", () => {
    expect(planFor(Array(9).fill(waiting(3))).counts).toEqual([...Array(8).fill(3), 0]);
  });

  test("a sequence that waits for its token gets no run, and keeps the step short", () => {
    expect(planFor([idle(9), waiting(700)], {}, { mixedPrefillTokens: 50 }).counts).toEqual([0, 50]);
  });

  test("a prompt's last token is a slice, and comes after the decodes", () => {
    expect(planFor([{ promptLength: 5, known: 5, computed: 4 }, decoding(9)]).runs).toEqual([
      { id: 1, from: 9, count: 1 },
      { id: 0, from: 4, count: 1 },
    ]);
  });

  test("generated tokens are computed again as slices", () => {
    expect(planFor([{ promptLength: 5, known: 40, computed: 10 }]).counts).toEqual([30]);
  });

  test.each([
    ["caps the budget", decoding(9), 8, 400],
    ["leaves a few tokens however slow the engine", decoding(9), 0.001, 16],
    ["never raises the budget", decoding(9), 1000, 4096],
    ["needs a measured speed", decoding(9), undefined, 4096],
    ["needs a live decode", waiting(1), 8, 4095],
  ])("the bound on stalls %s", (_, other, promptTokensPerMs, expected) => {
    const { counts } = planFor([other, waiting(9000)], { promptTokensPerMs }, { maxDecodeStallMs: 50 });
    expect(counts).toEqual([1, expected]);
  });
});

describe("memory", () => {
  test("a prompt that doesn't fit holds back smaller ones behind it", () => {
    expect(planFor([decoding(9), waiting(100), waiting(1)], { freePages: 5 }).counts).toEqual([1, 0, 0]);
  });

  test("pages that an admitted prompt still needs are not given away", () => {
    const list = [{ promptLength: 160, known: 160, computed: 16 }, waiting(16)];
    const options = { prefillAllocationQuantum: 16, idlePrefillTokens: 32 };
    expect(planFor(list, { freePages: 10 }, options).counts).toEqual([32, 0]);
    expect(planFor(list, { freePages: 11 }, options).counts).toEqual([16, 16]);
  });

  test("a prompt alone may fill the pool", () => {
    expect(planFor([waiting(64)], { freePages: 4 }).counts).toEqual([64]);
  });

  test("the youngest gives way to an older one, and nobody is admitted in its place", () => {
    const step = planFor([decoding(16), decoding(20), decoding(900), waiting(1)], { freePages: 0 });
    expect(step).toMatchObject({ preempt: [2], counts: [1, 1, 0, 0] });
  });

  test("the youngest waits for a page and keeps what it has", () => {
    expect(planFor([decoding(20), decoding(16)], { freePages: 0 })).toMatchObject({ preempt: [], counts: [1, 0] });
  });
});

test("a long queue is read a fixed number of times", () => {
  let reads = 0;
  const sequences = Array.from({ length: 5000 }, (_, id) => ({
    id,
    promptLength: 10,
    known: id < 100 ? 17 : 10,
    get computed() {
      reads++;
      return id < 100 ? 16 : 0;
    },
  }));
  const { runs } = plan({ sequences, pageSize: 16, freePages: 10_000, freeSlots: 64 }, resolvePolicy());
  expect(runs).toHaveLength(108);
  expect(reads).toBeLessThan(3 * sequences.length);
});
