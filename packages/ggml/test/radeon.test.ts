// The code that AMD's cards run, on the emulator's waves and matrix instructions.
import { afterEach, describe, expect, test, vi } from "vitest";
import { runChecks, smallChecks } from "../src/checks.ts";
import { openDevice, productRoute } from "../src/index.ts";

afterEach(() => vi.unstubAllEnvs());

function open(card, options = {}) {
  vi.stubEnv("LUCE_EMULATOR_CARD", card);
  return openDevice({ device: "emulator", threads: 1, ...options });
}

async function resultsOn(card, ...patterns) {
  await using device = await open(card);
  const filter = new RegExp(patterns.map(({ source }) => source).join("|"));
  const results = await Array.fromAsync(runChecks(device, smallChecks(device), { filter, threads: 1 }));
  for (const pattern of patterns)
    expect(results.map(({ operation, shape }) => `${operation} ${shape}`)).toContainEqual(
      expect.stringMatching(pattern),
    );
  return { results, declined: await device.declined() };
}

const failures = (results) => results.filter(({ passed }) => !passed);

/** One check for each kernel that has a matrix instruction. */
const WITH_MATRICES = [
  /^pagedAttention 6\/1×256 F16, .*1@700/,
  /^fullAttention .*150/,
  /^gatedDelta .*rows 5 3\(2 accepted\) 70/,
  /^project Q4_K 40×9×/,
  /^mixtureOfExperts .*rows 130 then 66/,
];

describe.each(["gfx1151", "gfx1201"])("on %s", { timeout: 600_000 }, (card) => {
  test("each kernel with a matrix instruction is right", async () => {
    const { results } = await resultsOn(
      card,
      ...WITH_MATRICES,
      /^pagedAttention .*×(64|128) Q8_0/,
      /^gatedDelta .*(keys|decays)/,
    );
    expect(failures(results)).toEqual([]);
  });

  test("and wrong, if the instruction has the other generation's layout", async () => {
    vi.stubEnv("LUCE_EMULATOR_FAULT", "layout");
    const { results } = await resultsOn(card, ...WITH_MATRICES);
    expect(results.filter(({ passed, notRun }) => passed || notRun)).toEqual([]);
  });
});

test("on gfx1151, wide products are right with the library's results in F16", async () => {
  const { results } = await resultsOn(
    "gfx1151",
    /^project .*×(257|258|260|300)×/,
    /^project BF16\+F16/,
    /feed-forward/,
  );
  expect(results.filter(({ route }) => route === "Luce wide").length).toBeGreaterThan(20);
  expect(failures(results)).toEqual([]);
});

describe("on gfx906", { timeout: 600_000 }, () => {
  test("every operation is right in waves of 64, with no BLAS library", async () => {
    const { results, declined } = await resultsOn("gfx906", /./);
    const routes = results.map(({ operation, route }) => `${operation}: ${route}`);
    for (const route of ["project: Luce wide", "project: Luce int8 blocks", "mixtureOfExperts: Luce int8 blocks"])
      expect(routes).toContain(route);
    expect(failures(results)).toEqual([]);
    expect(declined).toEqual(["mulMat"]);
  });

  test.each([
    [{}, "Q4_K", [512, 128], 8, "Luce narrow"],
    [{}, "Q4_K", [512, 128], 9, "Luce int8 blocks"],
    [{}, "Q4_K", [512, 48], 9, "Luce narrow"],
    [{}, "F16", [512, 128], 300, "Luce wide"],
    [{}, "IQ2_S", [512, 256, 8], 128, "Luce grouped"],
    [{}, "IQ2_S", [512, 256, 8], 129, "Luce int8 blocks"],
    [{ products: "f16" }, "Q4_K", [512, 128], 9, "Luce narrow"],
  ])("with %j, %s of %j by %i rows takes %s", async (options, type, shape, rows, name) => {
    await using device = await open("gfx906", options);
    expect(productRoute(device, { type, shape }, rows)).toEqual({ name });
  });
});
