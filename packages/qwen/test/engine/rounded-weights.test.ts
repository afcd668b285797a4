import { expect, test } from "vitest";
import { openRunner } from "../../src/runtime/open.ts";
import { poolsCanSpare } from "../../src/runtime/rounded-weights.ts";
import { randomModel } from "../support/random-model.ts";

const GIB = 2 ** 30;
/** Those of the 27B. */
const costs = { token: 65_536, slot: 157e6, journalRow: 4e6 };
const context = { hostBytes: 64 * GIB, trainedContext: 262_144, usefulSequences: 128, canShare: true };

test.each([
  ["an 80 GB card", 61, {}, true],
  ["the same beside a draft, which leaves fewer than 128 sequences", 54, {}, true],
  ["room for the trained context, but for fewer than 64 sequences", 40, {}, false],
  ["a 48 GB card", 30, {}, false],
  ["too little for the trained context, though less is asked for", 36, { contextLength: 4096, maxSequences: 4 }, false],
  ["enough for the trained context beside what is asked for", 42, { contextLength: 4096, maxSequences: 4 }, true],
  ["a KV pool that would no longer fit", 61, { kvTokens: 800_000 }, false],
  [
    "snapshots that would shrink",
    61,
    { prefixCache: true, kvTokens: 300_000, maxSequences: 8, snapshotMemory: 30 * GIB },
    false,
  ],
])("a copy of 23 GiB with %s", (_, gibibytes, options, spared) => {
  const [rooms, smaller] = [gibibytes, gibibytes - 23].map((size) => [{ bytes: size * GIB, costs }]);
  expect(poolsCanSpare(options, rooms, smaller, context)).toBe(spared);
});

test("a GPU with memory to spare keeps the copy, unless its products are in F16", { timeout: 120_000 }, async () => {
  const model = await randomModel("Q4_K", false);
  const roundedBytesWith = async (products) => {
    await using runner = await openRunner(model, {
      device: "emulator",
      threads: 1,
      kvTokens: 64,
      maxSequences: 1,
      products,
    });
    return runner.stages[0].info.roundedBytes;
  };
  expect(await roundedBytesWith("luce")).toBeGreaterThan(0);
  expect(await roundedBytesWith("f16")).toBeUndefined();
});
