// What the memory that the weights leave becomes: one pool for pages and states, or a fixed share for each.

import type { PoolSize } from "@luce/kv/attention";
import type { EngineInfo, EngineOptions } from "../api.ts";
import { ModelError, optionError } from "../errors.ts";

export const PAGE_SIZE = 64;
/** The LM head takes all wanted rows of a step as one narrow product. */
const MAX_SEQUENCES = 256;
/** The most sequences that a device gains much from running at once. */
export const USEFUL_SEQUENCES = { host: 16, gpu: 128 };
/** By default, there are as many slots as there is room for sequences of this length. */
const TYPICAL_TOKENS = 2048;
/** By default, snapshots get this share of what the weights leave, and of the host's free memory. */
const SNAPSHOT_SHARE = 1 / 8;
/** The host's part is page-locked, so it is taken whole at load. */
const MAX_HOST_BYTES = 4 * 2 ** 30;
const MAX_SNAPSHOTS = 1024;
/** For one request in one step. */
export const MAX_DRAFTS = 7;
/** The journals have two rows for each draft: the step that replays some has drafts of its own. */
const MAX_JOURNAL_ROWS = 64;
/** Whole blocks pay for more sequences at once. */
const MAX_BLOCK_JOURNAL_ROWS = 128;
/** The journals get so many rows where this share of the memory holds those. The first sequence's drafts gain the most. */
const JOURNAL_SHARES = [
  { rows: 2 * MAX_DRAFTS, share: 1 / 16 },
  { rows: MAX_JOURNAL_ROWS, share: 1 / 32 },
  { rows: MAX_BLOCK_JOURNAL_ROWS, share: 1 / 64 },
];
const KV_TYPES = ["F16", "Q8_0", "F32"];

export function gibibytes(bytes: number): string {
  return `${(bytes / 2 ** 30).toFixed(2)} GiB`;
}

export function checkOptions(options: EngineOptions): void {
  const most = { contextLength: 2 ** 24, kvTokens: 2 ** 30, maxSequences: MAX_SEQUENCES, memory: 2 ** 53 };
  for (const [name, limit] of Object.entries(most)) {
    const value = options[name as keyof typeof most];
    if (value === undefined || (Number.isInteger(value) && value >= 1 && value <= limit)) continue;
    throw optionError(`${name} is ${value}; it must be a whole number from 1 to ${limit}`);
  }
  for (const name of ["snapshotMemory", "hostSnapshotMemory", "hostCacheMemory", "cacheDirSize"] as const) {
    if (!((options[name] ?? 0) >= 0)) throw optionError(`${name} is ${options[name]}; it must be a number of bytes`);
  }
  if (!KV_TYPES.includes(options.kvType ?? "F16")) {
    throw optionError(`kvType is ${options.kvType}; it must be one of ${KV_TYPES.join(", ")}`);
  }
  const { contextLength = 0, kvTokens = Number.POSITIVE_INFINITY } = options;
  if (contextLength > kvTokens) {
    throw optionError(`a context of ${contextLength} tokens does not fit a KV pool of ${kvTokens}`);
  }
}

/** What the weights of a stage leave. */
export interface Room {
  readonly bytes: number;
  /** The bytes of one token of KV, of one slot, and of one row of the journals. */
  readonly costs: { readonly token: number; readonly slot: number; readonly journalRow: number };
}

export interface SizingContext {
  /** Free memory of the host, or zero if that is the device's. */
  readonly hostBytes: number;
  readonly trainedContext: number;
  /** The most sequences that the devices gain from running at once. */
  readonly usefulSequences: number;
  /** Whether all stages can keep pages and states in one tensor, which may be larger than some back ends allow. */
  readonly canShare: boolean;
  /** Whether a draft model guesses a block of tokens in one pass. */
  readonly draftsBlocks?: boolean;
}

/** Every stage has pools of the same sizes. */
export type Sizes = Omit<EngineInfo, "device" | "stages" | "drafts"> & {
  readonly journalRows: number;
  /** Present if pages and states share one pool, of `blocks` that each hold a state or `pagesPerSlot` pages. */
  readonly shared?: { readonly blocks: number; readonly pagesPerSlot: number };
};

/** The device's part of the pools, in the form that `Pools` and `KvLedger` take. */
export function poolSizeOf({
  shared,
  kvTokens,
  maxSequences,
  snapshots,
}: Sizes): Pick<PoolSize, "pages" | "slots" | "pagesPerSlot"> {
  if (!shared) return { pages: kvTokens / PAGE_SIZE, slots: maxSequences + snapshots };
  return { pages: shared.blocks * shared.pagesPerSlot, slots: shared.blocks, pagesPerSlot: shared.pagesPerSlot };
}

export function poolBytes(sizes: Sizes, costs: Room["costs"]): number {
  const { pages, slots } = poolSizeOf(sizes);
  return (
    pages * PAGE_SIZE * costs.token + (sizes.shared ? 0 : slots * costs.slot) + sizes.journalRows * costs.journalRow
  );
}

export function journalRowsFor(sequences: number, draftsBlocks = false): number {
  return Math.min(2 * MAX_DRAFTS * sequences, draftsBlocks ? MAX_BLOCK_JOURNAL_ROWS : MAX_JOURNAL_ROWS);
}

/** How many things of this cost fit the bytes, on the stage where that is fewest. */
function fitting(rooms: readonly Room[], bytes: (room: Room) => number, cost: (room: Room) => number): number {
  return Math.max(0, Math.floor(Math.min(...rooms.filter(cost).map((room) => bytes(room) / cost(room)))));
}

function less(rooms: readonly Room[], count: number, of: keyof Room["costs"]): Room[] {
  return rooms.map(({ bytes, costs }) => ({ bytes: bytes - count * costs[of], costs }));
}

function hostSnapshotsFor(options: EngineOptions, rooms: readonly Room[], { hostBytes }: SizingContext): number {
  const bytes = options.hostSnapshotMemory ?? Math.min(SNAPSHOT_SHARE * hostBytes, MAX_HOST_BYTES);
  return Math.min(Math.floor(bytes / rooms.reduce((sum, { costs }) => sum + costs.slot, 0)), MAX_SNAPSHOTS);
}

/** Journals and snapshots take a share by default, but not from what the options ask for sequences and pages. */
function countExtras(options: EngineOptions, rooms: readonly Room[], context: SizingContext, minTokens: number) {
  const spare = ({ bytes, costs }: Room): number =>
    bytes - (options.maxSequences ?? 1) * costs.slot - minTokens * costs.token;
  const rowsIn = (share: number): number =>
    fitting(
      rooms,
      (room) => Math.min(share * room.bytes, spare(room)),
      ({ costs }) => costs.journalRow,
    );
  const affordable = Math.max(...JOURNAL_SHARES.map(({ rows, share }) => Math.min(rows, rowsIn(share))));
  const sequences = options.maxSequences ?? context.usefulSequences;
  const wanted = options.speculation ? journalRowsFor(sequences, context.draftsBlocks) : 0;
  const journalRows = 2 * Math.floor(Math.min(wanted, affordable) / 2);

  if (!options.prefixCache || rooms.every(({ costs }) => costs.slot === 0))
    return { journalRows, snapshots: 0, hostSnapshots: 0 };
  const usual = ({ bytes, costs }: Room): number =>
    Math.min(SNAPSHOT_SHARE * bytes, 2 * context.usefulSequences * costs.slot);
  const allowed = (room: Room): number => Math.min(options.snapshotMemory ?? usual(room), spare(room));
  const snapshots = Math.min(
    fitting(less(rooms, journalRows, "journalRow"), allowed, ({ costs }) => costs.slot),
    MAX_SNAPSHOTS,
  );
  return { journalRows, snapshots, hostSnapshots: snapshots && hostSnapshotsFor(options, rooms, context) };
}

function sizeSeparatePools(options: EngineOptions, whole: readonly Room[], context: SizingContext): Sizes {
  const wholePages = (tokens: number): number => PAGE_SIZE * Math.ceil(tokens / PAGE_SIZE);
  const longest = options.contextLength ?? context.trainedContext;
  const minTokens = wholePages(options.kvTokens ?? options.contextLength ?? 1);
  const extras = countExtras(options, whole, context, minTokens);
  const rooms = less(less(whole, extras.journalRows, "journalRow"), extras.snapshots, "slot");

  const all = ({ bytes }: Room): number => bytes;
  const typical = fitting(rooms, all, ({ costs }) => costs.slot + costs.token * Math.min(TYPICAL_TOKENS, longest));
  const besideMinTokens = fitting(less(rooms, minTokens, "token"), all, ({ costs }) => costs.slot);
  const most = Math.min(options.kvTokens ? besideMinTokens : typical, besideMinTokens, context.usefulSequences);
  const maxSequences = options.maxSequences ?? Math.max(1, most);

  for (const { bytes, costs } of whole) {
    const needed = maxSequences * costs.slot + minTokens * costs.token;
    if (needed <= bytes) continue;
    throw new ModelError(
      `${maxSequences} sequences and ${minTokens} tokens of KV need ${gibibytes(needed)}, but the weights leave ` +
        `${gibibytes(Math.max(0, bytes))}; ask for fewer sequences or a shorter context, or allow more memory`,
    );
  }
  const pages = fitting(less(rooms, maxSequences, "slot"), all, ({ costs }) => PAGE_SIZE * costs.token);
  const kvTokens = options.kvTokens ? minTokens : Math.min(PAGE_SIZE * pages, maxSequences * wholePages(longest));
  return { maxSequences, kvTokens, contextLength: Math.min(longest, kvTokens), ...extras };
}

/** The same memory as one pool. Gives nothing if rounding to whole blocks would break a size that the user gave. */
function sizeSharedPool(
  options: EngineOptions,
  whole: readonly Room[],
  context: SizingContext,
  separate: Sizes,
): Sizes | undefined {
  const rooms = less(whole, separate.journalRows, "journalRow");
  const pagesPerSlot = Math.max(...rooms.map(({ costs }) => Math.ceil(costs.slot / (PAGE_SIZE * costs.token))));
  const blockTokens = pagesPerSlot * PAGE_SIZE;
  const blocksFor = (tokens: number): number => Math.ceil(tokens / blockTokens);
  const fit = fitting(
    rooms,
    ({ bytes }) => bytes,
    ({ costs }) => blockTokens * costs.token,
  );
  const guaranteed = (options.maxSequences ?? 1) + blocksFor(options.contextLength ?? 1);
  if (fit < guaranteed) return undefined;

  const longest = options.contextLength ?? context.trainedContext;
  const typical = Math.floor(fit / (1 + Math.min(TYPICAL_TOKENS, longest) / blockTokens));
  const maxSequences = options.maxSequences ?? Math.max(1, Math.min(typical, context.usefulSequences));
  // Snapshots take only what sequences leave. On the host's own memory that is still a cost, so the share stays.
  const unbounded = options.prefixCache && options.snapshotMemory === undefined && context.hostBytes > 0;
  const snapshots = unbounded ? Math.min(2 * context.usefulSequences, fit - 1) : separate.snapshots;
  const blocks = Math.min(fit, maxSequences * (1 + blocksFor(longest)) + snapshots);
  const kvTokens = (blocks - 1) * blockTokens;
  return {
    maxSequences,
    kvTokens,
    contextLength: Math.min(longest, kvTokens),
    snapshots,
    hostSnapshots: snapshots && hostSnapshotsFor(options, rooms, context),
    journalRows: separate.journalRows,
    shared: { blocks, pagesPerSlot },
  };
}

/** A hybrid gets one pool, unless the user gave the size of the KV pool. */
export function sizePools(options: EngineOptions, rooms: readonly Room[], context: SizingContext): Sizes {
  const separate = sizeSeparatePools(options, rooms, context);
  const hybrid = rooms.every(({ costs }) => costs.token > 0) && rooms.some(({ costs }) => costs.slot > 0);
  const shares = hybrid && context.canShare && options.kvTokens === undefined;
  return (shares ? sizeSharedPool(options, rooms, context, separate) : undefined) ?? separate;
}
