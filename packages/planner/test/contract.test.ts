import { expect, test } from "vitest";
import { engineContract } from "../src/contract.ts";

const vocabulary = 50;
const HISTORY = 3;

/** A small hybrid: a convolution over the last tokens feeds a decaying state in a slot, beside a sum over a cache. */
class ToyEngine {
  slots = Array.from({ length: 8 }, () => ({ owner: undefined, state: 0, history: [], cache: [] }));
  widest = 0;
  longest = 0;
  steps = 0;

  constructor(fault) {
    this.fault = fault;
  }

  async run(slices) {
    const { fault } = this;
    this.steps++;
    this.widest = Math.max(this.widest, slices.flatMap(({ tokens }) => tokens).length);
    const results = new Map();
    let neighbour = null;
    for (const { id, from, tokens, wantLogits } of slices) {
      const slot = this.slots.find(({ owner }) => owner === id) ?? this.claim(id);
      if (fault === "neighbour's history" && neighbour) slot.history = neighbour.history;
      if (fault === "state lost between slices" && tokens.length > 1) slot.state = 0;
      if (fault !== "stale cache") expect(from).toBe(slot.cache.length);
      for (const token of tokens) {
        const window = [...slot.history, token];
        slot.state = 0.95 * slot.state + window.reduce((total, t, i) => total + Math.sin(t + i), 0);
        slot.history = window.slice(-HISTORY);
        slot.cache.push(token);
      }
      if (fault === "history lost on short slices") slot.history = tokens.slice(-HISTORY);
      this.longest = Math.max(this.longest, slot.cache.length);
      if (wantLogits && fault !== "no logits") results.set(id, this.logits(slot));
      neighbour = slot;
    }
    return results;
  }

  claim(id) {
    const slot = this.slots.find(({ owner }) => owner === undefined);
    const state = this.fault === "state left in a slot" ? slot.state : 0;
    const cache = this.fault === "stale cache" ? (this.stale?.get(id) ?? []) : [];
    return Object.assign(slot, { owner: id, state, history: [], cache });
  }

  logits({ state, cache }) {
    const attended = cache.reduce((total, token, i) => total + Math.cos(token * i), 0);
    const noise = { NaN: NaN, jitter: 1e-5 * Math.sin(this.steps) }[this.fault] ?? 0;
    return Float32Array.from({ length: vocabulary }, (_, i) => Math.sin(state + i) + Math.cos(attended - i) + noise);
  }

  release(id) {
    const slot = this.slots.find(({ owner }) => owner === id);
    slot.owner = undefined;
    // Only a sequence released while others run is remembered, as happens to one that is preempted.
    this.stale ??= new Map();
    if (this.slots.some(({ owner }) => owner !== undefined)) this.stale.set(id, slot.cache);
    else this.stale.clear();
  }

  get live() {
    return this.slots.filter(({ owner }) => owner !== undefined).length;
  }
}

const suite = engineContract({ vocabulary, tolerance: 1e-3 });

test.each([16, 17, 150, 512])(
  "a right engine passes within the stated limits, up to %i tokens",
  async (longestPrompt) => {
    const engine = new ToyEngine();
    for (let seed = 0; seed < 10; seed++) {
      for (const { check } of engineContract({ vocabulary, tolerance: 0, longestPrompt, seed })) {
        expect(await check(engine)).toEqual({ maxDifference: 0 });
        expect(engine.live).toBe(0);
      }
    }
    expect(engine.widest).toBeLessThanOrEqual(512);
    expect(engine.longest).toBe(longestPrompt);
  },
);

test.each([
  ["neighbour's history", "alone or packed among others", /differ by/],
  ["history lost on short slices", "whole or sliced anywhere", /differ by/],
  ["state lost between slices", "whole or sliced anywhere", /differ by/],
  ["state left in a slot", "in a reused slot", /differ by/],
  ["stale cache", "after preemption", /differ by/],
  ["jitter", "the same route repeats exactly", /the bound is 0/],
  ["NaN", "in a reused slot", /not all finite/],
  ["no logits", "after preemption", /gave no logits/],
])("%s fails: %s", async (fault, name, message) => {
  const engine = new ToyEngine(fault);
  await expect(suite.find((c) => c.name === name).check(engine)).rejects.toThrow(message);
  expect(engine.live).toBe(0);
});

test("a difference within the tolerance is reported", async () => {
  const { maxDifference } = await suite[0].check(new ToyEngine("jitter"));
  expect(maxDifference).toBeGreaterThan(1e-6);
  expect(maxDifference).toBeLessThan(3e-5);
});

test("options out of range are refused", () => {
  expect(() => engineContract({ vocabulary, tolerance: 0, longestPrompt: 513 })).toThrow(/from 16 to 512/);
  expect(() => engineContract({ vocabulary, tolerance: NaN })).toThrow(/tolerance is NaN/);
});
