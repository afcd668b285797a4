import { ensure, ensureInteger } from "./errors.ts";

/** Consecutive tokens of one sequence. The segments of a step take its rows in order. */
export interface Segment {
  readonly length: number;
  /** Of its first token in the sequence. */
  readonly position: number;
  /** The sequence's pages, at least up to the segment's last token. */
  readonly pages: readonly number[];
  /** Where recurrent state comes from. Absent: zeros. */
  readonly readSlot?: number | undefined;
  /** Where the state after the last token goes. Absent: nowhere. */
  readonly writeSlot?: number | undefined;
  /** The state after the first `offset` tokens also goes to `slot`. Offsets ascend, and are inside the segment. */
  readonly snapshots?: readonly { readonly offset: number; readonly slot: number }[];
}

/** Rows of a prompt that the kernels take at once. */
export const pieceRows = 64;
const noSlot = -1;
const headerWords = 8;
const keyTile = 32;

export interface Stretch {
  /** From the start of the segment. */
  readonly offset: number;
  readonly length: number;
  readonly writeSlot: number | undefined;
}

/** Cuts a segment wherever its state is stored. */
export function stretchesOf({ length, writeSlot, snapshots = [] }: Segment): Stretch[] {
  const ends = [...snapshots, { offset: length, slot: writeSlot }];
  return ends.map((end, index) => {
    const offset = ends[index - 1]?.offset ?? 0;
    ensureInteger("a snapshot's offset or a segment's length", end.offset, offset + 1, length);
    return { offset, length: end.offset - offset, writeSlot: end.slot };
  });
}

export function countPieces(segments: readonly Segment[]): number {
  return segments
    .flatMap((segment) => (segment.length > 1 ? stretchesOf(segment) : []))
    .reduce((sum, { length }) => sum + Math.ceil(length / pieceRows), 0);
}

export function pagesUsed(segment: Segment, pageSize: number): number {
  return Math.ceil((segment.position + segment.length) / pageSize);
}

export interface PoolLimits {
  readonly pageSize: number;
  readonly pages: number;
  readonly slots: number;
}

/** Kernels trust the table, so all that could send one outside a pool, or into a race, is refused here. */
export function checkSegments(segments: readonly Segment[], limits: PoolLimits): void {
  const writers = new Map<number, Segment>();
  for (const segment of segments) {
    ensureInteger("a segment's length", segment.length, 1, 2 ** 24);
    ensureInteger("a segment's position", segment.position, 0, 2 ** 24);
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
}

export function tableWords(size: { rows: number; segments: number; pieces: number; pages: number }): number {
  return headerWords + 8 * size.segments + 4 * size.pieces + size.rows + size.pages;
}

/**
 * Writes the table that `native/ops/segments.h` reads. The contexts of the one-row segments are cut into at most
 * `spans` spans, plus one for each of them.
 */
export function encodeSegments(segments: readonly Segment[], pageSize: number, spans: number): Int32Array {
  const sum = (of: (segment: Segment) => number): number => segments.reduce((total, s) => total + of(s), 0);
  const rows = sum(({ length }) => length);
  const pieces = countPieces(segments);
  const pages = sum((segment) => pagesUsed(segment, pageSize));
  const decodeKeys = sum(({ length, position }) => (length === 1 ? position + 1 : 0));
  const spanKeys = keyTile * Math.max(1, Math.ceil(decodeKeys / spans / keyTile));

  const table = new Int32Array(tableWords({ rows, segments: segments.length, pieces, pages }));
  table.set([segments.length, pieces, rows, Math.log2(pageSize), spanKeys]);
  const piecesAt = headerWords + 8 * segments.length;
  const rowsAt = piecesAt + 4 * pieces;
  const pagesAt = rowsAt + rows;
  let [row, piece, page, span] = [0, 0, 0, 0];
  segments.forEach((segment, index) => {
    const { length, position, readSlot = noSlot, writeSlot = noSlot } = segment;
    const firstPiece = piece;
    for (const stretch of length > 1 ? stretchesOf(segment) : []) {
      for (let done = 0; done < stretch.length; done += pieceRows) {
        const left = stretch.length - done;
        const slot = left <= pieceRows ? (stretch.writeSlot ?? noSlot) : noSlot;
        table.set([row + stretch.offset + done, Math.min(left, pieceRows), index, slot], piecesAt + 4 * piece++);
      }
    }
    const first = length > 1 ? firstPiece : span;
    table.set([row, length, position, page, readSlot, writeSlot, first, piece - firstPiece], headerWords + 8 * index);
    table.fill(index, rowsAt + row, rowsAt + row + length);
    const used = pagesUsed(segment, pageSize);
    for (let i = 0; i < used; i++) table[pagesAt + page++] = segment.pages[i]!;
    if (length === 1) span += Math.ceil((position + 1) / spanKeys);
    row += length;
  });
  return table;
}
