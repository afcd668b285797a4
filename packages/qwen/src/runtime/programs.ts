// Which program runs a step.
import { Batch, type BatchSize, Graph } from "@luce/ggml";
import type { Stage } from "./stage.ts";
import { StepProgram } from "./step.ts";
import { drawsOf, type Work } from "./work.ts";

/** The largest step that the planner can make. */
export interface StepLimits {
  readonly sequences: number;
  readonly drafts: number;
  /** Prompt slices, plus the snapshots inside them. */
  readonly prompts: number;
  readonly promptRows: number;
  /** Of one sequence. Sequences share pages, so their tables together can be longer than the pool. */
  readonly pages: number;
}

export interface Wish {
  /** Whether the logits come back too. */
  readonly logits?: boolean;
  /** A pass of the draft head. */
  readonly drafting?: boolean;
}

export type Mode = "bucketed" | "exact" | "spelled";

/** A decode shape has a row for each sequence and each draft, and all of them reach the LM head. */
export type Shape =
  | { readonly kind: "decode" | "draft"; readonly rows: number }
  | { readonly kind: "mixed"; readonly rows: number; readonly headRows: number };

/** The narrow product takes rows in eights, so finer steps would gain little. */
const DECODE_BUCKETS = [1, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192];
const DRAFT_BUCKETS = [1, 4, 8];
const MIXED_BUCKETS = [64, 256, 1024];
/** Programs kept where each exact shape has its own. */
const KEPT_PROGRAMS = 48;

function bucketsUpTo(buckets: readonly number[], most: number): number[] {
  return [...buckets.filter((rows) => rows < most), most];
}

/**
 * With Luce's GPU kernels, a few shapes serve all steps: decode shapes are replayed with padding rows, and mixed ones
 * skip the rows that aren't in use. The CPU gains nothing from replay, and has a program for each exact shape.
 * A spelled program serves one step.
 */
export class Programs implements AsyncDisposable {
  /** Empty unless shapes are bucketed. Smallest first within each kind. */
  readonly buckets: readonly Shape[];
  readonly #stage: Stage;
  readonly #limits: StepLimits;
  readonly #mode: Mode;
  /** Least recently used first. */
  readonly #kept = new Map<string, StepProgram>();

  constructor(stage: Stage, limits: StepLimits, mode: Mode) {
    const { sequences, drafts, promptRows } = limits;
    const headRows = sequences + drafts;
    this.#stage = stage;
    this.#limits = limits;
    this.#mode = mode;
    const shapes: Shape[] = [
      ...(stage.hidden && drafts ? bucketsUpTo(DRAFT_BUCKETS, Math.min(sequences, drafts)) : []).map((rows) => ({
        kind: "draft" as const,
        rows,
      })),
      ...bucketsUpTo(DECODE_BUCKETS, headRows).map((rows) => ({ kind: "decode" as const, rows })),
      ...bucketsUpTo(MIXED_BUCKETS, promptRows + headRows - 1).map((rows) => ({
        kind: "mixed" as const,
        rows,
        headRows: Math.min(rows, headRows),
      })),
    ];
    this.buckets = mode === "bucketed" ? shapes : [];
  }

  /** `use` queues its work before it returns. */
  with<T>(works: readonly Work[], { logits = false, drafting = false }: Wish, use: (program: StepProgram) => T): T {
    const rows = works.reduce((sum, { length }) => sum + length, 0);
    const headRows = works.reduce((sum, work) => sum + drawsOf(work).length, 0);
    if (this.#mode === "spelled") {
      const batch = Batch.spelled(new Graph(this.#stage.device), works, this.#stage.pools.size.pageSize);
      const program = new StepProgram(this.#stage, batch, {
        headRows,
        logits,
        replayed: false,
        drafting,
        spelledFor: works,
      });
      try {
        return use(program);
      } finally {
        void program[Symbol.asyncDispose]();
      }
    }
    const decodes = works.every(({ length, draftRow }) => length === 1 || draftRow !== undefined);
    const exact: Shape = decodes ? { kind: drafting ? "draft" : "decode", rows } : { kind: "mixed", rows, headRows };
    const bucket = this.buckets.find((shape) => shape.kind === exact.kind && shape.rows >= rows);
    return use(this.of(bucket ?? exact, logits));
  }

  of(shape: Shape, logits = false): StepProgram {
    const key = JSON.stringify([shape, logits]);
    const program = this.#kept.get(key) ?? this.#build(shape, logits);
    this.#kept.delete(key);
    this.#kept.set(key, program);
    if (this.#kept.size > KEPT_PROGRAMS) {
      const [oldKey, old] = this.#kept.entries().next().value!;
      this.#kept.delete(oldKey);
      void old[Symbol.asyncDispose]();
    }
    return program;
  }

  #build(shape: Shape, logits: boolean): StepProgram {
    const { device, pools } = this.#stage;
    const decode = shape.kind !== "mixed";
    using _range = device.range("graph build");
    const segments = Math.min(shape.rows, this.#limits.sequences + this.#limits.drafts);
    const size: BatchSize = {
      rows: shape.rows,
      segments,
      prompts: decode ? 0 : this.#limits.prompts,
      pages: segments * this.#limits.pages,
      pageSize: pools.size.pageSize,
    };
    const replayed = decode && this.#mode === "bucketed";
    const options = {
      headRows: decode ? undefined : shape.headRows,
      logits,
      replayed,
      drafting: shape.kind === "draft",
    };
    return new StepProgram(this.#stage, new Batch(new Graph(device), size), options);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.#kept.values()].map((program) => program[Symbol.asyncDispose]()));
    this.#kept.clear();
  }
}
