// Checks and timings for work on kernels, on a machine that has a bundle (see bundle.sh) and no test runner.
//   probe checks DEVICE [PATTERN [WAY]]   each operation at small, ragged and edge shapes. WAY is fp8, f16 or exact.
//   probe types DEVICE [GB/S [HEIGHT]]    each weight type's narrow product, as a share of the memory's speed. Without
//                                         the maker's figure, that of a copy on the device counts.
//   probe products DEVICE CASE...         a product's rate: Q4_K:5120x34816:64,4096 is by 64 and by 4,096 rows
//   probe contract DEVICE                 the engine's contract on a random hybrid
//   probe cache DEVICE                    hits of the prefix cache against cold runs, on the same
//   probe drafts DEVICE                   logits after injected drafts against plain steps, and the MTP head's
//   probe stages DEVICE LIST...           tokens on each list of two devices against those on one
//   probe streaming MODEL BYTES           logits with so little memory that weights are streamed, against resident ones
//   probe repeat MODEL OPTIONS N ROWS...  whether N prompts of each length give the same bits every time. A race shows
//                                         soonest when several processes share the card.
//   probe exact MODEL OPTIONS [OTHER...]  whether an exact engine keeps its bits in a crowd, in slices, and with each of
//                                         the other options
//   probe int8 DEVICE MODEL [BYTES]       the qualification, with Luce's products in F16 as its reference
//   probe tower DEVICE MMPROJ [60x34]     the vision tower against the CPU, then its time and its attention's for an
//                                         image of so many tokens across and down
//   probe steps MODEL OPTIONS STEP...     whole steps: d32@1000 is 32 decodes at position 1000, p4096@0 a prompt, and
//                                         v3@1000 three drafts with their check. A trailing ! adds the time of each
//                                         operation. OPTIONS are the engine's, as JSON, and "draft" is a DFlash draft's path.
import { isDeepStrictEqual } from "node:util";
import { randomMatrix } from "../packages/ggml/src/checks/matrix.ts";
import { Random } from "../packages/ggml/src/checks/random.ts";
import { runChecks, smallChecks } from "../packages/ggml/src/checks.ts";
import {
  Activation,
  type Device,
  type DeviceOptions,
  fullAttention,
  fullAttentionSpecs,
  Graph,
  openDevice,
  project,
  type StoredTensor,
} from "../packages/ggml/src/index.ts";
import { packableTypes } from "../packages/ggml/src/packing.ts";
import { Tensor } from "../packages/ggml/src/tensor.ts";
import { engineContract } from "../packages/planner/src/contract.ts";
import { DFlashDrafter } from "../packages/qwen/src/drafters/dflash.ts";
import type { Drafter } from "../packages/qwen/src/drafters/drafter.ts";
import { MtpDrafter } from "../packages/qwen/src/drafters/mtp.ts";
import { withDraftModel } from "../packages/qwen/src/drafters/registry.ts";
import { disk } from "../packages/qwen/src/formats/files.ts";
import { readGguf } from "../packages/qwen/src/formats/gguf-reader.ts";
import { openModel, withDFlash } from "../packages/qwen/src/models/open.ts";
import { towerInGguf } from "../packages/qwen/src/models/vision-files.ts";
import { ImageEncoder } from "../packages/qwen/src/runtime/image-encoder.ts";
import { openRunner } from "../packages/qwen/src/runtime/open.ts";
import type { Runner } from "../packages/qwen/src/runtime/runner.ts";
import { GREEDY, ON_DEVICE, type UnplacedSegment } from "../packages/qwen/src/runtime/segment.ts";
import { KvManager } from "../packages/qwen/src/scheduler/kv-manager.ts";
import { describeRunner, startEngine } from "../packages/qwen/src/scheduler/start.ts";
import { openExecutor } from "../packages/qwen/src/tools/executor.ts";
import { profileStep } from "../packages/qwen/src/tools/profile.ts";
import { qualifyModel } from "../packages/qwen/src/tools/qualify/qualify.ts";
import { checkTower } from "../packages/qwen/src/tools/qualify/tower.ts";
import { cacheScenario, randomPrompt, spillScenario } from "../packages/qwen/test/support/cache-scenario.ts";
import { draftScenario, largestDifference, mtpScenario } from "../packages/qwen/test/support/draft-scenario.ts";
import { exactScenario } from "../packages/qwen/test/support/exact-scenario.ts";
import { answerTogether, meanDifference, mixedRequests, tokensOf } from "../packages/qwen/test/support/mixed-load.ts";
import { inF32, randomModel, VOCABULARY } from "../packages/qwen/test/support/random-model.ts";

async function checks(name: string, pattern: string, way?: string): Promise<void> {
  const routes = way === "exact" ? { exact: true } : { products: way as DeviceOptions["products"] };
  await using device = await openDevice({ device: name, ...routes });
  let passed = 0;
  for await (const result of runChecks(device, smallChecks(device), { filter: new RegExp(pattern), threads: 2 })) {
    if (result.passed) passed++;
    else fail(`${result.operation} ${result.shape} by ${result.route}: ${result.error}, ${result.detail}`);
  }
  console.log(`${passed} checks passed`);
}

/** The second of two passes is timed. In each, all the work is queued at once. */
async function secondsEach(repeats: number, queue: () => Promise<unknown>, finish?: () => Promise<unknown>) {
  let start = 0;
  for (let pass = 0; pass < 2; pass++) {
    start = performance.now();
    await Promise.all([...Array.from({ length: repeats }, queue), finish?.()]);
  }
  return (performance.now() - start) / 1000 / repeats;
}

/** In bytes a second, read and written together. */
async function copySpeed(device: Device, width: number, height: number): Promise<number> {
  const spec = { type: "F32", shape: [width, height] };
  await using store = await device.allocate({ from: spec, to: spec });
  const { from, to } = store.tensors;
  const copy = () => device.copy([{ from, fromIndex: 0, to, toIndex: 0, count: height }]);
  return (2 * from.bytes) / (await secondsEach(20, copy, () => to.readStart(new Uint8Array(4))));
}

/** Two copies of a matrix take turns, to stay out of the cache. */
async function allocateCopies(device: Device, type: string, width: number, height: number, random: Random) {
  const spec = { type, shape: [width, height], productOnly: true };
  const store = await device.allocate({ 0: spec, 1: spec });
  const { bytes } = await randomMatrix({ type, height }, width, random);
  for (const copy of Object.values(store.tensors)) await copy.write(bytes);
  return store;
}

async function secondsOfProduct(device: Device, copies: StoredTensor[], rows: number, random: Random): Promise<number> {
  const [width, turns] = [copies[0]!.shape[0]!, rows > 256 ? 4 : 16];
  await using store = await device.allocate({ x: { type: "F32", shape: [width, rows] } });
  const [some, x] = [random.floats(width * 7), new Float32Array(width * rows)];
  for (let at = 0; at < x.length; at += some.length) x.set(some.subarray(0, x.length - at), at);
  await store.tensors.x.write(x);
  const graph = new Graph(device);
  const input = Activation.norm(graph.use(store.tensors.x), graph.constant(new Float32Array(width).fill(1)), 1e-6);
  for (let turn = 0; turn < turns; turn++) {
    const sources = project(input, [graph.use(copies[turn % 2]!)]);
    // A reader that launches nothing keeps the product in the graph, with no result to copy back.
    new Tensor(graph, "F32", [1], { op: "scratch", sources, effect: true });
  }
  await using program = graph.compile([], { replayed: true });
  return (await secondsEach(10, () => program.run())) / turns;
}

/** By default a matrix is as large as the 27B model's gate and up together. */
async function types(name: string, gigabytesPerSecond: number, height = 34_816): Promise<void> {
  await using device = await openDevice({ device: name });
  const [width, random] = [5120, new Random("types")];
  const speed = 1e9 * gigabytesPerSecond || (await copySpeed(device, width, height));
  console.log(`${width}×${height}, with the rounding of the input; shares of ${(speed / 1e9).toFixed(0)} GB/s`);
  // F32 is packed only in matrices that are too small to time.
  for (const type of packableTypes.filter((type) => type !== "F32")) {
    await using store = await allocateCopies(device, type, width, height, random);
    const shares: string[] = [];
    for (const rows of [1, 8, 32]) {
      const seconds = await secondsOfProduct(device, Object.values(store.tensors), rows, random);
      const share = ((100 * store.tensors[0]!.bytes) / seconds / speed).toFixed(0);
      shares.push(`${rows} rows ${(1e6 * seconds).toFixed(1).padStart(6)} µs ${share.padStart(3)}%`);
    }
    console.log(`${type.padEnd(8)} ${shares.join("   ")}`);
  }
}

/** Each case is as "Q4_K:5120x34816:64,256,4096", for a matrix's width and height and for counts of rows. */
async function products(name: string, ...cases: string[]): Promise<void> {
  await using device = await openDevice({ device: name });
  const random = new Random("products");
  for (const text of cases) {
    const [type, sizes, counts] = text.split(":") as [string, string, string];
    const [width, height] = sizes.split("x").map(Number) as [number, number];
    await using store = await allocateCopies(device, type, width, height, random);
    const results: string[] = [];
    for (const rows of counts.split(",").map(Number)) {
      const seconds = await secondsOfProduct(device, Object.values(store.tensors), rows, random);
      results.push(
        `${rows} rows ${(1e6 * seconds).toFixed(0)} µs ${((2e-12 * width * height * rows) / seconds).toFixed(0)}`,
      );
    }
    console.log(`${type} ${sizes}, in TOP/s with the input's rounding: ${results.join(", ")}`);
  }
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
    await using runner = await openRunner(withDraftModel(model), { ...options, device });
    await using cpu = await openRunner(withDraftModel(inF32(model)), { ...options, device: "cpu" });
    const later = Math.max(await draftScenario(runner, 3), await draftScenario(runner, 7));
    const [got, wanted] = await Promise.all([runner, cpu].map((one) => mtpScenario(one, randomPrompt(90, 1), [])));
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

/** The bus alone must give the same bits. The CPU rounds its inputs to 8 bits, so its share moves the logits a little. */
async function streaming(path: string, memory: number): Promise<void> {
  const { description } = await openModel(path);
  const logitsWith = async (options: object): Promise<Float32Array[]> => {
    await using runner = await openRunner(description, { kvTokens: 32_768, maxSequences: 4, ...options });
    const { streamed } = runner.stages.at(-1)!.info;
    if ("memory" in options && !streamed) fail(`nothing is streamed with ${memory} bytes`);
    const kv = new KvManager(runner);
    const results: Float32Array[] = [];
    let position = 0;
    // So many rows take the same route with a rounded copy of the weights and without one.
    for (const length of [600, 1, 1, 1]) {
      const step = kv.place([{ id: 0, position, tokens: randomPrompt(length, position), draws: [GREEDY] }]);
      results.push(new Float32Array((await runner.step(step, { logits: true })).logits!, 0, runner.config.vocabulary));
      position += length;
    }
    return results;
  };
  const resident = await logitsWith({});
  const spread = Math.sqrt(resident[0]!.reduce((sum, logit) => sum + logit ** 2, 0) / resident[0]!.length);
  for (const cpuShare of [0, 0.5]) {
    const steps = await logitsWith({ memory, cpuShare });
    const difference = Math.max(...steps.map((logits, step) => largestDifference(logits, resident[step])));
    const report = `cpuShare ${cpuShare}: logits of size ${spread.toPrecision(2)} differ by ${difference.toPrecision(2)} at most`;
    if (difference <= cpuShare * spread) console.log(report);
    else fail(report);
  }
}

async function repeat(path: string, json: string, times: number, lengths: number[]): Promise<void> {
  await using runner = await openRunner((await openModel(path)).description, JSON.parse(json));
  const kv = new KvManager(runner);
  for (const length of lengths) {
    const step = kv.place([{ id: 0, position: 0, tokens: randomPrompt(length, length), draws: [GREEDY] }]);
    const logits = async (): Promise<Float32Array> =>
      new Float32Array((await runner.step(step, { logits: true })).logits!, 0, runner.config.vocabulary);
    const first = await logits();
    let differing = 0;
    for (let time = 0; time < times; time++) differing += Number(largestDifference(await logits(), first) !== 0);
    (differing ? fail : console.log)(`${length} rows: ${differing} of ${times} repeats differ`);
  }
}

/** The pools hold whatever they held: the time of a step does not depend on their values. */
async function stepMilliseconds(runner: Runner, step: readonly UnplacedSegment[], repeats: number): Promise<number> {
  const segments = new KvManager(runner).place(step);
  await runner.step(segments);
  const start = performance.now();
  await Promise.all(Array.from({ length: repeats }, () => runner.step(segments)));
  return (performance.now() - start) / repeats;
}

/** As when serving, the host waits for each check. Each replays all drafts of the last. */
async function draftCycle(
  runner: Runner,
  drafter: Drafter | undefined,
  count: number,
  position: number,
): Promise<string> {
  const [warmUps, repeats] = [20, 50];
  const kv = new KvManager(runner);
  const draws = new Array(count).fill(GREEDY);
  const tokens = new Array(position + 1).fill(300);
  const sequence = {
    id: 0,
    prompt: { tokens },
    promptLength: position,
    tokens,
    forcedTokens: [],
    ropePositions: () => undefined,
  };
  await runner.step(kv.place([{ id: 0, position: position - 1, tokens: [300], draws: [GREEDY] }]));
  let start = 0;
  for (let turn = 0; turn < warmUps + repeats; turn++) {
    if (turn === warmUps) start = performance.now();
    const replay = { first: (turn % 2) * count, count };
    const draftRow = count - replay.first;
    const drafts = draws.map((_, at) => (drafter ? ON_DEVICE : 301 + at + turn));
    kv.ledger.reserve([{ id: 0, tokens: position + 1 + (drafter?.reach ?? count) }]);
    const step = kv.place([{ id: 0, position, tokens: [300, ...drafts], draws: [GREEDY, ...draws], draftRow, replay }]);
    const { pages, writeSlot: slot } = step[0]!;
    await Promise.all([
      drafter?.propose([{ sequence, draws, pages, slot, journalRow: draftRow, accepted: replay }]),
      runner.step(step),
    ]);
  }
  return `${((performance.now() - start) / repeats).toFixed(2)} ms`;
}

async function steps(path: string, json: string, ...specs: string[]): Promise<void> {
  const options = JSON.parse(json);
  const model = await openModel(path);
  const { description } = options.draft ? await withDFlash(model, options.draft, disk) : model;
  await using runner = await openRunner(options.speculation ? withDraftModel(description) : description, options);
  const { dflash, draftHead } = description;
  const drafter = dflash
    ? new DFlashDrafter(runner.stages, dflash, { one: 0, most: 0 })
    : draftHead && new MtpDrafter(runner.stages);
  const arenas = await Promise.all(runner.stages.map(async ({ device }) => (await device.memory()).arena));
  console.log(
    `loaded after ${(performance.now() / 1000).toFixed(1)} s: ${JSON.stringify({ ...(await describeRunner(runner)), arenas })}`,
  );
  for (const spec of specs) {
    const [count, position] = spec.match(/\d+/g)!.map(Number) as [number, number];
    if (spec.startsWith("v")) {
      console.log(`${spec}: ${await draftCycle(runner, drafter, count, position)}`);
      continue;
    }
    const decode = spec.startsWith("d");
    const tokens = (id: number): number[] => Array.from({ length: decode ? 1 : count }, (_, row) => 300 + row + id);
    const segments = Array.from({ length: decode ? count : 1 }, (_, id) => ({
      id,
      position,
      tokens: tokens(id),
      draws: [GREEDY],
    }));
    const milliseconds = await stepMilliseconds(runner, segments, decode ? 20 : 2);
    console.log(`${spec}: ${milliseconds.toFixed(2)} ms, ${((1000 * count) / milliseconds).toFixed(0)} tokens/s`);
    if (!spec.endsWith("!")) continue;
    const step = { [decode ? "decodes" : "promptTokens"]: count, position };
    for (const total of (await profileStep(runner, step)).slice(0, 20)) {
      const each = ((1000 * total.milliseconds) / total.calls).toFixed(1);
      console.log(
        `  ${total.milliseconds.toFixed(2)} ms ${total.calls}×${each} µs ${total.operation} ${total.operands}`,
      );
    }
  }
}

async function tower(name: string, path: string, size = "60x34"): Promise<void> {
  const described = towerInGguf(path, await readGguf(path, disk))!;
  await using device = await openDevice({ device: name });
  const { shape, route, error, bound, passed, detail } = await checkTower(device, described, {});
  (passed ? console.log : fail)(`${shape} by ${route}: error ${error.toExponential(1)}, bound ${bound}, ${detail}`);

  const [columns, rows] = size.split("x").map(Number) as [number, number];
  const patches = 4 * columns * rows;
  const encoder = new ImageEncoder(device, described);
  for (let run = 0; run < 4; run++) {
    const start = performance.now();
    await encoder.encode({ grid: { rows, columns }, values: new Uint8Array(2 * 768 * patches) });
    console.log(
      `${size}: ${(performance.now() - start).toFixed(1)} ms${run === 0 ? ", with reading the weights" : ""}`,
    );
  }

  const { width, heads } = described.config;
  const [headSize, queries] = [width / heads, Math.min(patches, 4096)];
  await using store = await device.allocate(fullAttentionSpecs(device, { headSize, heads, keys: patches }));
  for (const tensor of Object.values(store.tensors)) await tensor.write(new Uint8Array(tensor.bytes));
  const graph = new Graph(device);
  const q = graph.constant(new Float32Array(width * queries), [headSize, heads, queries]);
  await using program = graph.compile([fullAttention(q, store.tensors, 2 ** 26)]);
  await program.run();
  const ms = (await program.profile()).reduce((sum, { milliseconds }) => sum + milliseconds, 0);
  console.log(
    `attention of ${queries} queries: ${ms.toFixed(2)} ms, ${((4e-9 * queries * patches * width) / ms).toFixed(1)} TFLOP/s`,
  );
}

async function exact(path: string, json: string, others: string[]): Promise<void> {
  const { description } = await openModel(path);
  const setUps = others.map((other) => JSON.parse(other));
  const scenario = { options: JSON.parse(json), lengths: [1, 5, 41, 300, 4500], crowd: 70, slices: [29, 100], setUps };
  for await (const { name, differing } of exactScenario(description, scenario)) {
    if (differing.length > 0) fail(`${name}: other bits for ${differing.join(", ")}`);
    else console.log(`${name}: the same bits`);
  }
}

async function int8(device: string, path: string, memory: number): Promise<void> {
  const reference = { device, fusion: true, products: "f16" } as const;
  const { agreements, failures } = await qualifyModel(path, { device, reference, memory: memory || undefined });
  for (const { stepSize, drafts, exactTokens, tokens, deviation, deviationBound } of agreements)
    console.log(
      `steps of ${stepSize}${drafts ? " with drafts" : ""}: ${exactTokens} of ${tokens} tokens equal, deviation ${deviation.toPrecision(2)} (${deviationBound})`,
    );
  failures.forEach(fail);
}

function fail(message: string): void {
  console.log(`FAILED ${message}`);
  process.exitCode = 1;
}

const [command = "", first = "auto", second = "", ...rest] = process.argv.slice(2);
if (command === "checks") await checks(first, second, rest[0]);
else if (command === "types") await types(first, Number(second), rest[0] ? Number(rest[0]) : undefined);
else if (command === "products") await products(first, second, ...rest);
else if (command === "contract") await contract(first);
else if (command === "cache") await cache(first);
else if (command === "drafts") await drafts(first);
else if (command === "stages") await stages(first, second, ...rest);
else if (command === "streaming") await streaming(first, Number(second));
else if (command === "repeat") await repeat(first, second, Number(rest[0]), rest.slice(1).map(Number));
else if (command === "exact") await exact(first, second, rest);
else if (command === "int8") await int8(first, second, Number(rest[0]));
else if (command === "tower") await tower(first, second, rest[0]);
else if (command === "steps") await steps(first, second, ...rest);
else
  fail("give checks, types, products, contract, cache, drafts, stages, streaming, repeat, exact, int8, tower or steps");
