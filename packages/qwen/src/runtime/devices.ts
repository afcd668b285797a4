// Opening the devices that a model needs: those asked for, or one GPU and then more until it fits.
import { availableParallelism } from "node:os";
import { type Device, listDevices } from "@luce/ggml";
import type { EngineOptions } from "../api.ts";
import { ModelError, optionError } from "../errors.ts";
import type { ServedModel } from "./draft-model.ts";
import { driverBytes, freeBytes, isCpu } from "./memory.ts";
import { needsOf, type PoolDemand, workingBytes } from "./needs.ts";
import { type Capacity, type LayerRange, place } from "./placement.ts";
import { type CheckedDevice, openChecked } from "./self-check.ts";
import { gibibytes, journalRowsFor, PAGE_SIZE } from "./sizing.ts";
import { bytesOf, expertsAreGrouped, partOf, weightSpecs } from "./weights.ts";

/** The plan for one stage. */
export interface Placement extends CheckedDevice, LayerRange {
  /** The most bytes to use on the device. */
  readonly budget: number;
}

type Candidate = Omit<Placement, keyof LayerRange>;

/** When a model doesn't fit its GPUs, pools compete with weights for memory. The pools then get this much by default. */
export const SPILLED = { maxSequences: 4, snapshots: 3, tokens: 32_768 };
const MIN_TOKENS = 4096;
/** CPU threads wait for each other at every product, so beside a GPU they leave these cores to its driver and to Node. */
const SPARED_CORES = 2;

/** The lists of devices to try, in order. */
function deviceLists(first: Device, wanted: readonly string[]): string[][] {
  const { name, backend } = first.info;
  if (wanted.length > 1 || isCpu(first)) return [[...wanted]];
  const anyOfKind = ["auto", backend].includes(wanted[0]!.toLowerCase());
  const others = listDevices().filter((other) => anyOfKind && other.backend === backend && other.name !== name);
  const gpus = [name, ...others.map((other) => other.name)];
  return [...gpus.map((_, index) => gpus.slice(0, index + 1)), [...gpus, "cpu"]];
}

function poolDemands({ config }: ServedModel, options: EngineOptions): { least: PoolDemand; usual: PoolDemand } {
  const tokens = (usual: number): number =>
    PAGE_SIZE + (options.kvTokens ?? options.contextLength ?? Math.min(usual, config.contextLength));
  const sequences = options.maxSequences ?? SPILLED.maxSequences;
  return {
    least: { tokens: tokens(MIN_TOKENS), slots: options.maxSequences ?? 1, journalRows: 0 },
    usual: {
      tokens: tokens(SPILLED.tokens),
      slots: sequences + (options.prefixCache ? SPILLED.snapshots : 0),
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

/** Each device that is opened goes to `opened`, for the caller to close. `rows` is the most in a step. */
export async function choosePlacements(
  model: ServedModel,
  options: EngineOptions,
  rows: number,
  opened: AsyncDisposableStack,
): Promise<{ placements: Placement[]; spilled: boolean }> {
  const { config } = model;
  const wanted = (options.device ?? "auto").split(",").map((name) => name.trim());
  checkSplit(options.split, wanted.length, config.layers.length);
  const cores = Math.min(availableParallelism(), 16 + SPARED_CORES);
  const gpuOnly =
    wanted.length === 1 && (wanted[0] === "auto" ? listDevices()[0]!.backend : wanted[0]!.toLowerCase()) !== "cpu";
  const threads = options.threads ?? ((gpuOnly || wanted.length > 1) && cores > 4 ? cores - SPARED_CORES : undefined);
  const open = async (name: string, alone: boolean): Promise<Candidate> => {
    const besideGpu = !alone && name.toLowerCase() === "cpu";
    const products = besideGpu ? undefined : options.products;
    const checked = await openChecked({ device: name, threads, products, kernels: options.fusion });
    const device = opened.use(checked.device);
    const limit = besideGpu ? undefined : options.memory;
    return { ...checked, budget: Math.min(limit ?? Number.POSITIVE_INFINITY, await freeBytes(device)) };
  };

  const all = [await open(wanted[0]!, wanted.length === 1)];
  const whole = partOf(model);
  const working = workingBytes(config, rows, (options.maxSequences ?? 64) + 32);
  const { least, usual } = poolDemands(model, options);
  const attempt = (devices: readonly Candidate[], pools: PoolDemand, mayCache: boolean): Placement[] | undefined => {
    const capacities = devices.map(
      ({ device, budget }): Capacity => ({
        room: isCpu(device) ? Number.POSITIVE_INFINITY : budget - driverBytes(device) - working,
        // On unified memory, a cache would only hold its experts twice.
        caches: mayCache && !device.info.unifiedMemory && expertsAreGrouped(weightSpecs(device, whole)),
      }),
    );
    const ranges = place(needsOf(devices.at(-1)!.device, model, options.kvType, pools), capacities, options.split);
    return ranges?.map((range, index) => ({ ...range, ...devices[index]! }));
  };

  const lists = deviceLists(all[0]!.device, wanted).filter(({ length }) => length <= config.layers.length);
  for (const [index, names] of lists.entries()) {
    while (all.length < names.length) all.push(await open(names[all.length]!, false));
    // The LM head is the largest product, so a CPU that nobody asked for takes the first layers.
    const addsCpu = wanted.length === 1 && names.length > 1 && names.at(-1) === "cpu";
    const devices = addsCpu ? [all.at(-1)!, ...all.slice(0, -1)] : all;
    const mixed = new Set(devices.map(({ device }) => isCpu(device))).size > 1;
    const resident = mixed ? undefined : attempt(devices, least, false);
    if (resident) return { placements: checkCpus(resident, model), spilled: false };
    if (lists[index + 1] && lists[index + 1]!.at(-1) !== "cpu") continue;
    const spilled = attempt(devices, usual, true) ?? attempt(devices, least, true);
    if (spilled) return { placements: checkCpus(spilled, model), spilled: true };
  }
  const { device, budget } = all.find(({ device }) => !isCpu(device))!;
  throw tooLarge(
    bytesOf(Object.values(weightSpecs(device, whole))),
    device,
    budget,
    ", too little for even a part of them and the pools",
  );
}

function tooLarge(bytes: number, { info }: Device, budget: number, more = ""): ModelError {
  return new ModelError(
    `the weights need ${gibibytes(bytes)}, but ${info.name} has ${gibibytes(budget)} to use${more}`,
  );
}

function checkCpus(placements: Placement[], model: ServedModel): Placement[] {
  for (const { device, budget, layers } of placements.filter(({ device }) => isCpu(device))) {
    const bytes = bytesOf(Object.values(weightSpecs(device, partOf(model, layers))));
    if (bytes > budget) throw tooLarge(bytes, device, budget);
  }
  return placements;
}
