// Which program runs a step.
import { Batch, type BatchSize, type Device, Graph } from "@luce/ggml";
import { type DraftModel, MAX_BLOCKS } from "./draft-model.ts";
import type { StepLimits } from "./limits.ts";
import { allDraws, isSlice, rowsOf, type Segment } from "./segment.ts";
import { type StageTensors, StepProgram, type Variant } from "./step-program.ts";

/**
 * "bucketed": a few shapes serve all steps. Decode shapes are replayed with padding rows, and mixed ones skip the rows
 * that aren't in use. "perShape": each shape has its own program, since the CPU gains nothing from replay. "unfused":
 * each step has its own, in stock operations.
 */
export type Mode = "bucketed" | "perShape" | "unfused";

/**
 * A decode shape has a row for each sequence, a check shape has one for each draft too, and a draft shape is a pass of
 * the draft model. All of their rows reach the LM head.
 */
export type Shape =
  | { readonly kind: "decode" | "check" | "draft"; readonly rows: number }
  | { readonly kind: "mixed"; readonly rows: number; readonly sampledRows: number };

/** The narrow product takes rows in eights, so finer steps would gain little. */
const DECODE_BUCKETS = [1, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192];
/** In sequences. */
const DRAFT_BUCKETS = [1, 4, 8];
const BLOCK_BUCKETS = [1, 2, 4];
/** A program's products take one route for all of its runs, so these are the counts at which the best one changes. */
const MIXED_BUCKETS = [24, 128, 256, 512, 1024];
const MAX_KEPT_PROGRAMS = 64;

function bucketsUpTo(buckets: readonly number[], max: number): number[] {
  return [...buckets.filter((rows) => rows < max), max];
}

function draftRowsFor(sequences: number, { blockRows }: DraftModel): number[] {
  if (blockRows === 1) return bucketsUpTo(DRAFT_BUCKETS, sequences);
  return bucketsUpTo(BLOCK_BUCKETS, Math.min(sequences, MAX_BLOCKS)).map((blocks) => blocks * blockRows);
}

function bucketsFor({ sequences, drafts, promptRows }: StepLimits, draftModel: DraftModel | undefined): Shape[] {
  const sampledRows = sequences + drafts;
  const draftRows = draftModel && drafts ? draftRowsFor(Math.min(sequences, drafts), draftModel) : [];
  const checkRows = drafts ? bucketsUpTo(DECODE_BUCKETS.slice(1), sampledRows) : [];
  return [
    ...draftRows.map((rows): Shape => ({ kind: "draft", rows })),
    ...bucketsUpTo(DECODE_BUCKETS, sequences).map((rows): Shape => ({ kind: "decode", rows })),
    ...checkRows.map((rows): Shape => ({ kind: "check", rows })),
    ...bucketsUpTo(MIXED_BUCKETS, promptRows + sampledRows - 1).map(
      (rows): Shape => ({ kind: "mixed", rows, sampledRows: Math.min(rows, sampledRows) }),
    ),
  ];
}

export class Programs implements AsyncDisposable {
  readonly tensors: StageTensors;
  /** Empty unless shapes are bucketed. Smallest first within each kind. */
  readonly buckets: readonly Shape[];
  readonly #device: Device;
  readonly #limits: StepLimits;
  readonly #mode: Mode;
  /** Least recently used first. */
  readonly #kept = new Map<string, StepProgram>();

  constructor(device: Device, tensors: StageTensors, limits: StepLimits, mode: Mode) {
    this.tensors = tensors;
    this.buckets = mode === "bucketed" ? bucketsFor(limits, tensors.draftModel) : [];
    this.#device = device;
    this.#limits = limits;
    this.#mode = mode;
  }

  /** Calls `use` with the program for these segments. `use` must queue its work before it returns. */
  with<T>(segments: readonly Segment[], wanted: Variant, use: (program: StepProgram) => T): T {
    const rows = rowsOf(segments);
    const sampledRows = segments.reduce((sum, segment) => sum + allDraws(segment).length, 0);
    const variant = { ...wanted, embeddings: segments.some(({ embeddings }) => embeddings?.length) };
    if (this.#mode === "unfused") {
      const batch = Batch.unfused(new Graph(this.#device), segments, this.tensors.pools.size.pageSize);
      const options = { ...variant, sampledRows, replayed: false, unfusedFor: segments };
      const program = new StepProgram(this.tensors, batch, options);
      try {
        return use(program);
      } finally {
        void program[Symbol.asyncDispose]();
      }
    }
    const needed: Shape = segments.some(isSlice)
      ? { kind: "mixed", rows, sampledRows }
      : { kind: variant.drafting ? "draft" : rows > segments.length ? "check" : "decode", rows };
    const bucket = this.buckets.find((shape) => shape.kind === needed.kind && shape.rows >= rows);
    return use(this.of(bucket ?? needed, variant));
  }

  of(shape: Shape, { logits = false, embeddings = false, part }: Variant = {}): StepProgram {
    const key = JSON.stringify([shape, logits, embeddings, part]);
    const program = this.#kept.get(key) ?? this.#build(shape, { logits, embeddings, part });
    this.#kept.delete(key);
    this.#kept.set(key, program);
    if (this.#kept.size > MAX_KEPT_PROGRAMS) {
      const [oldKey, old] = this.#kept.entries().next().value!;
      this.#kept.delete(oldKey);
      void old[Symbol.asyncDispose]();
    }
    return program;
  }

  #build(shape: Shape, variant: Variant): StepProgram {
    const decode = shape.kind !== "mixed";
    using _range = this.#device.range("graph build");
    const segments = decode ? shape.rows : Math.min(shape.rows, this.#limits.sequences + this.#limits.drafts);
    const size: BatchSize = {
      rows: shape.rows,
      segments,
      prompts: decode ? 0 : this.#limits.prompts,
      pages: segments * this.#limits.pages,
      pageSize: this.tensors.pools.size.pageSize,
      checksDrafts: shape.kind === "check" || (shape.kind === "draft" && this.tensors.draftModel!.blockRows > 1),
    };
    return new StepProgram(this.tensors, new Batch(new Graph(this.#device), size), {
      ...variant,
      sampledRows: decode ? undefined : shape.sampledRows,
      replayed: decode && this.#mode === "bucketed",
      drafting: shape.kind === "draft",
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.#kept.values()].map((program) => program[Symbol.asyncDispose]()));
    this.#kept.clear();
  }
}
