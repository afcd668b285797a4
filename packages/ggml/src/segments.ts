import { ensure, ensureInteger } from "./errors.ts";

/** Consecutive rows of the journals: buffers in which recurrent layers keep drafts' inputs until they are accepted. */
export interface JournalRows {
  readonly first: number;
  readonly count: number;
}

/** Consecutive tokens of one sequence. The segments of a step take its rows in order. */
export interface Segment {
  readonly length: number;
  /** The KV index of its first token: how many tokens of the sequence come before it. */
  readonly position: number;
  /**
   * Each token's RoPE position, axis-major: `length` values for time, then as many for height, then for width.
   * Absent: the token's KV index on all three.
   */
  readonly ropePositions?: Int32Array | undefined;
  /** The sequence's page table, at least up to the segment's last token. */
  readonly pages: readonly number[];
  /** The slot that recurrent state is read from. Absent: zeros. */
  readonly readSlot?: number | undefined;
  /** The slot that gets the state after the last token. Absent: that state is dropped. */
  readonly writeSlot?: number | undefined;
  /** The state after the first `offset` tokens also goes to `slot`. Offsets ascend, and are inside the segment. */
  readonly snapshots?: readonly { readonly offset: number; readonly slot: number }[];
  /**
   * Makes all tokens but the first drafts. The state that is written is then the one after the first token, and the
   * drafts' inputs go to the journals' rows from this one on.
   */
  readonly draftRow?: number | undefined;
  /** Accepted drafts that are applied to the state before the first token. A prompt's segment can't have any. */
  readonly replay?: JournalRows | undefined;
}

/** Prompts go through the kernels in pieces. A decode row, with its drafts, goes a row at a time. */
export function isPrompt({ length, draftRow }: Segment): boolean {
  return length > 1 && draftRow === undefined;
}

/** A piece is attention's query tile, and the chunk of the chunked delta rule. */
export const pieceRows = 64;
const ropeAxes = 3;
const noSlot = -1;
const headerWords = 8;
const segmentWords = 12;
const keyTile = 32;

/** Tokens of a segment between two points at which its state is stored. `offset` counts from the segment's start. */
export interface Stretch {
  readonly offset: number;
  readonly length: number;
  readonly writeSlot: number | undefined;
}

export function stretchesOf({ length, writeSlot, draftRow, snapshots = [] }: Segment): Stretch[] {
  const ends = [...snapshots, { offset: draftRow === undefined ? length : 1, slot: writeSlot }];
  if (draftRow !== undefined && length > 1) ends.push({ offset: length, slot: undefined });
  return ends.map((end, index) => {
    const offset = ends[index - 1]?.offset ?? 0;
    ensureInteger("a snapshot's offset or a segment's length", end.offset, offset + 1, length);
    return { offset, length: end.offset - offset, writeSlot: end.slot };
  });
}

function pagesUsed(segment: Segment, pageSize: number): number {
  return Math.ceil((segment.position + segment.length) / pageSize);
}

export function sumOf<T>(items: readonly T[], of: (item: T) => number): number {
  return items.reduce((sum, item) => sum + of(item), 0);
}

type TableSize = Record<"rows" | "segments" | "pieces" | "pages", number>;

/** What the segments take of the kernels' table, in which each draft is a segment of its own. */
export function tableSize(segments: readonly Segment[], pageSize: number): TableSize {
  return {
    rows: sumOf(segments, ({ length }) => length),
    segments: sumOf(segments, (segment) => (isPrompt(segment) ? 1 : segment.length)),
    pieces: sumOf(segments.filter(isPrompt).flatMap(stretchesOf), ({ length }) => Math.ceil(length / pieceRows)),
    pages: sumOf(segments, (segment) => pagesUsed(segment, pageSize)),
  };
}

export interface PoolLimits {
  readonly pageSize: number;
  readonly pages: number;
  readonly slots: number;
  readonly journalRows: number;
}

/** A row of the journals belongs to one segment, which either reads or writes it. */
function checkJournalRows(segments: readonly Segment[], limit: number): void {
  const taken = new Set<number>();
  for (const segment of segments) {
    const { length, draftRow, replay } = segment;
    ensure(!replay || !isPrompt(segment), () => "only a decode row can replay drafts");
    const ranges = [replay, draftRow === undefined ? undefined : { first: draftRow, count: length - 1 }];
    for (const { first, count } of ranges.filter((range) => range !== undefined)) {
      ensureInteger("a count of the journals' rows", count, 0, limit);
      ensureInteger("a row of the journals", first, 0, limit - count);
      for (let row = first; row < first + count; taken.add(row++)) {
        ensure(!taken.has(row), () => `row ${row} of the journals is used twice in one step`);
      }
    }
  }
}

/** Kernels trust the table, so this refuses whatever would make one reach outside a pool, or race with another. */
export function checkSegments(segments: readonly Segment[], limits: PoolLimits): void {
  const writers = new Map<number, Segment>();
  for (const segment of segments) {
    ensureInteger("a segment's length", segment.length, 1, 2 ** 24);
    ensureInteger("a segment's position", segment.position, 0, 2 ** 24);
    const { length, ropePositions } = segment;
    ensure(
      !ropePositions || ropePositions.length === ropeAxes * length,
      () => `a segment of ${length} tokens needs ${ropeAxes * length} RoPE positions, but has ${ropePositions!.length}`,
    );
    const used = pagesUsed(segment, limits.pageSize);
    ensure(segment.pages.length >= used, () => `a segment needs ${used} pages, but has ${segment.pages.length}`);
    for (let index = 0; index < used; index++) {
      const page = segment.pages[index]!;
      if (page >>> 0 !== page || page >= limits.pages) ensureInteger("a page", page, 0, limits.pages - 1);
    }
    for (const { writeSlot } of stretchesOf(segment)) {
      if (writeSlot === undefined) continue;
      ensureInteger("a slot", writeSlot, 0, limits.slots - 1);
      ensure(!writers.has(writeSlot), () => `slot ${writeSlot} is written twice in one step`);
      writers.set(writeSlot, segment);
    }
  }
  for (const segment of segments) {
    const { readSlot } = segment;
    if (readSlot === undefined) continue;
    ensureInteger("a slot", readSlot, 0, limits.slots - 1);
    ensure(
      (writers.get(readSlot) ?? segment) === segment,
      () => `slot ${readSlot} is read while another segment writes it`,
    );
  }
  checkJournalRows(segments, limits.journalRows);
}

/** Writes the RoPE positions of all rows on one axis to the start of `out`. */
export function writeRopePositions(segments: readonly Segment[], axis: number, out: Int32Array): Int32Array {
  let row = 0;
  for (const { length, position, ropePositions } of segments)
    for (let i = 0; i < length; i++) out[row++] = ropePositions ? ropePositions[axis * length + i]! : position + i;
  return out;
}

export function tableWords(size: TableSize): number {
  return headerWords + segmentWords * size.segments + 4 * size.pieces + (1 + ropeAxes) * size.rows + size.pages;
}

/**
 * Writes the table that `native/ops/segments.h` reads. The contexts of decode rows and drafts are split, as in
 * flash-decoding, into at most `spans` spans, plus one for each of those rows.
 */
export function encodeSegments(segments: readonly Segment[], pageSize: number, spans: number): Int32Array {
  const size = tableSize(segments, pageSize);
  const { rows, pieces, segments: count } = size;
  const decodeKeys = sumOf(segments, (s) => (isPrompt(s) ? 0 : s.length * (s.position + s.length)));
  const spanKeys = keyTile * Math.max(1, Math.ceil(decodeKeys / spans / keyTile));

  const table = new Int32Array(tableWords(size));
  table.set([count, pieces, rows, Math.log2(pageSize), spanKeys]);
  const piecesAt = headerWords + segmentWords * count;
  const rowsAt = piecesAt + 4 * pieces;
  const ropeAt = rowsAt + rows;
  const pagesAt = ropeAt + ropeAxes * rows;
  for (let axis = 0; axis < ropeAxes; axis++) writeRopePositions(segments, axis, table.subarray(ropeAt + axis * rows));
  let [index, row, piece, page, span] = [0, 0, 0, 0, 0];
  const append = (length: number, ...words: number[]): void => {
    table.set([row, length, ...words], headerWords + segmentWords * index);
    table.fill(index++, rowsAt + row, rowsAt + row + length);
    row += length;
  };
  for (const segment of segments) {
    const { length, position, readSlot = noSlot, writeSlot = noSlot, draftRow = 0, replay } = segment;
    if (isPrompt(segment)) {
      const firstPiece = piece;
      for (const stretch of stretchesOf(segment)) {
        for (let done = 0; done < stretch.length; done += pieceRows) {
          const left = stretch.length - done;
          const slot = left <= pieceRows ? (stretch.writeSlot ?? noSlot) : noSlot;
          table.set([row + stretch.offset + done, Math.min(left, pieceRows), index, slot], piecesAt + 4 * piece++);
        }
      }
      append(length, position, page, readSlot, writeSlot, firstPiece, piece - firstPiece);
    } else {
      for (let offset = 0; offset < length; offset++) {
        const journal = offset
          ? [0, 0, length - 1 - offset, -offset]
          : [replay?.first ?? 0, replay?.count ?? 0, draftRow, length - 1];
        append(1, position + offset, page, readSlot, writeSlot, span, 0, ...journal);
        span += Math.ceil((position + length) / spanKeys);
      }
    }
    const used = pagesUsed(segment, pageSize);
    for (let i = 0; i < used; i++) table[pagesAt + page++] = segment.pages[i]!;
  }
  return table;
}
