// Checks and timings for work on kernels, on a machine that has a bundle (see bundle.sh) and no test runner.
//   probe checks DEVICE [PATTERN [fp8]]   each operation at small, ragged and edge shapes
//   probe contract DEVICE                 the engine's contract on a random hybrid
//   probe cache DEVICE                    hits of the prefix cache against cold runs, on the same
//   probe drafts DEVICE                   logits after injected drafts against plain steps, and the draft head's
//   probe stages DEVICE LIST...           tokens on each list of two devices against those on one
//   probe steps MODEL OPTIONS STEP...     whole steps: d32@1000 is 32 decodes at position 1000, p4096@0 a prompt, and
//                                         v3@1000 three drafts with their check. A trailing ! adds the time of each
//                                         operation. OPTIONS are the engine's, as JSON.
import { isDeepStrictEqual } from "node:util";
import { runChecks, smallChecks } from "../packages/ggml/src/checks.ts";
import { type DeviceOptions, openDevice } from "../packages/ggml/src/index.ts";
import { engineContract } from "../packages/planner/src/contract.ts";
import { openModel } from "../packages/qwen/src/models/open.ts";
import { Runner, type Task } from "../packages/qwen/src/runtime/runner.ts";
import { GREEDY, LAST_SAMPLED } from "../packages/qwen/src/runtime/work.ts";
import { startEngine } from "../packages/qwen/src/scheduler/start.ts";
import { openExecutor } from "../packages/qwen/src/tools/executor.ts";
import { profileStep } from "../packages/qwen/src/tools/profile.ts";
import { cacheScenario, randomPrompt, spillScenario } from "../packages/qwen/test/support/cache-scenario.ts";
import { draftScenario, headScenario, largestDifference } from "../packages/qwen/test/support/draft-scenario.ts";
import { answerTogether, meanDifference, mixedRequests, tokensOf } from "../packages/qwen/test/support/mixed-load.ts";
import { inF32, randomModel, VOCABULARY } from "../packages/qwen/test/support/random-model.ts";

async function checks(name: string, pattern: string, products?: string): Promise<void> {
  await using device = await openDevice({ device: name, products: products as DeviceOptions["products"] });
  let passed = 0;
  for await (const result of runChecks(device, smallChecks(device), { filter: new RegExp(pattern), threads: 2 })) {
    if (result.passed) passed++;
    else fail(`${result.operation} ${result.shape} by ${result.route}: ${result.error}, ${result.detail}`);
  }
  console.log(`${passed} checks passed`);
}

async function contract(device: string): Promise<void> {
  const pools = { contextLength: 192, kvTokens: 8 * 192, maxSequences: 8 };
  const setUps = [["F32", "F16", 2e-2] as const, ["Q4_K", "Q8_0", 0.15] as const];
  for (const [type, kvType, tolerance] of setUps) {
    for (const fusion of [true, false]) {
      const executor = await openExecutor(await randomModel(type), { ...pools, device, kvType, fusion });
      let largest = 0;
      for (const { name, check } of engineContract({ vocabulary: VOCABULARY, tolerance })) {
        try {
          largest = Math.max(largest, (await check(executor)).maxDifference);
        } catch (error) {
          fail(`${name}: ${error}`);
        }
      }
      console.log(`${type}, ${kvType} KV, fusion ${fusion}: logits differ by ${largest.toPrecision(2)} at most`);
      await executor.close();
    }
  }
}

async function cache(device: string): Promise<void> {
  const model = await randomModel();
  const scenarios = [
    { name: "related requests", run: cacheScenario, kvTokens: 512, snapshotMemory: 600_000 },
    { name: "snapshots on the host", run: spillScenario, kvTokens: 1024, snapshotMemory: 150_000 },
  ];
  for (const { name, run, ...sizes } of scenarios) {
    const pools = { ...sizes, device, maxSequences: 4, hostSnapshotMemory: 900_000 };
    const warm = await startEngine(model, pools);
    const cold = await startEngine(model, { ...pools, prefixCache: false });
    const { difference, hits } = await run(warm, cold, 100);
    const report = `${name}: ${hits} hits, log-probabilities differ by ${difference.toPrecision(2)} at most`;
    if (hits >= 3 && difference < 2e-2) console.log(report);
    else fail(report);
    await Promise.all([warm.close(), cold.close()]);
  }
}

async function drafts(device: string): Promise<void> {
  const options = { speculation: true, kvTokens: 1024, maxSequences: 2 };
  for (const experts of [false, true]) {
    const model = await randomModel(experts ? "Q8_0" : "F32", true, { experts, head: true });
    await using runner = await Runner.open(model, { ...options, device });
    await using cpu = await Runner.open(inF32(model), { ...options, device: "cpu" });
    const later = Math.max(await draftScenario(runner, 3), await draftScenario(runner, 7));
    const [got, wanted] = await Promise.all([runner, cpu].map((one) => headScenario(one, randomPrompt(90, 1), [])));
    const head = Math.max(
      ...got!.map((logits: Float32Array, pass: number) => largestDifference(logits, wanted![pass])),
    );
    const report = `experts ${experts}: drafts move logits by ${later.toPrecision(2)}; the head is ${head.toPrecision(2)} from the CPU's`;
    if (later < 2e-2 && head < 2e-2) console.log(report);
    else fail(report);
  }
}

async function stages(device: string, ...lists: string[]): Promise<void> {
  const layers = ["delta", "attention", "delta", "attention"];
  const model = await randomModel("F32", true, { head: true, layers });
  const answer = async (options: object) => {
    const engine = await startEngine(model, { kvTokens: 1024, maxSequences: 8, ...options });
    return answerTogether(engine, mixedRequests()).finally(() => engine.close());
  };
  const alone = await answer({ device, speculation: false });
  for (const list of lists) {
    for (const pipeline of [true, false]) {
      const answers = await answer({ device: list, split: [2, 2], pipeline });
      const equal = isDeepStrictEqual(tokensOf(answers), tokensOf(alone));
      const report = `${list}, pipeline ${pipeline}: tokens equal ${equal}, mean difference ${meanDifference(answers, alone).toPrecision(2)}`;
      if (equal) console.log(report);
      else fail(report);
    }
  }
}

/** The pools hold whatever they held: the time of a step does not depend on their values. */
async function stepMilliseconds(runner: Runner, tasks: readonly Task[], repeats: number): Promise<number> {
  await runner.step(tasks);
  const start = performance.now();
  await Promise.all(Array.from({ length: repeats }, () => runner.step(tasks)));
  const elapsed = performance.now() - start;
  for (const { id } of tasks) runner.ledger.release(id);
  return elapsed / repeats;
}

/** As when serving, the host waits for each check. Each replays all drafts of the last. */
async function draftCycle(runner: Runner, count: number, from: number): Promise<string> {
  const [warmUps, repeats] = [20, 50];
  const samples = new Array(count).fill(GREEDY);
  const withHead = runner.info.drafts.includes("head");
  await runner.step([{ id: 0, from: from - 1, tokens: [300], sample: GREEDY }]);
  let start = 0;
  for (let turn = 0; turn < warmUps + repeats; turn++) {
    if (turn === warmUps) start = performance.now();
    const replay = { first: (turn % 2) * count, count };
    const tokens = samples.map((_, at) => (withHead ? LAST_SAMPLED : 301 + at + turn));
    const drafts = { tokens, row: count - replay.first, samples };
    await Promise.all([
      withHead && runner.draft([{ id: 0, from, token: 300, row: drafts.row, samples, replay }]),
      runner.step([{ id: 0, from, tokens: [300], sample: GREEDY, drafts, replay }]),
    ]);
  }
  runner.ledger.release(0);
  return `${((performance.now() - start) / repeats).toFixed(2)} ms`;
}

async function steps(path: string, options: string, ...specs: string[]): Promise<void> {
  const { description } = await openModel(path);
  await using runner = await Runner.open(description, JSON.parse(options));
  const arenas = await Promise.all(runner.stages.map(async ({ device }) => (await device.memory()).arena));
  console.log(`loaded after ${(performance.now() / 1000).toFixed(1)} s: ${JSON.stringify({ ...runner.info, arenas })}`);
  for (const spec of specs) {
    const [count, position] = spec.match(/\d+/g)!.map(Number) as [number, number];
    if (spec.startsWith("v")) {
      console.log(`${spec}: ${await draftCycle(runner, count, position)}`);
      continue;
    }
    const decode = spec.startsWith("d");
    const tokens = (id: number): number[] => Array.from({ length: decode ? 1 : count }, (_, row) => 300 + row + id);
    const tasks = Array.from({ length: decode ? count : 1 }, (_, id) => ({
      id,
      from: position,
      tokens: tokens(id),
      sample: GREEDY,
    }));
    const milliseconds = await stepMilliseconds(runner, tasks, decode ? 20 : 2);
    console.log(`${spec}: ${milliseconds.toFixed(2)} ms, ${((1000 * count) / milliseconds).toFixed(0)} tokens/s`);
    if (!spec.endsWith("!")) continue;
    const step = { [decode ? "decodes" : "promptTokens"]: count, position };
    for (const total of (await profileStep(runner, description.config.vocabulary, step)).slice(0, 20)) {
      const each = ((1000 * total.milliseconds) / total.calls).toFixed(1);
      console.log(
        `  ${total.milliseconds.toFixed(2)} ms ${total.calls}×${each} µs ${total.operation} ${total.operands}`,
      );
    }
  }
}

function fail(message: string): void {
  console.log(`FAILED ${message}`);
  process.exitCode = 1;
}

const [command = "", first = "auto", second = "", ...rest] = process.argv.slice(2);
if (command === "checks") await checks(first, second, rest[0]);
else if (command === "contract") await contract(first);
else if (command === "cache") await cache(first);
else if (command === "drafts") await drafts(first);
else if (command === "stages") await stages(first, second, ...rest);
else if (command === "steps") await steps(first, second, ...rest);
else fail("give checks, contract, cache, drafts, stages or steps");
