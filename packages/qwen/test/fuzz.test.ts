import { rmSync } from "node:fs";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { loadModel, ModelError, RequestError } from "../src/index.ts";
import { tinyGgufParts, writeTinyGguf } from "./support/tiny-gguf.ts";

const typed = (type, ...values) => values.map((value) => [type, value]);
const odd = fc.constantFrom(
  undefined,
  ...typed("UINT32", 0, 1, 3, 7, 2 ** 31, 2 ** 32 - 1, [], [1, 2]),
  ...typed("INT32", -1),
  ...typed("FLOAT32", 0, -1, 0.5, 1e30, Number.NaN, Number.POSITIVE_INFINITY),
  ...typed("STRING", "", "../x", [], ["a"]),
  ...typed("BOOL", true, [true]),
);

async function serve(path) {
  await using model = await loadModel(path, { device: "cpu", threads: 1, kvTokens: 256, maxSequences: 1 });
  return await Array.fromAsync(model.complete({ prompt: "the rain", maxTokens: 2 }));
}

test.each(["hybrid", "moe"])("a %s GGUF with any value for a key serves, or is refused by name", async (kind) => {
  const keys = Object.keys((await tinyGgufParts(kind)).metadata);
  const property = fc.asyncProperty(fc.constantFrom(...keys), odd, async (key, value) => {
    const path = await writeTinyGguf(kind, ({ metadata }) => {
      if (value) metadata[key] = value;
      else delete metadata[key];
    });
    const outcome = await serve(path).catch((error) => error);
    rmSync(path);
    if (outcome instanceof ModelError || outcome instanceof RequestError) return;
    expect(outcome).toContainEqual(expect.objectContaining({ type: "finish" }));
  });
  await fc.assert(property, { seed: 1, numRuns: 60 * Number(process.env.LUCE_FUZZ_SCALE ?? 1), endOnFailure: true });
});
