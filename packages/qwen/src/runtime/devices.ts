// Opening the devices that a model needs: those asked for, or one GPU and then more until it fits.
import { availableParallelism } from "node:os";
import { type Device, DeviceError, listDevices } from "@luce/ggml";
import type { EngineOptions } from "../api.ts";
import { ModelError, optionError } from "../errors.ts";
import { warn } from "../models/open.ts";
import type { ServedModel } from "./draft-model.ts";
import { budgetOf, driverBytes, isCpu, reachesHost } from "./memory.ts";
import { needsOf, type PoolDemand, workingBytes } from "./needs.ts";
import { type Capacity, type LayerRange, place } from "./placement.ts";
import { type Reserve, reserveHolder } from "./reserve.ts";
import { type CheckedDevice, openChecked } from "./self-check.ts";
import { gibibytes, journalRowsFor, PAGE_SIZE, USEFUL_SEQUENCES } from "./sizing.ts";
import type { LoadControl } from "./upload.ts";
import { allocateWeights, type StageWeights } from "./weight-memory.ts";
import { bytesOf, expertsAreGrouped, partOf, weightSpecs } from "./weights.ts";

/** The plan for one stage. */
export interface Placement extends CheckedDevice, LayerRange {
  /** The most bytes to use on the device. */
  readonly budget: number;
  /** Allocated, and not yet written. */
  readonly weights: StageWeights;
}

type Candidate = Pick<Placement, keyof CheckedDevice | "budget">;
type Plan = Candidate & LayerRange & { readonly embeddingOnHost: boolean };

/** What may lie in the host's page-locked memory: the embedding table, and the weights that a GPU has no room for. */
interface HostUse {
  readonly embedding: boolean;
  readonly weights: boolean;
}

/** Where the driver refuses so much page-locked memory, as under WSL2, the next is tried. */
const HOST_USES: readonly HostUse[] = [
  { embedding: true, weights: true },
  { embedding: false, weights: true },
  { embedding: false, weights: false },
];

/** When a model doesn't fit its GPUs, pools compete with weights for memory. The pools then get this much by default. */
export const SPILLED = { maxSequences: 4, snapshots: 3, tokens: 32_768 };
const MIN_TOKENS = 4096;
/** CPU threads wait for each other at every product, so beside a GPU they leave these cores to its driver and to Node. */
const SPARED_CORES = 2;

/** The lists of devices to try, in order. An integrated GPU would hold a discrete one back, so it joins only by name. */
export function deviceLists(first: Device, wanted: readonly string[], present = listDevices()): string[][] {
  const { name, backend } = first.info;
  if (wanted.length > 1 || isCpu(first)) return [[...wanted]];
  const anyOfKind = ["auto", backend].includes(wanted[0]!.toLowerCase());
  const others = present.filter(
    (other) => anyOfKind && other.backend === backend && other.name !== name && !other.unifiedMemory,
  );
  const gpus = [name, ...others.map((other) => other.name)];
  return [...gpus.map((_, index) => gpus.slice(0, index + 1)), [...gpus, "cpu"]];
}

function poolDemands({ config }: ServedModel, options: EngineOptions): { least: PoolDemand; usual: PoolDemand } {
  const tokens = (usual: number): number =>
    PAGE_SIZE + (options.kvTokens ?? options.contextLength ?? Math.min(usual, config.contextLength));
  const sequences = options.maxSequences ?? SPILLED.maxSequences;
  const snapshots = options.prefixCache ? SPILLED.snapshots : 0;
  return {
    least: { tokens: tokens(MIN_TOKENS), slots: options.maxSequences ?? 1, journalRows: 0 },
    usual: {
      tokens: tokens(SPILLED.tokens),
      // In one pool, snapshots take the blocks that sequences leave. Each byte here is one more that a step must fetch.
      slots: options.kvTokens === undefined ? Math.max(sequences, 1 + snapshots) : sequences + snapshots,
      journalRows: options.speculation ? journalRowsFor(sequences) / 2 : 0,
    },
  };
}

function checkSplit(split: readonly number[] | undefined, devices: number, layers: number): void {
  if (devices > layers) throw optionError(`${devices} devices are too many for a model of ${layers} layers`);
  const whole = split?.every((count) => Number.isInteger(count) && count >= 1) && split.length === devices;
  if (!split || (whole && split.reduce((a, b) => a + b) === layers)) return;
  throw optionError(
    `split is ${split}; it must share out ${layers} layers, at least one to each of ${devices} devices`,
  );
}

/** Gives a function that opens the devices of a list, each place in it only once. They go to `opened`. */
function deviceOpener(
  wanted: readonly string[],
  options: EngineOptions,
  opened: AsyncDisposableStack,
): (names: readonly string[]) => Promise<Candidate[]> {
  const cores = Math.min(availableParallelism(), 16 + SPARED_CORES);
  const gpuOnly =
    wanted.length === 1 && (wanted[0] === "auto" ? listDevices()[0]!.backend : wanted[0]!.toLowerCase()) !== "cpu";
  const threads = options.threads ?? ((gpuOnly || wanted.length > 1) && cores > 4 ? cores - SPARED_CORES : undefined);
  const all: Candidate[] = [];
  return async (names) => {
    for (const name of names.slice(all.length)) {
      const besideGpu = (all.length > 0 || wanted.length > 1) && name.toLowerCase() === "cpu";
      const products = besideGpu ? undefined : options.products;
      const checked = await openChecked({
        device: name,
        threads,
        products,
        kernels: options.fusion,
        exact: options.exact,
      });
      const budget = await budgetOf(opened.use(checked.device), besideGpu ? undefined : options.memory);
      all.push({ ...checked, budget });
    }
    return all.slice(0, names.length);
  };
}

type Spilling = Omit<Capacity, "room">;
const RESIDENT: Spilling = { caches: false, streams: false };

interface Attempt {
  readonly rows: number;
  readonly hostUse: HostUse;
  readonly pools: PoolDemand;
  readonly may: Spilling;
  /** The bytes of a `Reserve`. */
  readonly reserved: number;
}

function workingFor(
  devices: readonly Candidate[],
  { config }: ServedModel,
  options: EngineOptions,
  rows: number,
): number {
  const multiprocessors = Math.max(...devices.map(({ device }) => device.kernels?.multiprocessors ?? 0));
  return workingBytes(config, rows, (options.maxSequences ?? USEFUL_SEQUENCES.gpu) + 32, multiprocessors);
}

/** Gives nothing if these devices can't hold the model. */
function planOn(
  devices: readonly Candidate[],
  model: ServedModel,
  options: EngineOptions,
  { rows, hostUse, pools, may, reserved }: Attempt,
): Plan[] | undefined {
  const working = workingFor(devices, model, options, rows);
  const embeddingOnHost = hostUse.embedding && devices.every(({ device }) => isCpu(device) || reachesHost(device));
  const gpu = devices.findLast(({ device }) => !isCpu(device)) ?? devices.at(-1)!;
  const needs = needsOf(gpu.device, model, options.kvType, pools, embeddingOnHost);
  const capacities = devices.map(({ device, budget }): Capacity => {
    const taken = working + (device === reserveHolder(devices).device ? reserved : 0);
    const spills = hostUse.weights && reachesHost(device);
    return {
      room: isCpu(device) ? Number.POSITIVE_INFINITY : budget - driverBytes(device) - taken,
      caches: spills && may.caches && expertsAreGrouped(weightSpecs(device, partOf(model))),
      streams: spills && may.streams! && !model.config.experts && device.gpuProducts,
    };
  });
  return place(needs, capacities, options.split)?.map((range, index) => ({
    ...devices[index]!,
    ...range,
    embeddingOnHost: embeddingOnHost && !isCpu(devices[index]!.device),
  }));
}

async function planStages(
  model: ServedModel,
  options: EngineOptions & { reserve?: Reserve | undefined },
  { wanted, open, rows }: { wanted: readonly string[]; open: ReturnType<typeof deviceOpener>; rows: number },
  hostUse: HostUse,
): Promise<{ plans: Plan[]; spilled: boolean }> {
  const { config } = model;
  const whole = partOf(model);
  const { least, usual } = poolDemands(model, options);
  const attempt = (devices: readonly Candidate[], pools: PoolDemand, may: Spilling, reserved: number) =>
    planOn(devices, model, options, { rows, hostUse, pools, may, reserved });

  const [first] = await open(wanted.slice(0, 1));
  const lists = deviceLists(first!.device, wanted).filter(({ length }) => length <= config.layers.length);
  // Whoever names the CPU as a device wants it to have layers.
  const streams = !wanted.some((name) => name.toLowerCase() === "cpu");
  for (const [index, names] of lists.entries()) {
    const all = await open(names);
    // The LM head is the largest product, so a CPU that nobody asked for takes the first layers.
    const addsCpu = wanted.length === 1 && names.length > 1 && names.at(-1) === "cpu";
    const devices = addsCpu ? [all.at(-1)!, ...all.slice(0, -1)] : all;
    const mixed = new Set(devices.map(({ device }) => isCpu(device))).size > 1;
    const working = workingFor(devices, model, options, rows);
    const reserved = (await options.reserve?.bytes(reserveHolder(devices).device, working)) ?? 0;
    const required = options.reserve?.required ? reserved : 0;
    const resident = mixed ? undefined : attempt(devices, least, RESIDENT, required);
    if (resident) return { plans: checkCpus(resident, model), spilled: false };
    const next = lists[index + 1];
    if (next && next.at(-1) !== "cpu") continue;
    // A dense model gives layers to the CPU sooner than it gives up the usual context.
    const spilled =
      attempt(devices, usual, { caches: true, streams }, reserved) ??
      attempt(devices, least, { caches: true, streams: streams && !next }, reserved);
    if (spilled) return { plans: checkCpus(spilled, model), spilled: true };
  }
  const { device, budget } = (await open(lists.at(-1)!)).find(({ device }) => !isCpu(device))!;
  throw tooLarge(
    bytesOf(Object.values(weightSpecs(device, whole))),
    device,
    budget,
    ", too little for even a part of them and the pools",
  );
}

/** A draft model that nobody asked for stays only if the model's own devices hold it too, and the usual pools. */
async function planModel(
  model: ServedModel,
  options: EngineOptions & { reserve?: Reserve | undefined },
  search: Parameters<typeof planStages>[2],
  hostUse: HostUse,
): Promise<{ model: ServedModel; plans: Plan[]; spilled: boolean }> {
  const { fallback = model } = model;
  const planned = await planStages(fallback, options, search, hostUse);
  if (fallback === model || planned.spilled) return { ...planned, model: fallback };
  const pools = poolDemands(model, options).usual;
  const { rows } = search;
  const { device } = reserveHolder(planned.plans);
  const reserved = options.reserve?.required
    ? await options.reserve.bytes(device, workingFor(planned.plans, model, options, rows))
    : 0;
  const plans = planOn(planned.plans, model, options, { rows, hostUse, pools, may: RESIDENT, reserved });
  return plans ? { model, plans: checkCpus(plans, model), spilled: false } : { ...planned, model: fallback };
}

function isLockRefusal(error: unknown): error is DeviceError {
  return error instanceof DeviceError && error.message.includes("page-locked");
}

/** All that is opened and allocated goes to `opened`, for the caller to close. `rows` is the most in a step. */
export async function choosePlacements(
  given: ServedModel,
  options: EngineOptions & LoadControl & { reserve?: Reserve | undefined },
  rows: number,
  opened: AsyncDisposableStack,
): Promise<{ model: ServedModel; placements: Placement[]; spilled: boolean }> {
  const wanted = (options.device ?? "auto").split(",").map((name) => name.trim());
  checkSplit(options.split, wanted.length, given.config.layers.length);
  const { cpuShare = 0, onNotice = warn } = options;
  if (!(cpuShare >= 0 && cpuShare <= 1)) throw optionError(`cpuShare is ${cpuShare}; it must be from 0 to 1`);
  const open = deviceOpener(wanted, options, opened);
  let refusal: DeviceError | undefined;
  for (const hostUse of HOST_USES) {
    const { model, plans, spilled } = await planModel(given, options, { wanted, open, rows }, hostUse);
    await using held = new AsyncDisposableStack();
    const placements: Placement[] = [];
    try {
      for (const plan of plans)
        placements.push({ ...plan, weights: await allocateWeights(plan, model, options, held) });
    } catch (error) {
      if (!isLockRefusal(error)) throw error;
      refusal = error;
      continue;
    }
    const instead = hostUse.weights
      ? "the embedding table stays on the device"
      : "the CPU computes the layers that don't fit";
    if (refusal) onNotice(`${refusal.message.replace("out of memory: ", "")}, so ${instead}`);
    if (model !== given) {
      const reason = "the GPU has no room to spare for it; name its file or repository to use it anyway";
      onNotice(`the ${given.draftModel!.part} is left out: ${reason}`);
    }
    // Closing a device frees all that is on it.
    held.move();
    return { model, placements, spilled };
  }
  throw refusal;
}

function tooLarge(bytes: number, { info }: Device, budget: number, more = ""): ModelError {
  return new ModelError(
    `the weights need ${gibibytes(bytes)}, but ${info.name} has ${gibibytes(budget)} to use${more}`,
  );
}

function checkCpus(plans: Plan[], model: ServedModel): Plan[] {
  for (const { device, budget, layers } of plans.filter(({ device }) => isCpu(device))) {
    const bytes = bytesOf(Object.values(weightSpecs(device, partOf(model, layers))));
    if (bytes > budget) throw tooLarge(bytes, device, budget);
  }
  return plans;
}
