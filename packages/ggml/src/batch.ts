import { ensure, ensureInteger } from "./errors.ts";
import type { Extent, Feed, Graph } from "./graph.ts";
import {
  checkSegments,
  countPieces,
  countTableSegments,
  encodeSegments,
  isPrompt,
  pagesUsed,
  pieceRows,
  type Segment,
  tableWords,
} from "./segments.ts";
import type { Tensor } from "./tensor.ts";

/** The most that one run of a batch holds. */
export interface BatchSize {
  readonly rows: number;
  /** Each draft counts as one too. */
  readonly segments: number;
  /** Segments of more than one row and no drafts, plus snapshots. Zero makes a batch for decoding only, with fewer kernels. */
  readonly prompts: number;
  /** The lengths of all page tables together. */
  readonly pages: number;
  /** Tokens in a page: a power of two. */
  readonly pageSize: number;
}

/** Tells Luce's operations which sequence each row of a flat batch belongs to. */
export class Batch {
  readonly graph: Graph;
  readonly size: BatchSize;
  /** The rows in use. Feeding the batch feeds this too. */
  readonly rows: Extent;
  /** @internal Kernels find these two right after `rows`. */
  readonly segments: Extent;
  /** @internal */
  readonly pieces: Extent;
  /** @internal */
  readonly table: Tensor;
  /** @internal About how many spans the contexts of decode rows are cut into. */
  readonly spans: number;
  #spelledFor?: readonly Segment[];
  readonly #limits: { pageSize: number; pages: number; slots: number; journalRows: number };

  constructor(graph: Graph, size: BatchSize) {
    ensureInteger("a batch's rows", size.rows, 1, 2 ** 16 - 1);
    ensureInteger("a batch's segments", size.segments, 1, size.rows);
    ensureInteger("log2 of the page size", Math.log2(size.pageSize), 0, 16);
    const pieces = size.prompts && Math.floor(size.rows / pieceRows) + size.prompts;
    this.graph = graph;
    this.size = size;
    this.rows = graph.extent(size.rows);
    this.segments = graph.extent(size.segments);
    this.pieces = graph.extent(pieces);
    this.table = graph.input("I32", [tableWords({ ...size, pieces })]);
    this.spans = 2 * (graph.device.kernels?.multiprocessors ?? 1);
    this.#limits = { pageSize: size.pageSize, pages: 2 ** 31, slots: 2 ** 31, journalRows: 2 ** 31 };
  }

  /** A batch just large enough for these segments. */
  static fitting(graph: Graph, segments: readonly Segment[], pageSize: number): Batch {
    const sum = (of: (segment: Segment) => number): number => segments.reduce((total, s) => total + of(s), 0);
    return new Batch(graph, {
      rows: sum(({ length }) => length),
      segments: countTableSegments(segments),
      prompts: sum((segment) => (isPrompt(segment) ? 1 + (segment.snapshots?.length ?? 0) : 0)),
      pages: sum((segment) => pagesUsed(segment, pageSize)),
      pageSize,
    });
  }

  /** A batch for these segments alone, on which each operation is spelled in stock ggml operations. */
  static spelled(graph: Graph, segments: readonly Segment[], pageSize: number): Batch {
    const batch = Batch.fitting(graph, segments, pageSize);
    checkSegments(segments, batch.#limits);
    batch.#spelledFor = segments;
    return batch;
  }

  /** @internal Each segment of a spelled batch, with its first row. */
  get spelling(): { segment: Segment; row: number }[] | undefined {
    let end = 0;
    return this.#spelledFor?.map((segment) => {
      end += segment.length;
      return { segment, row: end - segment.length };
    });
  }

  /** @internal Notes the size of a pool that an operation uses. */
  limit(what: "pages" | "slots" | "journalRows", count: number): void {
    this.#limits[what] = Math.min(this.#limits[what], count);
  }

  feed(segments: readonly Segment[]): Feed {
    ensure((this.#spelledFor ?? segments) === segments, () => "a spelled batch runs only the segments it was made for");
    checkSegments(segments, this.#limits);
    const table = encodeSegments(segments, this.size.pageSize, this.spans);
    const counts = [
      [this.rows, segments.reduce((rows, { length }) => rows + length, 0)],
      [this.segments, countTableSegments(segments)],
      [this.pieces, countPieces(segments)],
    ] as const;
    ensure(
      table.length <= this.table.shape[0] && counts.every(([extent, count]) => count <= extent.limit),
      () => `${segments.length} segments with ${counts[0][1]} rows don't fit a batch of ${JSON.stringify(this.size)}`,
    );
    return { data: [[this.table, table]], counts };
  }
}
