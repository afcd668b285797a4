import { plan, resolvePolicy } from "@luce/planner";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { KvLedger, PrefixCache } from "../src/index.ts";

const PAGE = 2;
const policy = resolvePolicy({ mixedPrefillTokens: 7, idlePrefillTokens: 7, prefillAllocationQuantum: 3 });
const text = (tokens, length) => tokens.slice(0, length).join("");

/** A server on one memory in which states and pages overlap, and each cell holds the text that led to it. */
function serve({ blocks, pagesPerSlot, snapshots }, requests, seen) {
  const blockCells = pagesPerSlot * PAGE;
  const memory = new Array((blocks + snapshots.host) * blockCells).fill("");
  const copy = (count) => (from, to) => void memory.copyWithin(to * count, from * count, (from + 1) * count);
  const copier = { copyPage: copy(PAGE), copyState: copy(blockCells) };
  const move = (from, to) => {
    seen.moves++;
    copier.copyPage(from, to);
  };
  const shared = { pagesPerSlot, copyPage: move };
  const ledger = new KvLedger({ pages: blocks * pagesPerSlot, pageSize: PAGE, slots: 4, shared });
  const cache = new PrefixCache(ledger, copier, snapshots);
  const cell = (id, at) => ledger.pagesOf(id)[Math.floor(at / PAGE)] * PAGE + (at % PAGE);
  const writeState = (slot, value) => memory.fill(`state ${value}`, slot * blockCells, (slot + 1) * blockCells);

  const queue = requests.map(({ list, answer }, id) => {
    const tokens = Int32Array.from(list.slice(0, (blocks - 1) * blockCells));
    const promptLength = Math.max(1, tokens.length - answer);
    return { id, tokens, promptLength, known: promptLength, computed: 0 };
  });
  let live = [];
  for (let step = 0; queue.length + live.length > 0; step++) {
    live.push(...queue.splice(0, step % 5 ? 0 : 3));
    const prefix = ({ tokens, promptLength }) => tokens.subarray(0, promptLength - 1);
    const sequences = live.map((own) =>
      own.computed > 0 ? { ...own, sharedPages: ledger.sharedPages(own.id) } : { ...own, ...cache.match(prefix(own)) },
    );
    const { freePages, freeSlots } = ledger;
    const { runs, preempt } = plan({ sequences, pageSize: PAGE, freePages, freeSlots, pagesPerSlot }, policy);
    expect(runs.length + preempt.length > 0 || live.length === 0).toBe(true);
    const byId = (id) => live.find((own) => own.id === id);
    for (const id of preempt) {
      ledger.release(id);
      byId(id).computed = 0;
    }
    const resumed = runs.filter(({ id, from }) => from > 0 && byId(id).computed === 0);
    seen.hits += resumed.length;
    cache.resume(resumed.map(({ id }) => ({ id, tokens: prefix(byId(id)) })));
    expect(ledger.reserve(runs.map(({ id, from, count }) => ({ id, tokens: from + count })))).toBe(true);
    const claims = runs.map(({ count }) => (count > 1 ? cache.claim() : undefined));
    for (const [index, { id, from, count }] of runs.entries()) {
      const own = byId(id);
      const past = Array.from({ length: from }, (_, at) => memory[cell(id, at)]);
      expect(past).toEqual(past.map((_, at) => text(own.tokens, at + 1)));
      const state = memory.slice(ledger.slotOf(id) * blockCells).slice(0, blockCells);
      if (from > 0) expect(state).toEqual(state.map(() => `state ${text(own.tokens, from)}`));
      own.computed = from + count;
      for (let at = from; at < own.computed; at++) memory[cell(id, at)] = text(own.tokens, at + 1);
      writeState(ledger.slotOf(id), text(own.tokens, own.computed));
      if (claims[index] !== undefined) writeState(claims[index], text(own.tokens, own.computed - 1));
      if (own.computed === own.known) own.known++;
    }
    for (const [index, { id }] of runs.entries()) {
      const { tokens, computed } = byId(id);
      if (claims[index] !== undefined) cache.store(id, tokens.subarray(0, computed - 1), new Set(), claims[index]);
    }
    for (const { id, tokens } of live.filter(({ computed, tokens }) => computed === tokens.length)) {
      cache.store(id, tokens, new Set());
      ledger.release(id);
    }
    live = live.filter(({ computed, tokens }) => computed < tokens.length);
    cache.audit();
  }
  cache.clear();
  ledger.audit();
  expect(ledger.freePages).toBe(blocks * pagesPerSlot);
}

test("in one pool, every plan fits, every request ends, and each sees its own pages and state", () => {
  const pools = fc.record({
    blocks: fc.integer({ min: 2, max: 8 }),
    pagesPerSlot: fc.integer({ min: 1, max: 4 }),
    snapshots: fc.record({ device: fc.nat(4), host: fc.nat(2), spillTokens: fc.nat(3) }),
  });
  const bit = fc.nat(7).map((value) => Number(value === 7));
  const request = fc.record({ list: fc.array(bit, { minLength: 1, maxLength: 18, size: "max" }), answer: fc.nat(6) });
  const seen = { moves: 0, hits: 0 };
  const requests = fc.array(request, { maxLength: 20, size: "max" });
  fc.assert(
    fc.property(pools, requests, (pool, all) => serve(pool, all, seen)),
    { seed: 1, numRuns: 200 },
  );
  expect(Math.min(seen.moves, seen.hits)).toBeGreaterThan(50);
});

test("a slot takes its room from the free pages, and a pool that is not whole blocks is refused", () => {
  const shared = { pagesPerSlot: 3, copyPage() {} };
  const ledger = new KvLedger({ pages: 9, pageSize: PAGE, slots: 3, shared });
  expect([ledger.reserve([{ id: 1, tokens: 13 }]), ledger.reserve([{ id: 1, tokens: 12 }])]).toEqual([false, true]);
  expect([ledger.freePages, ledger.reserve([{ id: 2, tokens: 0 }])]).toEqual([0, false]);
  expect(() => new KvLedger({ pages: 10, pageSize: PAGE, slots: 3, shared })).toThrow("pages / pagesPerSlot is 3.3");
});
