import { join } from "node:path";
import { engineContract } from "@luce/planner/contract";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { DeviceError } from "../../../ggml/src/errors.ts";
import { libraryFolder } from "../../../ggml/src/native.ts";
import { qualifyModel } from "../../src/evidence.ts";
import { openModel } from "../../src/models/open.ts";
import { openChecked } from "../../src/runtime/self-check.ts";
import { startEngine } from "../../src/scheduler/start.ts";
import { openExecutor } from "../../src/tools/executor.ts";
import { differenceOf } from "../support/cache-scenario.ts";
import { answerTogether, mixedRequests, tokensOf } from "../support/mixed-load.ts";
import { TINY_VOCABULARY, writeTinyModel } from "../support/tiny-models.ts";

// Wrong kernels: they scale their input, where their unfused form doesn't.
const planted = vi.hoisted(() => new Set());
vi.mock("../../../ggml/src/ops/recurrent.ts", async (original) => {
  const right = await original();
  const causalConv = (batch, pool, x, ...rest) => {
    if (planted.has("no memory")) throw new DeviceError("out of memory", { kind: "full" });
    return right.causalConv(batch, pool, planted.has("conv") && batch.graph.device.kernels ? x.scale(1.1) : x, ...rest);
  };
  return { ...right, causalConv };
});
vi.mock("../../../ggml/src/ops/experts.ts", async (original) => {
  const right = await original();
  const mixtureOfExperts = (...given) => {
    const result = right.mixtureOfExperts(...given);
    return planted.has("experts") && result.node.op === "combineExperts" ? result.scale(1.1) : result;
  };
  return { ...right, mixtureOfExperts };
});
vi.mock("@luce/ggml/checks", async (original) => ({ ...(await original()), tilingChecks: () => [] }));

const picky = join(libraryFolder, "libpicky-backend.so");
const { description } = await openModel(writeTinyModel("hybrid"));
const sizes = { threads: 1, kvType: "F32", kvTokens: 8 * 192, maxSequences: 8 };

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  planted.clear();
});

async function start(device) {
  const engine = await startEngine(description, { ...sizes, device });
  onTestFinished(() => engine.close());
  return engine;
}

test.each([
  ["", undefined],
  ["GATED_DELTA_NET", ["deltaNet"]],
  ["GATED_DELTA_NET>100", ["deltaNet"]],
  ["SET_ROWS CPY SSM_CONV", ["cast", "copy", "setRows", "ssmConv"]],
])(
  'a back end that declines "%s" is found out at load, and is still right 80 decode steps later',
  async (declines, onCpu) => {
    vi.stubEnv("LUCE_PICKY_DECLINES", declines);
    const engine = await start(picky);
    expect([engine.info.device, engine.info.stages[0].onCpu]).toEqual(["Picky0", onCpu]);
    const requests = mixedRequests(80).slice(1, 3);
    const [got, wanted] = [await answerTogether(engine, requests), await answerTogether(await start("cpu"), requests)];
    expect(tokensOf(got)).toEqual(tokensOf(wanted));
    for (const [index, answer] of got.entries()) expect(differenceOf(answer, wanted[index])).toBeLessThan(1e-3);
  },
);

test.each(engineContract({ vocabulary: TINY_VOCABULARY, tolerance: 1e-3 }))(
  "without the gated delta: $name",
  async ({ check }) => {
    vi.stubEnv("LUCE_PICKY_DECLINES", "GATED_DELTA_NET");
    const executor = await openExecutor(description, { ...sizes, device: picky });
    onTestFinished(() => executor.close());
    expect((await check(executor)).maxDifference).toBeLessThanOrEqual(1e-3);
  },
);

test("a third party's back end qualifies against the CPU", async () => {
  const { device, reference, failures, agreements } = await qualifyModel(writeTinyModel("qwen3"), {
    device: picky,
    threads: 1,
  });
  expect([device, reference, failures]).toEqual([expect.stringMatching(/^Picky0/), expect.stringMatching(/^CPU/), []]);
  expect(agreements).toHaveLength(3);
});

test.each([
  ["./no/such.so", /did not load: .*No such file/],
  [join(libraryFolder, "libggml-base.so"), /it is no back end for this version of ggml/],
])("the back end %s is refused", (device, message) => expect(start(device)).rejects.toThrow(message));

test("a check that has no memory to run drops no kernel, and leaves no verdict", async () => {
  planted.add("no memory");
  const warned = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  const { device, fused, dropped } = await openChecked({ device: "emulator", threads: 1 }, () => true);
  onTestFinished(() => device.close());
  expect([fused, dropped]).toEqual([true, []]);
  expect(warned.mock.calls).toEqual([[expect.stringMatching(/could not all be checked on emulator: .*out of memory/)]]);
});

test("wrong kernels are dropped at first use, loudly", async () => {
  planted.add("conv").add("experts");
  const warned = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  const { device, fused, dropped } = await openChecked({ device: "emulator", threads: 1 }, () => true);
  onTestFinished(() => device.close());
  expect([fused, dropped, device.gpuProducts]).toEqual([false, ["causalConv", "mixtureOfExperts"], false]);
  expect(warned.mock.calls[0][0]).toMatch(/^Luce's causalConv is wrong on emulator/);
});
