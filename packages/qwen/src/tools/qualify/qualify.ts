// Does this device, build and model give right answers?
import { isDeepStrictEqual } from "node:util";
import { type Device, hasKernels, openDevice } from "@luce/ggml";
import { type CheckResult, modelChecks, runChecks, smallChecks, tilingChecks } from "@luce/ggml/checks";
import type { EngineOptions, LoadOptions, PullOptions, StageInfo } from "../../api.ts";
import { withDraftModel } from "../../drafters/registry.ts";
import { ModelError } from "../../errors.ts";
import { Tokenizer } from "../../frontend/text/tokenizer.ts";
import { openSource } from "../../hub/locate.ts";
import type { ModelDescription } from "../../models/description.ts";
import type { OpenedModel } from "../../models/types.ts";
import { openRunner } from "../../runtime/open.ts";
import type { Runner } from "../../runtime/runner.ts";
import { PAGE_SIZE } from "../../runtime/sizing.ts";
import { partOf, weightSpecs } from "../../runtime/weights.ts";
import { expertCachesOf } from "../../scheduler/expert-upkeep.ts";
import { describeRunner } from "../../scheduler/start.ts";
import { type Agreement, agreementOf } from "./agreement.ts";
import { type AnswerOptions, answerAll, type Choices, policyFor } from "./answer.ts";
import { boundsFor } from "./bounds.ts";
import { klOf } from "./logits.ts";
import { answerPlainly } from "./plain-loop.ts";
import { checkProductScale } from "./product-scale.ts";
import { makeReference, type Reference, readReference, writeReference } from "./reference.ts";
import { modelShapes } from "./shapes.ts";
import { checkTower } from "./tower.ts";
import { CONTEXT, type Request, STEP_SIZES, standardRequests } from "./workload.ts";

export interface QualifyOptions
  extends PullOptions,
    Pick<LoadOptions, "device" | "split" | "memory" | "mtp" | "mmproj" | "threads" | "deltaKernel" | "products"> {
  /** The path of a saved reference, or how to compute one. Default: in stock ggml operations, on the same device if Luce has kernels for its kind, or else on the CPU. */
  reference?: string | Pick<EngineOptions, "device" | "fusion" | "kvType" | "products">;
  /** A path to save the reference to. */
  saveReference?: string;
  onStage?: (stage: string, done: number, total: number) => void;
}

export interface Qualification {
  readonly model: string;
  readonly device: string;
  /** Absent if the model did not run. */
  readonly stages?: readonly StageInfo[];
  readonly reference: string;
  readonly operations: readonly CheckResult[];
  /** One for each size of step, and one with drafts. */
  readonly agreements: readonly Agreement[];
  /** Whether a second run gave the same tokens and log-probabilities, bit for bit. */
  readonly repeatable: boolean;
  /** Empty if the device qualifies. */
  readonly failures: readonly string[];
}

/** The back ends that Luce has kernels for. On any other, there are only stock operations to check. */
const OWN_BACKENDS = ["cpu", "cuda", "hip", "emulator"];

/** A way to run the requests. */
type Way = Pick<Agreement, "stepSize" | "drafts">;

/** A reference, with what only the process that computed it knows. */
interface Standard {
  readonly reference: Reference;
  /** At each position of each answer. */
  readonly logits?: readonly (readonly Float32Array[])[];
  /** Those that computed it. Absent if it was computed in a way for which no bound of the KL has been measured. */
  readonly backends?: readonly string[] | undefined;
}

const WAYS: readonly Way[] = [
  ...STEP_SIZES.map((stepSize) => ({ stepSize, drafts: false })),
  { stepSize: STEP_SIZES[0], drafts: true },
];

function describe({ info, kernels }: Device): string {
  const size =
    kernels &&
    `, ${kernels.multiprocessors} multiprocessors, ${info.backend === "hip" ? `gfx${kernels.capability}` : `capability ${kernels.capability / 10}`}`;
  return `${info.name} (${info.description}${size ?? ""})`;
}

/** The device whose operations are checked. */
function mainDevice({ device = "auto" }: QualifyOptions): string {
  const names = device.split(",").map((name) => name.trim());
  return names.findLast((name) => name.toLowerCase() !== "cpu") ?? "cpu";
}

/** A back end that runs only stock operations would be compared with itself, so its reference comes from the CPU. */
async function referenceDevice(options: QualifyOptions): Promise<string> {
  await using device = await openDevice({ device: mainDevice(options), kernels: false, threads: 1 });
  return OWN_BACKENDS.includes(device.info.backend) ? mainDevice(options) : "cpu";
}

async function checkOperations(description: ModelDescription, options: QualifyOptions) {
  const { threads, signal, onStage } = options;
  await using device = await openDevice({ device: mainDevice(options), threads });
  const whole = partOf(withDraftModel(description));
  const specs = weightSpecs(device, whole);
  const shapes = modelShapes(description.config, specs);
  const { tower } = description;
  const towerHeadSize = tower && tower.config.width / tower.config.heads;
  const checks = [...smallChecks(device), ...modelChecks({ ...shapes, towerHeadSize }), ...tilingChecks(device)];
  const operations: CheckResult[] = [];
  for await (const result of runChecks(device, checks, { threads })) {
    signal?.throwIfAborted();
    operations.push(result);
    onStage?.("Operations", operations.length, checks.length);
  }
  operations.push(await checkProductScale(device, whole.weights, specs));
  if (tower) {
    onStage?.("Vision tower", 0, 1);
    operations.push(await checkTower(device, tower, options));
  }
  const failures = operations
    .filter(({ passed }) => !passed)
    .map(({ operation, shape, route, error, bound, detail, notRun }) => {
      if (notRun) return `${operation} ${shape} could not be checked: ${detail}`;
      const size = Number.isFinite(error) ? `error ${error.toExponential(1)} over ${bound.toExponential(0)} at ` : "";
      return `${operation} ${shape} (route: ${route}): ${size}${detail}`;
    });
  const { headSize, heads, kvHeads, kvType } = shapes.attention;
  const sizes = { attention: { headSize, group: heads / kvHeads, kvType }, deltaHeadSize: shapes.delta?.headSize };
  if (OWN_BACKENDS.includes(device.info.backend) && !hasKernels(device, sizes)) {
    failures.push(`fusion is off: ${device.info.name} has no Luce kernels for ${JSON.stringify(sizes)}`);
  }
  return { device: describe(device), operations, failures };
}

/** With room for all requests at once, so that none waits or is preempted. */
function openRoomyRunner(
  { name, description }: OpenedModel,
  requests: readonly Request[],
  options: QualifyOptions & EngineOptions,
): Promise<Runner> {
  return openRunner(options.speculation ? withDraftModel(description) : description, {
    // A share that follows measured speeds would make no two runs alike.
    cpuShare: 0.5,
    ...options,
    contextLength: CONTEXT,
    kvTokens: requests.reduce((sum, { prompt, answerLength }) => sum + prompt.length + answerLength + PAGE_SIZE, 0),
    maxSequences: requests.length,
    planner: policyFor(STEP_SIZES[0]),
    onProgress: (doneBytes, totalBytes) => options.onProgress?.({ stage: "load", name, doneBytes, totalBytes }),
  });
}

function backendsOf({ stages }: Runner): string[] {
  return stages.map(({ device }) => device.info.backend);
}

async function computeReference(model: OpenedModel, options: QualifyOptions, how: EngineOptions): Promise<Standard> {
  const { device = await referenceDevice(options), fusion = false, kvType = "F16", products = options.products } = how;
  const requests = await standardRequests(new Tokenizer(model.vocabulary));
  await using runner = await openRoomyRunner(model, requests, {
    ...options,
    device,
    fusion,
    kvType,
    products,
    split: undefined,
    memory: undefined,
  });
  const source = `${runner.stages.map(({ device }) => describe(device)).join(" and ")}, ${fusion ? "Luce's" : "stock ggml"} operations, ${kvType} KV`;
  const answers = await answerPlainly(runner, requests, {
    signal: options.signal,
    onToken: (done, total) => options.onStage?.("Reference", done, total),
  });
  if (!answers) throw new ModelError(`the reference's logits were not finite on ${source}; choose another reference`);
  const answered = requests.map(({ prompt }, index) => ({
    prompt: [...prompt],
    answer: answers[index]!.map(({ tokens, logprobs }) => ({ tokens, logprobs })),
  }));
  return {
    reference: makeReference(source, model.description.config, answered),
    logits: answers.map((answer) => answer.map(({ logits }) => logits)),
    backends: kvType === "F16" && products !== "fp8" ? backendsOf(runner) : undefined,
  };
}

async function checkAnswers(model: OpenedModel, { reference, logits, backends }: Standard, options: QualifyOptions) {
  const requests = reference.requests.map(({ prompt, answer }) => ({ prompt, answerLength: answer.length }));
  const forced = reference.requests.map(({ answer }) => answer.map(({ tokens }) => tokens[0]!));
  await using runner = await openRoomyRunner(model, requests, {
    ...options,
    fusion: true,
    kvType: "F16",
    speculation: true,
  });
  const run = (stage: string, way: Way, onLogits?: AnswerOptions["onLogits"]): Promise<Choices[][]> => {
    const onToken = (done: number, total: number): void => options.onStage?.(stage, done, total);
    return answerAll(runner, requests, { ...way, forced, signal: options.signal, onToken, onLogits });
  };

  const bounds = boundsFor(model.description, backends && [...backends, ...backendsOf(runner)]);
  const agreements: Agreement[] = [];
  let repeatable = true;
  for (const way of WAYS.filter(({ drafts }) => !drafts || runner.sizes.journalRows > 0)) {
    const kls = requests.map((): number[] => []);
    const onLogits = (request: number, position: number, got: Float32Array): void => {
      kls[request]![position] = klOf(logits![request]![position]!, got);
    };
    const answers = await run(way.drafts ? "Drafts" : `Steps of ${way.stepSize}`, way, logits && onLogits);
    // The repeat reads no logits back, so it also shows that the programs which serve requests give the same bits.
    if (agreements.length === 0) repeatable = isDeepStrictEqual(await run("Repeat", way), answers);
    agreements.push(agreementOf(reference, answers, way, bounds, logits && kls));
    // Each run thus finds other experts on the device.
    await Promise.all(expertCachesOf(runner).map((cache) => cache.adapt()));
  }
  const failures = agreements
    .filter(({ passed }) => !passed)
    .map(
      ({ stepSize, drafts }) =>
        `with ${drafts ? "drafts" : `steps of ${stepSize}`}, the logits are further from the reference than the bounds`,
    );
  if (!repeatable) failures.push("the same steps gave different results the second time");
  return { stages: (await describeRunner(runner)).stages, agreements, repeatable, failures };
}

/** Checks each operation against the CPU, then the whole model against a reference, with fusion on and F16 KV. */
export async function qualifyModel(source: string, options: QualifyOptions = {}): Promise<Qualification> {
  const { model } = await openSource(source, { ...options, draft: false });
  const { reference: from = {}, saveReference } = options;
  const standard: Standard =
    typeof from === "string"
      ? { reference: await readReference(from, model.description.config) }
      : await computeReference(model, options, from);
  const { reference } = standard;
  if (saveReference !== undefined) await writeReference(saveReference, reference);

  const checked = await checkOperations(model.description, options);
  // A kernel that loses the device must not take the findings on operations with it.
  const answered = await checkAnswers(model, standard, options).catch((error: Error) => {
    options.signal?.throwIfAborted();
    return { agreements: [], repeatable: false, failures: [`the model did not run: ${error.message}`] };
  });
  const failures = [...checked.failures, ...answered.failures];
  return { model: model.name, reference: reference.source, ...checked, ...answered, failures };
}
