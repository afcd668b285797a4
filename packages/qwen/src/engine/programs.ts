// Which program runs a step.
import { Batch, type BatchSize, Graph, type StoredTensor } from "@luce/ggml";
import type { Stage } from "../graph/stage.ts";
import { StepProgram, type Work } from "../graph/step.ts";

/** The largest step that the planner can make. */
export interface StepLimits {
  readonly sequences: number;
  /** Prompt slices, plus the snapshots inside them. */
  readonly prompts: number;
  readonly promptRows: number;
  /** Of one sequence. Sequences share pages, so their tables together can be longer than the pool. */
  readonly pages: number;
}

/** A decode shape has one row for each sequence, and all of them reach the LM head. */
export type Shape =
  | { readonly kind: "decode"; readonly rows: number }
  | { readonly kind: "mixed"; readonly rows: number; readonly headRows: number };

/** The narrow product takes rows in eights, so finer steps would gain little. */
const DECODE_BUCKETS = [1, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192];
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
export class Programs {
  /** Empty unless shapes are bucketed. Smallest first within each kind. */
  readonly buckets: readonly Shape[];
  readonly #stage: Stage;
  readonly #board: StoredTensor;
  readonly #limits: StepLimits;
  readonly #spelled: boolean;
  /** Least recently used first. */
  readonly #kept = new Map<string, StepProgram>();

  constructor(stage: Stage, board: StoredTensor, limits: StepLimits, spelled: boolean) {
    const { sequences, promptRows } = limits;
    this.#stage = stage;
    this.#board = board;
    this.#limits = limits;
    this.#spelled = spelled;
    const decode = bucketsUpTo(DECODE_BUCKETS, sequences).map((rows): Shape => ({ kind: "decode", rows }));
    const mixed = bucketsUpTo(MIXED_BUCKETS, promptRows + sequences - 1).map(
      (rows): Shape => ({ kind: "mixed", rows, headRows: Math.min(rows, sequences) }),
    );
    this.buckets = stage.device.kernels && !spelled ? [...decode, ...mixed] : [];
  }

  /** `use` queues its work before it returns. */
  with<T>(works: readonly Work[], logits: boolean, use: (program: StepProgram) => T): T {
    const rows = works.reduce((sum, { length }) => sum + length, 0);
    const headRows = works.filter(({ sample }) => sample).length;
    if (this.#spelled) {
      const batch = Batch.spelled(new Graph(this.#stage.device), works, this.#stage.pools.size.pageSize);
      const options = { headRows, logits, replayed: false, spelledFor: works };
      const program = new StepProgram(this.#stage, this.#board, batch, options);
      try {
        return use(program);
      } finally {
        void program[Symbol.asyncDispose]();
      }
    }
    const exact: Shape = rows === works.length ? { kind: "decode", rows } : { kind: "mixed", rows, headRows };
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
    const decode = shape.kind === "decode";
    using _range = device.range("graph build");
    const segments = Math.min(shape.rows, this.#limits.sequences);
    const size: BatchSize = {
      rows: shape.rows,
      segments,
      prompts: decode ? 0 : this.#limits.prompts,
      pages: segments * this.#limits.pages,
      pageSize: pools.size.pageSize,
    };
    const options = { headRows: decode ? undefined : shape.headRows, logits, replayed: decode };
    return new StepProgram(this.#stage, this.#board, new Batch(new Graph(device), size), options);
  }

  async dispose(): Promise<void> {
    await Promise.all([...this.#kept.values()].map((program) => program[Symbol.asyncDispose]()));
    this.#kept.clear();
  }
}
