// From a model to a runner: choosing devices, uploading weights, then sizing the pools and warming up.
import { maxPromptTokens, type Policy, policyFromEnvironment, resolvePolicy } from "@luce/planner";
import type { EngineOptions } from "../api.ts";
import { warn } from "../models/open.ts";
import { choosePlacements, SPILLED } from "./devices.ts";
import type { ServedModel } from "./draft-model.ts";
import { ensureExact, forExactRoutes } from "./exact.ts";
import { isOutOfMemory, SNAPSHOTS_PER_STEP, type StepLimits, withPromptsUpTo } from "./limits.ts";
import { onHost } from "./memory.ts";
import { type Reserve, reserveHolder } from "./reserve.ts";
import { keepRoundedIfRoomy } from "./rounded-weights.ts";
import { Runner } from "./runner.ts";
import {
  checkOptions,
  gibibytes,
  journalRowsFor,
  PAGE_SIZE,
  poolBytes,
  poolSizeOf,
  type Room,
  type Sizes,
  type SizingContext,
  sizePools,
  USEFUL_SEQUENCES,
} from "./sizing.ts";
import { Stage } from "./stage.ts";
import { type LoadControl, uploadWeights } from "./upload.ts";

export interface RunnerOptions extends EngineOptions, LoadControl {
  reserve?: Reserve | undefined;
}
type StepSizes = Pick<Sizes, "maxSequences" | "contextLength" | "journalRows">;

/** Pools that don't fit, as when another process has taken memory, are tried again at this share of their size. */
const RETRY_SHARE = 0.7;
const MAX_RETRIES = 8;

function maxPromptRows(policy: Policy, kvTokens = Number.POSITIVE_INFINITY): number {
  return Math.min(maxPromptTokens(policy), kvTokens);
}

/** An upper bound on `maxPromptRows` before the pool is sized, since that rounds it up to whole pages. */
function promptRowsBound(policy: Policy, { kvTokens }: RunnerOptions): number {
  return maxPromptRows(policy, kvTokens) + PAGE_SIZE - 1;
}

function stepLimits(sizes: StepSizes, promptRows: number, policy: Policy, { prefixCache }: RunnerOptions): StepLimits {
  return {
    sequences: sizes.maxSequences,
    drafts: Math.floor(sizes.journalRows / 2),
    promptRows,
    prompts: Math.min(sizes.maxSequences, policy.maxConcurrentPrefills) + (prefixCache ? SNAPSHOTS_PER_STEP : 0),
    pages: Math.ceil(Math.max(sizes.contextLength, promptRows) / PAGE_SIZE),
  };
}

/** What the largest step leaves for the pools. A step that doesn't fit is halved. */
async function measureRooms(
  stages: readonly Stage[],
  sizes: StepSizes,
  policy: Policy,
  options: RunnerOptions,
): Promise<{ rooms: Room[]; policy: Policy }> {
  const limits = stepLimits(sizes, promptRowsBound(policy, options), policy, options);
  try {
    const rooms: Room[] = [];
    for (const stage of stages) {
      const bytes = await stage.roomForPools(limits);
      const reserved =
        stage === reserveHolder(stages)
          ? await options.reserve?.bytes(stage.device, (await stage.device.memory()).arena)
          : 0;
      rooms.push({ bytes: bytes - (reserved ?? 0), costs: stage.costs });
    }
    return { rooms, policy };
  } catch (error) {
    const tokens = Math.floor(maxPromptRows(policy, options.kvTokens) / 2);
    if (!isOutOfMemory(error) || tokens < PAGE_SIZE) throw error;
    (options.onNotice ?? warn)(`${error.message}; steps take up to ${tokens} prompt tokens instead`);
    return measureRooms(stages, sizes, withPromptsUpTo(policy, tokens), options);
  }
}

async function openStages(stages: readonly Stage[], sizes: Sizes, policy: Policy, options: RunnerOptions) {
  const { kvTokens, hostSnapshots: hostSlots, journalRows } = sizes;
  const size = { ...poolSizeOf(sizes), pageSize: PAGE_SIZE, hostSlots, journalRows };
  const limits = stepLimits(sizes, maxPromptRows(policy, kvTokens), policy, options);
  await using held = new AsyncDisposableStack();
  for (const stage of stages) await stage.open(size, limits, held, options.signal);
  held.move();
}

/** Opens the stages. Pools whose size the user did not give shrink until they fit. */
async function fitPools(
  stages: readonly Stage[],
  { rooms, policy }: { rooms: readonly Room[]; policy: Policy },
  context: SizingContext,
  options: RunnerOptions,
  retries = 0,
): Promise<Sizes> {
  const sizes = sizePools(options, rooms, context);
  try {
    await openStages(stages, sizes, policy, options);
    return sizes;
  } catch (error) {
    if (!isOutOfMemory(error) || options.kvTokens || retries === MAX_RETRIES) throw error;
    if (retries === 0) (options.onNotice ?? warn)(`${error.message}; trying smaller pools`);
    const smaller = rooms.map(({ costs }) => ({ bytes: RETRY_SHARE * poolBytes(sizes, costs), costs }));
    const smallerHost = { ...context, hostBytes: RETRY_SHARE * context.hostBytes };
    return fitPools(stages, { rooms: smaller, policy }, smallerHost, options, retries + 1);
  }
}

async function notePageableSnapshots(stages: readonly Stage[], { onNotice = warn }: RunnerOptions): Promise<void> {
  for (const { device } of stages) {
    const bytes = await device.pageableBytes();
    if (bytes === 0) continue;
    onNotice(
      `${device.info.name}: the driver refuses ${gibibytes(bytes)} of page-locked memory, so snapshots spill to ordinary memory, which is slower`,
    );
  }
}

/** `prefixCache` and `speculation` make room for snapshots and for drafts, and are off unless they are given. */
export async function openRunner(wanted: ServedModel, given: RunnerOptions): Promise<Runner> {
  checkOptions(given);
  const budgets = Object.entries(given.planner ?? {}).filter(([, value]) => value !== undefined);
  const policy = resolvePolicy({ ...policyFromEnvironment(process.env), ...Object.fromEntries(budgets) });
  await using devices = new AsyncDisposableStack();
  const { model, placements, spilled } = await choosePlacements(
    forExactRoutes(wanted, given),
    given,
    promptRowsBound(policy, given),
    devices,
  );
  const options = { ...given, maxSequences: given.maxSequences ?? (spilled ? SPILLED.maxSequences : undefined) };
  const stages = placements.map((placement) => new Stage(placement, model, options));
  if (options.exact) ensureExact(stages, model, options);
  await uploadWeights(placements, model, options);

  const trainedContext = model.config.contextLength;
  const usefulSequences = stages.some(({ device }) => onHost(device)) ? USEFUL_SEQUENCES.host : USEFUL_SEQUENCES.gpu;
  const { maxSequences = usefulSequences, contextLength = trainedContext } = options;
  const draftsBlocks = (model.draftModel?.blockRows ?? 1) > 1;
  const journalRows = options.speculation ? journalRowsFor(maxSequences, draftsBlocks) : 0;
  const measured = await measureRooms(stages, { maxSequences, contextLength, journalRows }, policy, options);
  const spillsToHost = stages.some(({ device }) => !onHost(device) && !device.info.unifiedMemory);
  const hostBytes = spillsToHost ? process.availableMemory() : 0;
  const context = {
    hostBytes,
    trainedContext,
    usefulSequences,
    draftsBlocks,
    canShare: stages.every(({ canShare }) => canShare),
  };
  const rooms = await keepRoundedIfRoomy(stages, measured.rooms, context, options);
  const sizes = await fitPools(stages, { ...measured, rooms }, context, options);
  await notePageableSnapshots(stages, options);
  return new Runner(model, stages, sizes, measured.policy, devices.move());
}
