import * as fc from "fast-check";
import { expect, test } from "vitest";
import { KvLedger } from "../src/index.ts";

const upTo = (max, min = 0) => fc.integer({ min, max });
const range = (length) => Array.from({ length }, (_, i) => i);
const pools = fc.record({ pages: upTo(24), pageSize: upTo(5, 1), slots: upTo(5) });
const wantLists = fc.array(fc.record({ id: upTo(6), tokens: upTo(20) }), { maxLength: 3 });
const operations = fc.array(fc.oneof(wantLists, upTo(6)), { maxLength: 40, size: "max" });

test("it agrees with a model that only counts, and nothing leaks or is owned twice", async () => {
  const outcomes = { true: 0, false: 0 };
  const property = fc.property(pools, operations, (pool, list) => {
    const ledger = new KvLedger(pool);
    let model = new Map();
    const pagesIn = (tokensById) => [...tokensById.values()].map((tokens) => Math.ceil(tokens / pool.pageSize));
    const holdings = () => new Map([...model.keys()].map((id) => [id, [ledger.slotOf(id), ...ledger.pagesOf(id)]]));
    let mostPages = 0;

    for (const operation of list) {
      const before = holdings();
      if (typeof operation === "number") {
        ledger.release(operation);
        model.delete(operation);
      } else {
        const next = new Map(model);
        for (const { id, tokens } of operation) next.set(id, Math.max(tokens, next.get(id) ?? 0));
        const fits = next.size <= pool.slots && pagesIn(next).reduce((a, b) => a + b, 0) <= pool.pages;
        expect(ledger.reserve(operation)).toBe(fits);
        outcomes[fits]++;
        if (fits) model = next;
      }

      const after = holdings();
      const pages = [...after.values()].flatMap((holding) => holding.slice(1));
      const slots = [...after.values()].map(([slot]) => slot);
      mostPages = Math.max(mostPages, pages.length);
      expect({
        lengths: [...after.values()].map((holding) => holding.length - 1),
        kept: [...after].every(([id, holding]) => (before.get(id) ?? []).every((n, i) => holding[i] === n)),
        pages: new Set(pages).size + ledger.freePages,
        slots: new Set(slots).size + ledger.freeSlots,
        distinct: new Set(pages).size === pages.length && new Set(slots).size === slots.length,
        low: pages.every((page) => page < mostPages),
      }).toEqual({
        lengths: pagesIn(model),
        kept: true,
        pages: pool.pages,
        slots: pool.slots,
        distinct: true,
        low: true,
      });
      ledger.audit();
    }
  });
  await fc.assert(property, { seed: 3, numRuns: 200 });
  expect(Math.min(outcomes.true, outcomes.false)).toBeGreaterThan(300);
});

test("a refused reservation leaves no trace, even in what is handed out next", () => {
  const ledger = new KvLedger({ pages: 4, pageSize: 2, slots: 2 });
  const wants = [1, 2].map((id) => ({ id, tokens: 5 }));
  expect(ledger.reserve(wants)).toBe(false);
  expect(() => ledger.slotOf(1)).toThrow("sequence 1 holds nothing");
  ledger.reserve([{ id: 3, tokens: 8 }]);
  expect([ledger.slotOf(3), ledger.pagesOf(3)]).toEqual([0, range(4)]);
});

test("what was freed last is used first, in its order", () => {
  const ledger = new KvLedger({ pages: 10, pageSize: 1, slots: 4 });
  ledger.reserve(range(3).map((id) => ({ id, tokens: 2 })));
  ledger.release(0);
  ledger.release(2);
  ledger.reserve([{ id: 9, tokens: 5 }]);
  expect([ledger.slotOf(9), ledger.pagesOf(9)]).toEqual([2, [4, 5, 0, 1, 6]]);
});

test.each([
  ["page 1 has leaked", (pages) => pages.pop()],
  ["page 2 is owned twice", (pages) => pages.push(2)],
  ["page 4 is outside the pool", (pages) => pages.push(4)],
])("the audit finds that %s", (message, damage) => {
  const ledger = new KvLedger({ pages: 4, pageSize: 1, slots: 1 });
  ledger.reserve([{ id: 1, tokens: 2 }]);
  damage(ledger.pagesOf(1));
  expect(() => ledger.audit()).toThrow(message);
});

test("bad numbers are refused before anything changes", () => {
  expect(() => new KvLedger({ pages: 4, pageSize: 0, slots: 1 })).toThrow("pageSize is 0");
  const ledger = new KvLedger({ pages: 4, pageSize: 1, slots: 2 });
  expect(() => ledger.reserve([1, NaN].map((tokens, id) => ({ id, tokens })))).toThrow("tokens is NaN");
  expect([ledger.freePages, ledger.freeSlots]).toEqual([4, 2]);
});
