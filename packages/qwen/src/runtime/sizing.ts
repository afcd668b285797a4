// How the memory that the weights leave is split between state slots and KV pages.

import type { EngineInfo, EngineOptions } from "../api.ts";
import { ModelError, optionError } from "../errors.ts";

export const PAGE_SIZE = 64;
/** The LM head takes all wanted rows of a step as one narrow product. */
const MAX_SEQUENCES = 256;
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
const JOURNAL_SHARE = 1 / 16;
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
  for (const name of ["snapshotMemory", "hostSnapshotMemory"] as const) {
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
}

/** Every stage has pools of the same sizes. */
export type Sizes = Omit<EngineInfo, "device" | "stages" | "drafts"> & { readonly journalRows: number };

export function journalRowsFor(sequences: number): number {
  return Math.min(2 * MAX_DRAFTS * sequences, MAX_JOURNAL_ROWS);
}

/** How many things of this cost fit the bytes, on the stage where that is fewest. */
function fitting(rooms: readonly Room[], bytes: (room: Room) => number, cost: (room: Room) => number): number {
  return Math.max(0, Math.floor(Math.min(...rooms.filter(cost).map((room) => bytes(room) / cost(room)))));
}

function less(rooms: readonly Room[], count: number, of: keyof Room["costs"]): Room[] {
  return rooms.map(({ bytes, costs }) => ({ bytes: bytes - count * costs[of], costs }));
}

/** Journals and snapshots take a share by default, but not from what the options ask for sequences and pages. */
function countExtras(options: EngineOptions, rooms: readonly Room[], context: SizingContext, minTokens: number) {
  const spare = ({ bytes, costs }: Room): number =>
    bytes - (options.maxSequences ?? 1) * costs.slot - minTokens * costs.token;
  const affordable = fitting(
    rooms,
    (room) => Math.min(JOURNAL_SHARE * room.bytes, spare(room)),
    ({ costs }) => costs.journalRow,
  );
  const wanted = options.speculation ? journalRowsFor(options.maxSequences ?? context.usefulSequences) : 0;
  const journalRows = 2 * Math.floor(Math.min(wanted, affordable) / 2);

  const slot = rooms.reduce((sum, { costs }) => sum + costs.slot, 0);
  if (!options.prefixCache || slot === 0) return { journalRows, snapshots: 0, hostSnapshots: 0 };
  const usual = ({ bytes, costs }: Room): number =>
    Math.min(SNAPSHOT_SHARE * bytes, 2 * context.usefulSequences * costs.slot);
  const allowed = (room: Room): number => Math.min(options.snapshotMemory ?? usual(room), spare(room));
  const snapshots = Math.min(
    fitting(less(rooms, journalRows, "journalRow"), allowed, ({ costs }) => costs.slot),
    MAX_SNAPSHOTS,
  );
  const hostBytes = options.hostSnapshotMemory ?? Math.min(SNAPSHOT_SHARE * context.hostBytes, MAX_HOST_BYTES);
  return { journalRows, snapshots, hostSnapshots: snapshots && Math.min(Math.floor(hostBytes / slot), MAX_SNAPSHOTS) };
}

export function sizePools(options: EngineOptions, whole: readonly Room[], context: SizingContext): Sizes {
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
