// How the memory that the weights leave is split between state slots and KV pages.
import { ModelError } from "../errors.ts";
import type { EngineInfo, EngineOptions } from "./types.ts";

export const PAGE_SIZE = 64;
/** The LM head takes all wanted rows of a step as one narrow product. */
const MOST_SEQUENCES = 256;
/** By default, there are as many slots as there is room for sequences of this length. */
const TYPICAL_TOKENS = 2048;
/** By default, snapshots get this share of what the weights leave, and of the host's free memory. */
const SNAPSHOT_SHARE = 1 / 8;
/** The host's part is page-locked, so it is taken whole at load. */
const MOST_HOST_BYTES = 4 * 2 ** 30;
const MOST_SNAPSHOTS = 1024;
const KV_TYPES = ["F16", "Q8_0", "F32"];

export function gibibytes(bytes: number): string {
  return `${(bytes / 2 ** 30).toFixed(2)} GiB`;
}

export function checkOptions(options: EngineOptions): void {
  const most = { contextLength: 2 ** 24, kvTokens: 2 ** 30, maxSequences: MOST_SEQUENCES, memory: 2 ** 53 };
  for (const [name, limit] of Object.entries(most)) {
    const value = options[name as keyof typeof most];
    if (value === undefined || (Number.isInteger(value) && value >= 1 && value <= limit)) continue;
    throw new RangeError(`${name} is ${value}; it must be a whole number from 1 to ${limit}`);
  }
  for (const name of ["snapshotMemory", "hostSnapshotMemory"] as const) {
    if (!((options[name] ?? 0) >= 0)) throw new RangeError(`${name} is ${options[name]}; it must be a number of bytes`);
  }
  if (!KV_TYPES.includes(options.kvType ?? "F16")) {
    throw new RangeError(`kvType is ${options.kvType}; it must be one of ${KV_TYPES.join(", ")}`);
  }
  const { contextLength = 0, kvTokens = Number.POSITIVE_INFINITY } = options;
  if (contextLength > kvTokens) {
    throw new RangeError(`a context of ${contextLength} tokens does not fit a KV pool of ${kvTokens}`);
  }
}

export interface Room {
  readonly bytes: number;
  /** Free memory of the host, or zero if that is the device's. */
  readonly hostBytes: number;
  /** The bytes of one token of KV and of one slot. */
  readonly costs: { readonly token: number; readonly slot: number };
  readonly trainedContext: number;
  /** The most sequences that the device gains from running at once. */
  readonly usefulSequences: number;
}

/** Snapshots take a share by default, but not from what the options ask for sequences and pages. */
function countSnapshots(
  options: EngineOptions,
  room: Room,
  spareBytes: number,
): Pick<EngineInfo, "snapshots" | "hostSnapshots"> {
  const { slot } = room.costs;
  if (!options.prefixCache || slot === 0) return { snapshots: 0, hostSnapshots: 0 };
  const count = (bytes: number): number => Math.max(0, Math.min(Math.floor(bytes / slot), MOST_SNAPSHOTS));
  const usual = Math.min(SNAPSHOT_SHARE * room.bytes, 2 * room.usefulSequences * slot);
  const snapshots = count(Math.min(options.snapshotMemory ?? usual, spareBytes));
  const hostBytes = options.hostSnapshotMemory ?? Math.min(SNAPSHOT_SHARE * room.hostBytes, MOST_HOST_BYTES);
  return { snapshots, hostSnapshots: snapshots && count(hostBytes) };
}

export function sizePools(options: EngineOptions, room: Room): Omit<EngineInfo, "device"> {
  const { token, slot } = room.costs;
  const wholePages = (tokens: number): number => PAGE_SIZE * Math.ceil(tokens / PAGE_SIZE);
  const longest = options.contextLength ?? room.trainedContext;
  const leastTokens = wholePages(options.kvTokens ?? options.contextLength ?? 1);

  const counts = countSnapshots(options, room, room.bytes - (options.maxSequences ?? 1) * slot - leastTokens * token);
  const bytes = room.bytes - counts.snapshots * slot;

  const typical = bytes / (slot + token * Math.min(TYPICAL_TOKENS, longest));
  const besideLeast = slot ? (bytes - leastTokens * token) / slot : Number.POSITIVE_INFINITY;
  const fitting = Math.floor(Math.min(options.kvTokens ? besideLeast : typical, besideLeast, room.usefulSequences));
  const maxSequences = options.maxSequences ?? Math.max(1, fitting);

  const needed = maxSequences * slot + leastTokens * token;
  if (needed > bytes) {
    throw new ModelError(
      `${maxSequences} sequences and ${leastTokens} tokens of KV need ${gibibytes(needed)}, but the weights leave ` +
        `${gibibytes(Math.max(0, room.bytes))}; ask for fewer sequences or a shorter context, or allow more memory`,
    );
  }
  const affordable = token ? PAGE_SIZE * Math.floor((bytes - maxSequences * slot) / token / PAGE_SIZE) : 2 ** 30;
  const kvTokens = options.kvTokens ? leastTokens : Math.min(affordable, maxSequences * wholePages(longest));
  return { maxSequences, kvTokens, contextLength: Math.min(longest, kvTokens), ...counts };
}
