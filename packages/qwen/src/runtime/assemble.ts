// From a model's description to stations that are ready to run: weights, pools and rehearsed programs.
import { maxPromptTokens, type Policy } from "@luce/planner";
import type { EngineOptions, StageInfo } from "../api.ts";
import type { ModelDescription } from "../models/description.ts";
import { isFull, withPromptsUpTo } from "../scheduler/faults.ts";
import { SNAPSHOTS_PER_STEP } from "../scheduler/prefixes.ts";
import { type Loaded, loadStages } from "./loaded.ts";
import { onHost } from "./needs.ts";
import type { StepLimits } from "./programs.ts";
import { openSites, SPILLED } from "./sites.ts";
import { journalRowsFor, PAGE_SIZE, type Room, type Setting, type Sizes, sizePools } from "./sizing.ts";
import type { Station } from "./station.ts";
import type { LoadControl } from "./weights.ts";

export interface Assembly {
  readonly stations: readonly Station[];
  readonly stages: readonly StageInfo[];
  readonly sizes: Sizes;
  /** The bytes of a token of KV and of a slot, over all stages. */
  readonly costs: { readonly token: number; readonly slot: number };
  /** The one that was asked for, with smaller steps if a device has no room for its largest. */
  readonly policy: Policy;
}

type Options = EngineOptions & LoadControl;
type Extent = Pick<Sizes, "maxSequences" | "contextLength" | "journalRows">;

/** Pools that don't fit, as when another process has taken memory, are tried again at this share of their size. */
const RETRY_SHARE = 0.7;
const MOST_RETRIES = 8;

function largestPrompt(policy: Policy, kvTokens = Number.POSITIVE_INFINITY): number {
  return Math.min(maxPromptTokens(policy), kvTokens);
}

/** Before the pool is sized: it may be rounded up to whole pages. */
function promptBound(policy: Policy, { kvTokens }: Options): number {
  return largestPrompt(policy, kvTokens) + PAGE_SIZE - 1;
}

function stepLimits(extent: Extent, promptRows: number, policy: Policy, { prefixCache }: Options): StepLimits {
  return {
    sequences: extent.maxSequences,
    drafts: Math.floor(extent.journalRows / 2),
    promptRows,
    prompts: Math.min(extent.maxSequences, policy.maxConcurrentPrefills) + (prefixCache ? SNAPSHOTS_PER_STEP : 0),
    pages: Math.ceil(Math.max(extent.contextLength, promptRows) / PAGE_SIZE),
  };
}

/** What the largest step leaves for the pools. A step that doesn't fit is halved. */
async function measureRooms(
  stages: readonly Loaded[],
  extent: Extent,
  policy: Policy,
  options: Options,
): Promise<{ rooms: Room[]; policy: Policy }> {
  const limits = stepLimits(extent, promptBound(policy, options), policy, options);
  try {
    const rooms: Room[] = [];
    for (const stage of stages) rooms.push({ bytes: await stage.roomForPools(limits), costs: stage.costs });
    return { rooms, policy };
  } catch (error) {
    const tokens = Math.floor(largestPrompt(policy, options.kvTokens) / 2);
    if (!isFull(error) || tokens < PAGE_SIZE) throw error;
    process.emitWarning(`${error.message}; steps take up to ${tokens} prompt tokens instead`);
    return measureRooms(stages, extent, withPromptsUpTo(policy, tokens), options);
  }
}

async function openStations(
  stages: readonly Loaded[],
  sizes: Sizes,
  policy: Policy,
  options: Options,
): Promise<Station[]> {
  const { kvTokens, maxSequences, snapshots, hostSnapshots: hostSlots, journalRows } = sizes;
  const size = {
    pages: kvTokens / PAGE_SIZE,
    pageSize: PAGE_SIZE,
    slots: maxSequences + snapshots,
    hostSlots,
    journalRows,
  };
  const limits = stepLimits(sizes, largestPrompt(policy, kvTokens), policy, options);
  await using held = new AsyncDisposableStack();
  const stations: Station[] = [];
  for (const stage of stages) stations.push(await stage.readyStation(size, limits, held, options.signal));
  held.move();
  return stations;
}

/** Pools whose size was left to Luce shrink until they fit. */
async function fitPools(
  stages: readonly Loaded[],
  { rooms, policy }: { rooms: readonly Room[]; policy: Policy },
  setting: Setting,
  options: Options,
  retries = 0,
): Promise<{ sizes: Sizes; stations: Station[] }> {
  const sizes = sizePools(options, rooms, setting);
  try {
    return { sizes, stations: await openStations(stages, sizes, policy, options) };
  } catch (error) {
    if (!isFull(error) || options.kvTokens || retries === MOST_RETRIES) throw error;
    if (retries === 0) process.emitWarning(`${error.message}; trying smaller pools`);
    const slots = sizes.maxSequences + sizes.snapshots;
    const smaller = rooms.map(({ costs }) => ({
      bytes: RETRY_SHARE * (sizes.kvTokens * costs.token + slots * costs.slot + sizes.journalRows * costs.journalRow),
      costs,
    }));
    const host = { ...setting, hostBytes: RETRY_SHARE * setting.hostBytes };
    return fitPools(stages, { rooms: smaller, policy }, host, options, retries + 1);
  }
}

/** The devices go to `opened`, and closing them frees the rest. */
export async function assemble(
  description: ModelDescription,
  given: Options,
  wanted: Policy,
  opened: AsyncDisposableStack,
): Promise<Assembly> {
  const trainedContext = description.config.contextLength;
  const { sites, spilled } = await openSites(description, given, promptBound(wanted, given), opened);
  const options = { ...given, maxSequences: given.maxSequences ?? (spilled ? SPILLED.maxSequences : undefined) };
  const stages = await loadStages(sites, description, options);

  const usefulSequences = sites.some(({ device }) => onHost(device)) ? 16 : 64;
  const { maxSequences = usefulSequences, contextLength = trainedContext } = options;
  const journalRows = options.speculation ? journalRowsFor(maxSequences) : 0;
  const measured = await measureRooms(stages, { maxSequences, contextLength, journalRows }, wanted, options);
  const spills = sites.some(({ device }) => !onHost(device) && !device.info.unifiedMemory);
  const setting = { hostBytes: spills ? process.availableMemory() : 0, trainedContext, usefulSequences };
  const { sizes, stations } = await fitPools(stages, measured, setting, options);

  const infos: StageInfo[] = [];
  for (const { info, site } of stages) {
    const onCpu = await site.device.declined();
    infos.push({ ...info, ...(onCpu.length > 0 && { onCpu }) });
  }
  const total = (of: "token" | "slot"): number => stages.reduce((sum, { costs }) => sum + costs[of], 0);
  const costs = { token: total("token"), slot: total("slot") };
  return { stations, stages: infos, sizes, costs, policy: measured.policy };
}
