import { qualifyModel } from "@luce/qwen/evidence";
import { afterEach, expect, test, vi } from "vitest";
import { qualifyCommand } from "../src/cli/commands/qualify.ts";

// The checks themselves, and a planted wrong kernel, are tested in @luce/ggml and @luce/qwen.
vi.mock("@luce/qwen/evidence", () => ({ qualifyModel: vi.fn() }));

const check = { operation: "project", route: "Luce wide", error: 2e-7, bound: 1e-5, passed: true };
const agreement = {
  stepSize: 512,
  requests: 20,
  exactRequests: 19,
  tokens: 768,
  exactTokens: 766,
  firstDivergences: [{ request: 18, position: 78, margin: 0.042 }],
  margin: 0.05,
  marginBound: 0.4,
  kl: 3e-5,
  worstKl: 7e-5,
  wholeVocabulary: true,
  deviation: 0.012,
  deviationBound: 0.05,
};
const good = {
  model: "tiny",
  device: "CUDA0",
  reference: "Transformers",
  operations: [check, { ...check, error: 4e-7 }],
  agreements: [
    { ...agreement, klBound: 2e-3 },
    { ...agreement, stepSize: 16, firstDivergences: [] },
  ],
  repeatable: true,
  failures: [],
};

afterEach(() => {
  vi.restoreAllMocks();
  process.exitCode = 0;
});

async function qualify(flags, result = good) {
  qualifyModel.mockReset().mockResolvedValue(result);
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  await qualifyCommand()
    .exitOverride()
    .configureOutput({ writeErr() {} })
    .parseAsync(flags.split(" "), { from: "user" });
  return log.mock.calls.join("\n");
}

test("a pass is reported by route and by size of step", async () => {
  const printed = await qualify("-m a --device cuda --reference saved.json");
  expect(qualifyModel).toHaveBeenCalledWith("a", expect.objectContaining({ device: "cuda", reference: "saved.json" }));
  expect(printed).toMatch(/project +Luce wide +2 of 2 +4.0e-7 +1e-5/);
  expect(printed).toMatch(/First divergence +request 18, token 78, margin 0.0420 +none/);
  expect(printed).toMatch(
    /KL, all tokens +3.00e-5 +3.00e-5\nKL, worst request +7.00e-5 \(bound 2e-3\) +7.00e-5 \(no bound\)/,
  );
  expect(printed).toMatch(/Repeats exactly: yes\n\nQualified.$/);
  expect(process.exitCode).toBeFalsy();
});

test("failures are listed, with exit status 1", async () => {
  const operations = [check, { ...check, error: Number.POSITIVE_INFINITY, passed: false }];
  const printed = await qualify("-m a", { ...good, operations, agreements: [], failures: ["project Q4_K 8×1×256"] });
  expect(printed).toMatch(/1 of 2 +Infinity/);
  expect(printed).toMatch(/FAILED project Q4_K 8×1×256\nNot qualified.$/);
  expect(process.exitCode).toBe(1);
});

test("a reference can be computed elsewhere and saved, and the result given as JSON", async () => {
  const printed = await qualify("-m a --reference-device cpu --save-reference out.json --json");
  expect(qualifyModel.mock.calls[0][1]).toMatchObject({ reference: { device: "cpu" }, saveReference: "out.json" });
  expect(JSON.parse(printed)).toEqual({ version: 1, ...good });
});

test.each([
  ["--no-fusion", /unknown option/],
  ["--context 512", /unknown option/],
  ["--reference b --reference-device cpu", /cannot be used with/],
])("%s is refused", async (flags, message) => {
  await expect(qualify(`-m a ${flags}`)).rejects.toThrow(message);
});
