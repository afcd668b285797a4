import { ensure, ensureInteger } from "./errors.ts";
import type { Extent, Feed, Graph } from "./graph.ts";
import {
  checkSegments,
  encodeSegments,
  isPrompt,
  pieceRows,
  type Segment,
  sumOf,
  tableSize,
  tableWords,
} from "./segments.ts";
import type { Tensor } from "./tensor.ts";

/** The most that one run of a batch holds. */
export interface BatchSize {
  readonly rows: number;
  /** Each draft counts as one too. */
  readonly segments: number;
  /** Prefill segments, plus their snapshots. Zero makes a batch for decoding only, which launches fewer kernels. */
  readonly prompts: number;
  /** The lengths of all page tables together. */
  readonly pages: number;
  /** Tokens in a page: a power of two. */
  readonly pageSize: number;
  /** Takes the attention kernel that reads a sequence's keys once for a decode row and all of its drafts. */
  readonly checksDrafts?: boolean | undefined;
}

/** Tells Luce's operations which sequence each row of a flat batch belongs to. */
export class Batch {
  readonly graph: Graph;
  readonly size: BatchSize;
  /** The rows in use. Feeding the batch feeds this too. */
  readonly rows: Extent;
  /** @internal Kernels expect the extents `segments` and `pieces` to follow `rows` in the graph's list. */
  readonly segments: Extent;
  /** @internal */
  readonly pieces: Extent;
  /** @internal */
  readonly table: Tensor;
  /** @internal About how many spans the contexts of decode rows are cut into. */
  readonly spans: number;
  #unfusedFor?: readonly Segment[];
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
    this.spans = (size.checksDrafts ? 4 : 2) * (graph.device.kernels?.multiprocessors ?? 1);
    this.#limits = { pageSize: size.pageSize, pages: 2 ** 31, slots: 2 ** 31, journalRows: 2 ** 31 };
  }

  /** A batch just large enough for these segments. */
  static fitting(graph: Graph, segments: readonly Segment[], pageSize: number): Batch {
    const { rows, segments: count, pages } = tableSize(segments, pageSize);
    const prompts = sumOf(segments.filter(isPrompt), ({ snapshots = [] }) => 1 + snapshots.length);
    const checksDrafts = segments.some((segment) => segment.length > 1 && !isPrompt(segment));
    return new Batch(graph, { rows, segments: count, prompts, pages, pageSize, checksDrafts });
  }

  /** A batch for these segments alone, on which each operation is built from stock ggml operations. */
  static unfused(graph: Graph, segments: readonly Segment[], pageSize: number): Batch {
    const batch = Batch.fitting(graph, segments, pageSize);
    checkSegments(segments, batch.#limits);
    batch.#unfusedFor = segments;
    return batch;
  }

  /** @deprecated Use `unfused`. */
  static spelled(graph: Graph, segments: readonly Segment[], pageSize: number): Batch {
    return Batch.unfused(graph, segments, pageSize);
  }

  /** @internal Each segment with its first row, if the batch is unfused. */
  get unfusedSegments(): { segment: Segment; row: number }[] | undefined {
    let end = 0;
    return this.#unfusedFor?.map((segment) => {
      end += segment.length;
      return { segment, row: end - segment.length };
    });
  }

  /** @internal Records the size of a pool that an operation uses, against which `feed` checks the segments. */
  limit(what: "pages" | "slots" | "journalRows", count: number): void {
    this.#limits[what] = Math.min(this.#limits[what], count);
  }

  feed(segments: readonly Segment[]): Feed {
    ensure(
      (this.#unfusedFor ?? segments) === segments,
      () => "an unfused batch runs only the segments it was made for",
    );
    checkSegments(segments, this.#limits);
    const table = encodeSegments(segments, this.size.pageSize, this.spans);
    const used = tableSize(segments, this.size.pageSize);
    const counts = (["rows", "segments", "pieces"] as const).map((name) => [this[name], used[name]] as const);
    ensure(
      table.length <= this.table.shape[0] && counts.every(([extent, count]) => count <= extent.limit),
      () => `${segments.length} segments with ${used.rows} rows don't fit a batch of ${JSON.stringify(this.size)}`,
    );
    return { data: [[this.table, table]], counts };
  }
}
