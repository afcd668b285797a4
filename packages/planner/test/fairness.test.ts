import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { inTurn, plan, resolvePolicy } from "../src/index.ts";

const upTo = (max, min = 1) => fc.integer({ min, max });
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const waiting = (group, length) => ({ group, promptLength: length, known: length, computed: 0 });
const decoding = (group, computed) => ({ group, promptLength: 1, known: computed + 1, computed });

/** Ids are positions in the list. */
function planFor(list, pool = {}, options = {}) {
  const sequences = list.map((sequence, id) => ({ id, ...sequence }));
  const state = { sequences, pageSize: 16, freePages: 10_000, freeSlots: 64, ...pool };
  const { runs, preempt } = plan(state, resolvePolicy(options));
  return { ran: runs.map(({ id }) => id), preempt };
}

describe("slots", () => {
  test("a free slot goes to the group that has the fewest", () => {
    const list = [decoding(1, 5), decoding(1, 5), waiting(1, 5), decoding(2, 5), waiting(2, 5)];
    expect(planFor(list, { freeSlots: 1 })).toEqual({ ran: [0, 3, 1, 4], preempt: [] });
  });

  test("a request that holds every slot gives up its youngest sequence to a newcomer", () => {
    const list = [decoding(1, 5), decoding(1, 5), decoding(1, 5), waiting(1, 5), waiting(2, 5)];
    expect(planFor(list, { freeSlots: 0 })).toEqual({ ran: [0, 1], preempt: [2] });
    expect(planFor(list.with(2, waiting(1, 6)), { freeSlots: 1 })).toEqual({ ran: [0, 1, 4], preempt: [] });
  });

  test("a request's only slot is not taken, even by an older one", () => {
    expect(planFor([waiting(1, 5), decoding(2, 5)], { freeSlots: 0 })).toEqual({ ran: [1], preempt: [] });
  });

  test("a batch of long prompts leaves a newcomer a slice", () => {
    const batch = Array(8).fill({ group: 1, promptLength: 9000, known: 9000, computed: 512 });
    expect(planFor([...batch, waiting(2, 5)]).ran).toEqual([0, 8, 1, 2, 3, 4, 5, 6]);
  });
});

describe("pages", () => {
  test("a prompt that doesn't fit is passed by other groups, but not by its own", () => {
    const list = [decoding(1, 90), waiting(2, 100), waiting(2, 1), waiting(3, 1)];
    expect(planFor(list, { freePages: 5 })).toEqual({ ran: [0, 3], preempt: [] });
  });

  test("it displaces no more of those that passed it than it needs to", () => {
    const list = [decoding(1, 5), waiting(2, 100), decoding(3, 20), decoding(4, 20)];
    expect(planFor(list, { freePages: 7 })).toEqual({ ran: [0, 2], preempt: [3] });
  });

  test("it displaces nobody in vain, as when the pages that it shares may be the victim's", () => {
    const list = [decoding(1, 90), { ...waiting(2, 160), cached: 64, sharedPages: 4 }, decoding(3, 70)];
    expect(planFor(list, { freePages: 3 })).toEqual({ ran: [0, 2], preempt: [] });
  });

  test("the oldest displaces sequences that share all their pages with each other", () => {
    const sharing = { ...decoding(2, 30), sharedPages: 2 };
    expect(planFor([waiting(1, 160), sharing, sharing], { freePages: 8 }).preempt).not.toEqual([]);
  });

  test("a request's later sequences are preempted before a younger request", () => {
    const list = [decoding(1, 16), decoding(1, 20), decoding(2, 20)];
    expect(planFor(list, { freePages: 0 })).toEqual({ ran: [0, 2], preempt: [1] });
  });
});

const shapes = fc.record({ promptLength: upTo(60), output: upTo(20) });
const worlds = fc.record({
  options: fc.record({
    maxConcurrentPrefills: upTo(4),
    mixedPrefillTokens: upTo(40, 8),
    idlePrefillTokens: upTo(60, 8),
    prefillAllocationQuantum: upTo(20),
  }),
  pageSize: fc.constantFrom(1, 4, 16),
  slots: fc.constantFrom(1, 2, 3, 4, 6),
  pagesPerSlot: fc.constantFrom(0, 0, 3),
  /** Tokens in the pool beyond what the largest sequence needs. */
  spare: fc.constantFrom(0, 10, 40, 100, 400),
  requests: fc.array(
    fc.record({ arrival: upTo(20, 0), members: fc.array(shapes, { minLength: 1, maxLength: 8, size: "max" }) }),
    {
      minLength: 1,
      maxLength: 5,
      size: "max",
    },
  ),
  /** This many short requests are live at all times: each that ends is replaced. */
  crowd: fc.constantFrom(0, 0, 1, 2, 7),
});

/** Serves the requests among an endless crowd, and gives each step. Throws if one of them starves. */
function serve({ options, pageSize, pagesPerSlot = 0, slots, spare, requests, crowd }) {
  const policy = resolvePolicy(options);
  const pagesFor = (tokens) => Math.ceil(tokens / pageSize);
  const short = { promptLength: 2, output: 3 };
  const lengths = [short, ...requests.flatMap(({ members }) => members)].map((s) => s.promptLength + s.output);
  const pages = pagesFor(Math.max(...lengths) - 1 + spare) + pagesPerSlot;
  let [queue, nextId, unserved] = [[], 0, lengths.length - 1];
  const join = (shape, group) => queue.push({ ...shape, id: nextId++, group, known: shape.promptLength, computed: 0 });
  const steps = [];
  // The first in turn advances in every step but one that displaces, and each sequence waits for one crowd at most.
  const limit = 21 + 2 * sum(lengths.map((length) => length + 5 * crowd));
  for (let now = 0; unserved > 0; now++) {
    if (now > limit) throw new Error(`${unserved} sequences starve`);
    for (const [group, { arrival, members }] of requests.entries()) {
      if (arrival === now) for (const shape of members) join(shape, group);
    }
    while (queue.filter(({ group }) => group < 0).length < crowd) join(short, -1 - nextId);
    const free = () => ({
      freePages: pages - sum(queue.map(({ computed }) => computed && pagesFor(computed) + pagesPerSlot)),
      freeSlots: slots - queue.filter(({ computed }) => computed > 0).length,
    });
    const state = {
      sequences: queue.map((sequence) => Object.freeze({ ...sequence })),
      pageSize,
      pagesPerSlot,
      ...free(),
    };
    const { runs, preempt } = plan(state, policy);
    for (const sequence of queue) {
      if (preempt.includes(sequence.id)) sequence.computed = 0;
      sequence.computed += runs.find(({ id }) => id === sequence.id)?.count ?? 0;
      if (sequence.computed === sequence.known) sequence.known++;
    }
    steps.push({ policy, state, runs, preempt, after: free() });
    for (const ended of queue.filter((s) => s.known === s.promptLength + s.output)) {
      const moves = (s) => s.group === ended.group && s.computed === 0;
      queue = [...queue.filter((s) => s !== ended && !moves(s)), ...queue.filter(moves)];
      if (ended.group >= 0) unserved--;
    }
  }
  return steps;
}

const sampled = await fc.sample(worlds, { seed: 11, numRuns: 250 });
const served = sampled.flatMap(serve);

/** Checks a statement about every step, and shows the first step that breaks it. */
function always(name, holds, steps = served) {
  test(name, () => expect(steps.find((step) => !holds(step))).toBeUndefined());
}

const runsIn = (step, { id }) => step.runs.some((run) => run.id === id);

test("the worlds reach passing, and displacement for slots and for pages", () => {
  const count = (holds) => served.filter(holds).length;
  const passes = (step) =>
    inTurn(step.state.sequences)
      .filter(({ computed }) => computed === 0)
      .some((sequence, i, all) => i > 0 && runsIn(step, sequence) && !runsIn(step, all[i - 1]));
  const lacking = ({ sequences, pageSize }) =>
    sum(
      sequences.map(({ known, computed }) => computed && Math.ceil(known / pageSize) - Math.ceil(computed / pageSize)),
    );
  const displaces = ({ state, preempt }) => preempt.length > 0 && state.freePages >= lacking(state);
  expect(count(passes)).toBeGreaterThan(100);
  expect(count((step) => displaces(step) && step.state.freeSlots === 0)).toBeGreaterThan(10);
  expect(count((step) => displaces(step) && step.state.freeSlots > 0)).toBeGreaterThan(10);
});

always(
  "nobody starves in an endless crowd, and plans fit",
  ({ after }) => after.freePages >= 0 && after.freeSlots >= 0,
);

always("a run goes on from what is computed, and no victim runs", ({ state, runs, preempt }) => {
  const ids = [...runs.map(({ id }) => id), ...preempt];
  const fits = ({ id, from, count }) =>
    state.sequences.some((s) => s.id === id && from === s.computed && count > 0 && from + count <= s.known);
  return new Set(ids).size === ids.length && runs.every(fits);
});

always("the first in turn runs, makes room for itself, or waits for another request's only slot", (step) => {
  const [first] = inTurn(step.state.sequences);
  if (!first || runsIn(step, first)) return true;
  const running = step.state.sequences.filter(({ computed }) => computed > 0);
  const prefilling = running.some(({ known, computed, promptLength }) => computed < Math.max(promptLength, known - 1));
  const oneSlotEach = step.state.freeSlots === 0 && new Set(running.map(({ group }) => group)).size === running.length;
  return !step.preempt.includes(first.id) && (step.preempt.length > 0 || oneSlotEach || prefilling);
});

always(
  "with pages enough, no request waits for a slot while another keeps two",
  ({ state, runs, preempt, after }) => {
    const holders = state.sequences.filter((s) => s.computed > 0 || runsIn({ runs }, s)).map(({ group }) => group);
    const shutOut = state.sequences.some(({ group }) => !holders.includes(group));
    const admitted = holders.length > state.sequences.filter(({ computed }) => computed > 0).length;
    return (
      !shutOut || new Set(holders).size === holders.length || preempt.length > 0 || admitted || after.freeSlots > 0
    );
  },
  sampled.slice(0, 40).flatMap((world) => serve({ ...world, spare: 5000 })),
);

test("in a pool for one sequence, a later request waits for one of a large request's sequences", () => {
  const shape = { promptLength: 50, output: 5 };
  const requests = [
    { arrival: 0, members: Array(20).fill(shape) },
    { arrival: 1, members: [shape] },
  ];
  for (const pool of [
    { slots: 1, spare: 5000 },
    { slots: 6, spare: 0 },
  ]) {
    const steps = serve({ options: {}, pageSize: 4, requests, crowd: 0, ...pool });
    const started = steps.flatMap((step) => step.runs.filter(({ from }) => from === 0).map(({ id }) => id));
    expect(started.slice(0, 3)).toEqual([0, 20, 1]);
  }
});
