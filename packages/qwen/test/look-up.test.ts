import { expect, test } from "vitest";
import { LookUp } from "../src/drafters/look-up.ts";
import { Journal } from "../src/scheduler/journal.ts";
import { seededIntegers } from "./support/tiny-models.ts";

const range = (first, count) => Array.from({ length: count }, (_, index) => first + index);

test("a guess is what followed the same three tokens last, and there is none without them", () => {
  const prompt = [1, 2, 3, 4, 5, 9, 1, 2, 3, 6, 7, 8];
  const lookUp = new LookUp(prompt);
  expect(lookUp.guess([...prompt, 1, 2], 3).tokens).toEqual([]);
  expect(lookUp.guess([...prompt, 1, 2, 3], 3).tokens).toEqual([6, 7, 8]);
  expect(lookUp.guess([...prompt, 1, 2, 3, 4], 2).tokens).toEqual([5, 9]);
});

test("a short loop is continued past its own end", () => {
  expect(new LookUp([9]).guess([9, 1, 2, 1, 2, 1], 5).tokens).toEqual([2, 1, 2, 1, 2]);
});

test("a copy is trusted more as it goes on, and is found again after an edit", () => {
  const file = range(100, 60);
  const lookUp = new LookUp(file);
  const chanceAfter = (answer) => lookUp.guess([...file, ...answer], 1).chances[0];
  expect(chanceAfter(file.slice(0, 3))).toBeLessThan(0.5);
  expect(chanceAfter(file.slice(0, 30))).toBeGreaterThan(0.95);
  const edited = [...file.slice(0, 30), 7, ...file.slice(31, 34)];
  expect(lookUp.guess([...file, ...edited], 2).tokens).toEqual(file.slice(34, 36));
});

test("the journal gives the first run that fits, or the longest, and never a row twice", () => {
  const journal = new Journal(10, [
    { first: 2, count: 1 },
    { first: 7, count: 2 },
  ]);
  const taken = [3, 3, 3, 3, 3].map((most) => journal.take(most));
  expect(taken.map(({ first, count }) => range(first, count))).toEqual([[3, 4, 5], [0, 1], [6], [9], []]);
});

test("choices that share the index of their prompt don't see each other's answers", () => {
  const prompt = [1, 2, 3, 4, 5, 9, 8];
  expect(new LookUp(prompt).guess([...prompt, 1, 2, 3, 7, 7, 1, 2, 3], 2).tokens).toEqual([7, 7]);
  expect(new LookUp(prompt).guess([...prompt, 6, 1, 2, 3], 2).tokens).toEqual([4, 5]);
});

test("in a long prompt, a guess is what a search from its end finds", () => {
  const next = seededIntegers(5);
  const prompt = Array.from({ length: 30_000 }, () => next() % 41);
  for (let trial = 0; trial < 300; trial++) {
    const key = [next() % 41, next() % 41, next() % 41];
    const start = prompt.slice(0, -3).findLastIndex((_, at) => key.every((token, i) => prompt[at + i] === token));
    const { tokens } = new LookUp(prompt).guess([...prompt, 1000, ...key], 1);
    expect(tokens).toEqual(start < 0 ? [] : [prompt[start + 3]]);
  }
});
