import * as fc from "fast-check";
import { expect, test } from "vitest";
import { plan, resolvePolicy } from "../src/index.ts";

const upTo = (max, min = 0) => fc.integer({ min, max });

const states = fc.record({
  pageSize: fc.constantFrom(1, 4, 16),
  freePages: fc.oneof(upTo(2), upTo(80)),
  freeSlots: upTo(5),
  sequences: fc
    .array(fc.record({ runs: fc.boolean(), computed: upTo(40, 1), gap: upTo(30), cached: upTo(30) }), { maxLength: 10 })
    .map((list) =>
      list.map(({ runs, computed, gap, cached }, id) => {
        const known = runs ? computed + (gap % 3 === 0 ? gap : 1) : gap;
        return { id, promptLength: Math.min(known, 20), known, computed: runs ? computed : 0, cached };
      }),
    ),
});

/** The README's rules for who runs and who is preempted, with budgets that limit nothing. */
function firstComeFirstServed({ sequences, pageSize, freePages, freeSlots }) {
  const pagesFor = (tokens) => Math.ceil(tokens / pageSize);
  const holders = sequences.filter(({ computed }) => computed > 0);
  const [runs, preempt, served] = [[], [], []];
  let free = freePages;
  for (const holder of holders) {
    const { id, known, computed } = holder;
    const stuck = () => free === 0 && known > computed && computed % pageSize === 0;
    while (stuck() && holders.at(-1) !== holder) {
      preempt.push(holders.at(-1).id);
      free += pagesFor(holders.pop().computed);
    }
    const end = Math.min(known, (pagesFor(computed) + free) * pageSize);
    free -= pagesFor(end) - pagesFor(computed);
    if (end > computed) runs.push({ id, from: computed, count: end - computed });
    served.push(known);
  }
  const queue = sequences.filter(({ computed, known }) => computed === 0 && known > 0);
  for (const { id, known, cached } of preempt.length > 0 ? [] : queue.slice(0, freeSlots)) {
    const headroom = served.reduce((sum, tokens) => sum + pagesFor(tokens + 16) - pagesFor(tokens), 0);
    if (pagesFor(known) + headroom > free) break;
    free -= pagesFor(known);
    served.push(known);
    const from = cached < known ? cached : 0;
    runs.push({ id, from, count: known - from });
  }
  return { runs, preempt };
}

test("without groups, plans are first come, first served", async () => {
  const policy = resolvePolicy({ maxConcurrentPrefills: 10 });
  const byId = ({ runs, preempt }) => ({ runs: runs.toSorted((a, b) => a.id - b.id), preempt });
  for (const state of await fc.sample(states, { seed: 3, numRuns: 1500 })) {
    expect(byId(plan(state, policy))).toEqual(byId(firstComeFirstServed(state)));
  }
});
