import * as fc from "fast-check";
import { expect, test } from "vitest";
import { KvLedger, PrefixCache, PrefixTree } from "../src/index.ts";

const PAGE = 4;
const tokenLists = fc.array(fc.integer({ min: 0, max: 1 }), { minLength: 1, maxLength: 14 });

/** A device whose cells and slots hold the text that led to them, so that any wrong reuse shows. */
function simulate(snapshots, pages = 10) {
  const ledger = new KvLedger({ pages, pageSize: PAGE, slots: 3 });
  const [cells, states] = [[], []];
  const copier = {
    copyPage: (from, to) => void cells.splice(to * PAGE, PAGE, ...cells.slice(from * PAGE, (from + 1) * PAGE)),
    copyState: (from, to) => {
      states[to] = states[from];
    },
  };
  cells.length = pages * PAGE;
  const cache = new PrefixCache(ledger, copier, snapshots);
  const cell = (id, at) => ledger.pagesOf(id)[Math.floor(at / PAGE)] * PAGE + (at % PAGE);
  const text = (tokens, length) => tokens.slice(0, length).join("");
  return {
    ledger,
    cache,
    check(id, tokens, computed) {
      for (let at = 0; at < computed; at++) expect(cells[cell(id, at)]).toBe(text(tokens, at + 1));
      if (snapshots && computed > 0) expect(states[ledger.slotOf(id)]).toBe(text(tokens, computed));
    },
    /** Computes tokens and stores them, from a snapshot inside the step or from the sequence's slot after it. */
    advance(id, tokens, from, to, inStep, marks = new Set()) {
      if (!ledger.reserve([{ id, tokens: to }])) return from;
      const claimed = inStep ? cache.claim() : undefined;
      for (let at = from; at < to; at++) cells[cell(id, at)] = text(tokens, at + 1);
      for (const slot of [ledger.slotOf(id), claimed ?? []].flat()) states[slot] = text(tokens, to);
      cache.store(id, tokens.subarray(0, to), marks, claimed);
      return to;
    },
  };
}

test("whatever is stored, resumed and evicted, each sequence sees its own past and nothing leaks", () => {
  const slots = fc.record({ device: fc.nat(3), host: fc.nat(2), spillTokens: fc.nat(6) });
  const moves = fc.array(fc.record({ id: fc.nat(2), list: tokenLists, count: fc.nat(6), inStep: fc.boolean() }), {
    maxLength: 80,
    size: "max",
  });
  const sound = fc.property(fc.option(slots, { nil: undefined }), moves, (snapshots, sequence) => {
    const { ledger, cache, check, advance } = simulate(snapshots);
    const live = new Map();
    for (const { id, list, count, inStep } of sequence) {
      const own = live.get(id);
      if (!own) {
        const tokens = Int32Array.from(list);
        const { cached, sharedPages } = cache.match(tokens);
        const free = ledger.freePages - (Math.ceil(cached / PAGE) - sharedPages);
        if (free < 0) continue;
        if (cached > 0) cache.resume([{ id, tokens }]);
        expect(ledger.freePages).toBe(free);
        live.set(id, { tokens, computed: cached });
      } else if (count === 0 || own.computed === own.tokens.length) {
        const freed = own.computed && Math.ceil(own.computed / PAGE) - ledger.sharedPages(id);
        const before = ledger.freePages;
        ledger.release(id);
        live.delete(id);
        expect(ledger.freePages).toBe(before + freed);
      } else
        own.computed = advance(id, own.tokens, own.computed, Math.min(own.computed + count, own.tokens.length), inStep);
      for (const [other, { tokens, computed }] of live) check(other, tokens, computed);
      cache.audit();
    }
    cache.clear();
    ledger.audit();
  });
  fc.assert(sound, { seed: 1, numRuns: 200 });
});

test("sequences that resume together in a full pool don't evict each other", () => {
  const { ledger, cache, check, advance } = simulate({ device: 2, host: 0, spillTokens: 0 }, 2);
  const sequences = [0, 1].map((id) => ({ id, tokens: Int32Array.of(id, 5) }));
  for (const { id, tokens } of sequences) advance(id, tokens, 0, 2, true);
  for (const { id } of sequences) ledger.release(id);
  cache.resume(sequences.toReversed());
  for (const { id, tokens } of sequences) check(id, tokens, 2);
});

test("a snapshot that its conversation has passed goes before another's older one, and a marked one stays", () => {
  const { cache, advance } = simulate({ device: 4, host: 0, spillTokens: 0 });
  const [slow, fast] = [new Int32Array(4).fill(1), new Int32Array(20)];
  advance(0, slow, 0, 4, true);
  for (let to = 2; to <= 20; to += 2) advance(1, fast, to - 2, to, true, new Set([2]));
  expect([slow, fast.subarray(0, 9), fast].map((tokens) => cache.match(tokens).cached)).toEqual([4, 2, 20]);
});

test("a tree gives its other values by what they share, the most first", () => {
  const right = fc.property(fc.array(tokenLists, { minLength: 1, maxLength: 12 }), fc.nat(12), (lists, deleted) => {
    const tree = new PrefixTree();
    for (const [index, list] of lists.entries()) tree.add(Int32Array.from(list), index);
    for (let index = 1; index <= deleted; index++) tree.delete(index);
    const shared = (list) => [...list, -1].findIndex((token, at) => token !== lists[0][at]);
    const wanted = lists.map((list, value) => ({ value, common: shared(list) })).slice(deleted + 1);
    const found = [...tree.neighbours(0)];
    expect(found.toSorted((a, b) => a.value - b.value)).toEqual(wanted);
    expect(found).toEqual(found.toSorted((a, b) => b.common - a.common));
  });
  fc.assert(right, { seed: 1, numRuns: 300 });
});
