// An exact engine on the emulator. `probe exact` runs the same scenario on a card, at real sizes.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { workingBytes } from "../../src/runtime/needs.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { differenceOf, randomPrompt, respond } from "../support/cache-scenario.ts";
import { exactScenario, slicesOf } from "../support/exact-scenario.ts";
import { randomModel } from "../support/random-model.ts";

const options = { device: "emulator", threads: 1, kvTokens: 192, maxSequences: 2, planner: slicesOf(40) };

async function outcomesOf(model, card, more) {
  vi.stubEnv("LUCE_EMULATOR_CARD", card);
  onTestFinished(() => vi.unstubAllEnvs());
  const outcomes = await Array.fromAsync(exactScenario(model, { options, lengths: [2, 35], maxTokens: 4, ...more }));
  expect(outcomes.filter(({ differing }) => differing.length > 0)).toEqual([]);
  return outcomes;
}

/** The memory that holds the pools and all weights but for `lacking` bytes. */
async function memoryFor({ config, weights }, lacking) {
  const held = [...weights].filter(([name]) => name !== "token_embd.weight");
  const sizes = await Promise.all(held.map(async ([, { read }]) => (await read()).length));
  const [attention, delta] = ["attention", "delta"].map((kind) => config.layers.filter((own) => own === kind).length);
  const pools = attention * 256 * 2 * 128 * 2 + delta * 2 * 4 * (8 * 128 * 128 + 3 * 1280);
  return Math.ceil(sizes.reduce((a, b) => a + b) + pools + workingBytes(config, 103, 34, 4) - lacking);
}

async function start(model, more) {
  const engine = await startEngine(model, { ...options, exact: true, speculation: false, onNotice() {}, ...more });
  onTestFinished(() => engine.close());
  return engine;
}

describe("on a GPU", { timeout: 300_000 }, () => {
  test("a dense hybrid keeps its bits in a crowd, in slices and on two devices", async () => {
    const model = await randomModel("Q4_K", true, { packedGates: true });
    const outcomes = await outcomesOf(model, "hopper", { slices: [9], setUps: [{ device: "emulator,emulator" }] });
    expect(outcomes.map(({ stages }) => stages.length)).toEqual([1, 1, 1, 2]);
  });

  test("a mixture keeps its bits beside an expert cache", async () => {
    const model = await randomModel("Q4_K", true, { experts: true, layers: ["attention"] });
    const outcomes = await outcomesOf(model, "geforce", { setUps: [{ memory: await memoryFor(model, 4e5) }] });
    expect(outcomes.at(-1).stages[0].experts.held).toBeLessThan(8);
  });

  test("streamed weights keep the bits of resident ones", async () => {
    const model = await randomModel("Q4_K", true, { layers: new Array(5).fill("attention") });
    const setUps = [{ memory: await memoryFor(model, 5e4) }];
    const outcomes = await outcomesOf(model, "geforce", { lengths: [3], setUps });
    expect(outcomes.at(-1).stages[0].streamed.layers).toBeGreaterThan(0);
  });

  test("a tied LM head takes Luce's product, and gives the CPU's answer", async () => {
    const { config, weights } = await randomModel("Q8_0", true, { layers: ["attention"] });
    const tied = { config, weights: new Map([...weights].filter(([name]) => name !== "output.weight")) };
    await outcomesOf(tied, "geforce", { lengths: [2, 11] });
    const notices = [];
    const request = { prompt: randomPrompt(5, 1) };
    const answer = await respond(await start(tied, { onNotice: (notice) => notices.push(notice) }), request);
    expect(differenceOf(answer, await respond(await start(tied, { device: "cpu" }), request))).toBeLessThan(0.1);
    expect(notices).toEqual([]);
  });

  test.each([
    ["the CPU beside it", "Q4_K", { device: "cpu,emulator" }, "share the model with CPU, which is of another kind"],
    ["a share for the CPU", "Q4_K", { cpuShare: 0.5 }, "the CPU rounds differently"],
    ["a type that Luce doesn't pack", "IQ1_M", {}, "takes a product of ggml's: .*IQ1_M"],
    ["F32 KV", "Q4_K", { kvType: "F32" }, "F32"],
  ])("%s is refused at load", async (_, type, more, message) => {
    const model = await randomModel(type, false, { layers: ["attention", "attention"] });
    await expect(start(model, more)).rejects.toThrow(new RegExp(`can't give exact results, because .*${message}`));
  });
});
