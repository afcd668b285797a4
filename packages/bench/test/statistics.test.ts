import { expect, test } from "vitest";
import { Random } from "../src/random.ts";
import { pairedRatio, quantile, tCritical95 } from "../src/statistics.ts";

// Expected values are from NumPy 2.5 (quantile) and SciPy 1.18 (t.ppf, and ttest_rel on the logarithms).

test("quantiles interpolate as NumPy's do", () => {
  const found = [0, 0.5, 0.9, 0.99, 1].map((fraction) => quantile([12, 3, 100, 7, 9.5, 41, 2], fraction));
  expect(found).toEqual([2, 9.5, 64.6, 96.46, 100].map((value) => expect.closeTo(value, 9)));
  expect(quantile([10, 9, 200, 30], 0.5)).toBe(20);
});

test.each([
  [1, 12.706204736],
  [2, 4.30265273],
  [3, 3.182446305],
  [4, 2.776445105],
  [7, 2.364624252],
  [30, 2.042272456],
  [999, 1.962341461],
])("Student's t with %i degrees of freedom", (freedom, reach) => {
  expect(tCritical95(freedom)).toBeCloseTo(reach, 8);
});

test.each([
  { a: [100, 104], b: [190, 211], expected: [1.963366418, 1.29409582, 2.978765276], p: 0.031 },
  { a: [74, 73.2, 75.1], b: [70.1, 70.9, 69.8], expected: [0.948299772, 0.900878572, 0.998217168], p: 0.047 },
  {
    a: [169.2, 171.8, 166.4, 170.1],
    b: [341.5, 339.9, 352.1, 344],
    expected: [2.033158782, 1.94331477, 2.127156493],
    p: 0.00002,
  },
  {
    a: [21, 20.1, 22.3, 21.7, 20.9, 21.2],
    b: [21.4, 19.7, 22.9, 20.8, 21.3, 21.1],
    expected: [0.999531449, 0.971627313, 1.028236963],
    p: 0.968,
  },
])("the paired ratio and its interval are SciPy's (p = $p)", ({ a, b, expected, p }) => {
  const { ratio, interval, established } = pairedRatio(a.map((value, i) => [value, b[i]]));
  expect([ratio, ...interval]).toEqual(expected.map((value) => expect.closeTo(value, 8)));
  expect(established).toBe(p < 0.05);
});

test("one pair establishes nothing, and neither do equal runs", () => {
  expect(pairedRatio([[1, 4]])).toEqual({ ratio: 4, interval: null, established: false });
  expect(pairedRatio(Array(3).fill([5, 5]))).toEqual({ ratio: 1, interval: [1, 1], established: false });
});

test("A against A shows a change one time in twenty, however much the machine drifts between pairs", () => {
  const random = new Random("A against A");
  const trials = Array.from({ length: 2000 }, () =>
    pairedRatio([10, 30, 20, 50].map((level) => [...random.normal(2, 0, 0.05)].map((x) => level * Math.exp(x)))),
  );
  const share = trials.filter(({ established }) => established).length / trials.length;
  expect(Math.abs(share - 0.05)).toBeLessThan(0.015);
});
