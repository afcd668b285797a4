import * as fc from "fast-check";
import { expect, test } from "vitest";
import { maxPromptTokens, plan, resolvePolicy } from "../src/index.ts";

const upTo = (max, min = 1) => fc.integer({ min, max });
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

const worlds = fc.record({
  options: fc.record({
    maxConcurrentPrefills: upTo(4),
    mixedPrefillTokens: upTo(40),
    longMixedPrefillTokens: upTo(60),
    longPrefillThreshold: upTo(50),
    idlePrefillTokens: upTo(60),
    prefillAllocationQuantum: upTo(20),
    maxDecodeStallMs: fc.constantFrom(Infinity, 1, 10),
  }),
  pageSize: fc.constantFrom(1, 4, 16),
  slots: upTo(8),
  /** Tokens in the pool beyond what the largest request needs. */
  spare: upTo(120, 0),
  /** With this, a sampled token is known one step late, so its sequence is idle in between. */
  lateTokens: fc.boolean(),
  requests: fc.array(fc.record({ arrival: upTo(20, 0), promptLength: upTo(50), output: upTo(60) }), {
    minLength: 1,
    maxLength: 10,
    size: "max",
  }),
});

/** Serves every request, and gives each step's state and plan. Throws if the planner stops making progress. */
function serve({ options, pageSize, slots, spare, lateTokens, requests }) {
  const policy = resolvePolicy(options);
  const pagesFor = (tokens) => Math.ceil(tokens / pageSize);
  const pages = pagesFor(Math.max(...requests.map((r) => r.promptLength + r.output - 1)) + spare);
  let queue = requests
    .toSorted((a, b) => a.arrival - b.arrival)
    .map((request, id) => ({ ...request, id, known: request.promptLength, computed: 0 }));
  const free = () => ({
    freePages: pages - sum(queue.map(({ computed }) => pagesFor(computed))),
    freeSlots: slots - queue.filter(({ computed }) => computed > 0).length,
  });
  const steps = [];
  // The oldest request advances at least every other step, and is never preempted.
  const limit = 21 + 2 * sum(requests.map((r) => r.promptLength + r.output));
  for (let now = 0; queue.length > 0; now++) {
    if (now > limit) throw new Error(`requests ${queue.map(({ id }) => id)} starve`);
    const sequences = Object.freeze(queue.filter((s) => s.arrival <= now).map((s) => Object.freeze({ ...s })));
    const state = Object.freeze({ sequences, pageSize, ...free(), promptTokensPerMs: 2.5 });
    const { runs, preempt } = plan(state, policy);
    const sampled = queue.filter((s) => s.known === s.computed);
    for (const sequence of queue) {
      if (preempt.includes(sequence.id)) sequence.computed = 0;
      const run = runs.find(({ id }) => id === sequence.id);
      sequence.computed += run?.count ?? 0;
      if (!lateTokens && sequence.computed === sequence.known) sampled.push(sequence);
    }
    const of = (id) => sequences.find((s) => s.id === id);
    const slices = runs.filter(({ id }) => !isDecode(of(id)));
    steps.push({ policy, state, runs, slices, preempt, of, after: free() });
    for (const sequence of sampled) sequence.known++;
    queue = queue.filter((s) => s.known < s.promptLength + s.output);
  }
  return steps;
}

const isDecode = (s) => s.known - s.computed === 1 && s.computed >= s.promptLength;
const isIdle = (s) => s.known === s.computed;
const isPrompt = (s) => !isDecode(s) && !isIdle(s);
const ascending = (ids) => ids.every((id, i) => i === 0 || ids[i - 1] < id);

const seed = 7;

/** Checks a statement about every step of every world, and shrinks a world that breaks it. */
function always(name, holds, arbitrary = worlds) {
  test(name, async () => {
    const property = fc.property(arbitrary, (world) => serve(world).every(holds));
    await expect(fc.assert(property, { seed, numRuns: 300 })).resolves.toBeUndefined();
  });
}

/** With room for everyone, only the policy limits a step. */
const roomy = worlds.map((world) => ({ ...world, slots: 10, spare: 2000 }));

function budgetOf({ policy, state }) {
  if (state.sequences.every(isPrompt)) return policy.idlePrefillTokens;
  const inLine = state.sequences.filter(isPrompt).slice(0, policy.maxConcurrentPrefills);
  const long = inLine.some(({ known }) => known >= policy.longPrefillThreshold);
  const stall = Math.max(16, policy.maxDecodeStallMs * state.promptTokensPerMs);
  return Math.min(long ? policy.longMixedPrefillTokens : policy.mixedPrefillTokens, stall);
}

test("the worlds reach preemption, mixed steps and idle sequences", async () => {
  const served = (await fc.sample(worlds, { seed, numRuns: 300 })).flatMap(serve);
  expect(served.filter(({ preempt }) => preempt.length > 0).length).toBeGreaterThan(100);
  expect(served.filter(({ runs, slices }) => slices.length > 1 && runs.length > slices.length).length).toBeGreaterThan(
    20,
  );
  expect(served.some(({ state }) => state.sequences.some(isIdle))).toBe(true);
});

always("plans fit the pool", ({ after }) => after.freePages >= 0 && after.freeSlots >= 0);

always("a run goes on from what is computed, within what is known", ({ runs, preempt, of }) => {
  const ids = [...runs.map(({ id }) => id), ...preempt];
  const fits = ({ id, from, count }) => from === of(id).computed && count > 0 && from + count <= of(id).known;
  return new Set(ids).size === ids.length && runs.every(fits);
});

always(
  "no step is wider than the policy allows",
  ({ policy, slices }) =>
    slices.length <= policy.maxConcurrentPrefills && sum(slices.map(({ count }) => count)) <= maxPromptTokens(policy),
);

always(
  "the budget holds, none of it is wasted, and every decode runs",
  (step) => {
    const { policy, state, runs, slices } = step;
    const inLine = state.sequences.filter(isPrompt).slice(0, policy.maxConcurrentPrefills);
    const wanted = sum(inLine.map(({ known, computed }) => known - computed));
    return (
      sum(slices.map(({ count }) => count)) === Math.min(budgetOf(step), wanted) &&
      runs.length - slices.length === state.sequences.filter(isDecode).length
    );
  },
  roomy,
);

always("decodes come first, and each group is oldest first", ({ runs, slices }) =>
  ascending(runs.map((run) => run.id + (slices.includes(run) ? 1000 : 0))),
);

always("nobody is admitted while an older one waits", ({ state, runs, preempt }) => {
  const holds = state.sequences.map(
    ({ id, computed }) => (computed > 0 && !preempt.includes(id)) || runs.some((run) => run.id === id),
  );
  return holds.every((held, i) => !held || i === 0 || holds[i - 1]);
});

always("victims are the youngest, one at most for each older one that is out of pages", ({ state, preempt }) => {
  const holders = state.sequences.filter(({ computed }) => computed > 0);
  const kept = holders.slice(0, holders.length - preempt.length);
  const pagesFor = (tokens) => Math.ceil(tokens / state.pageSize);
  const missing = sum(kept.map(({ known, computed }) => pagesFor(known) - pagesFor(computed)));
  const stuck = kept.filter((s) => !isIdle(s) && s.computed % state.pageSize === 0);
  return (
    kept.every(({ id }) => !preempt.includes(id)) &&
    preempt.length <= stuck.length &&
    (preempt.length === 0 || missing > state.freePages)
  );
});

always("the oldest always advances, so nobody starves", ({ state, runs }) => {
  const [oldest] = state.sequences;
  return !oldest || isIdle(oldest) || runs.some(({ id }) => id === oldest.id);
});

always("a victim is not admitted again only to be preempted in the next step", ({ preempt, of }, i, steps) =>
  preempt.every((id) => of(id).known === of(id).promptLength || steps[i - 1].of(id).computed > 0),
);
