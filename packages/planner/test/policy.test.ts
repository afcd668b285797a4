import { expect, test } from "vitest";
import { maxPromptTokens, policyFromEnvironment, resolvePolicy } from "../src/index.ts";

test("options override the defaults, and undefined ones don't", () => {
  expect(resolvePolicy({ mixedPrefillTokens: 100, idlePrefillTokens: undefined })).toEqual({
    maxConcurrentPrefills: 8,
    mixedPrefillTokens: 100,
    longMixedPrefillTokens: 4096,
    longPrefillThreshold: 768,
    idlePrefillTokens: 4096,
    prefillAllocationQuantum: 512,
    maxDecodeStallMs: Infinity,
  });
});

test.each([0, -1, 1.5, NaN, Infinity, "8"])("a count of %s is refused by name", (value) => {
  expect(() => resolvePolicy({ prefillAllocationQuantum: value })).toThrow(
    /prefillAllocationQuantum is .*whole number/,
  );
});

test("a misspelt option is refused", () => {
  expect(() => resolvePolicy({ mixedTokens: 5 })).toThrow(/mixedTokens is not a planner option/);
});

test("every option has a variable", () => {
  const options = policyFromEnvironment({
    LUCE_MAX_CONCURRENT_PREFILLS: "1",
    LUCE_MIXED_PREFILL_TOKENS: " 2\r",
    LUCE_LONG_MIXED_PREFILL_TOKENS: "3",
    LUCE_LONG_PREFILL_THRESHOLD: "4",
    LUCE_IDLE_PREFILL_TOKENS: "5",
    LUCE_PREFILL_ALLOCATION_QUANTUM: "6",
    LUCE_MAX_DECODE_STALL_MS: "7.5",
  });
  expect(Object.keys(resolvePolicy()).map((name) => options[name])).toEqual([1, 2, 3, 4, 5, 6, 7.5]);
});

test("an empty variable is unset, and a bad one is named", () => {
  expect(policyFromEnvironment({ LUCE_MIXED_PREFILL_TOKENS: "", HOME: "/" })).toEqual({});
  expect(() => policyFromEnvironment({ LUCE_MIXED_PREFILL_TOKENS: "2k" })).toThrow('LUCE_MIXED_PREFILL_TOKENS is "2k"');
  expect(() => policyFromEnvironment({ LUCE_MAX_DECODE_STALL_MS: "0" })).toThrow(/above 0/);
});

test.each(["mixedPrefillTokens", "longMixedPrefillTokens", "idlePrefillTokens"])(
  "%s can be the widest step",
  (name) => {
    expect(maxPromptTokens(resolvePolicy({ [name]: 9000 }))).toBe(9000);
  },
);
