// One step on one stage as one program: tokens or the stream in, sampled tokens or the stream out.
import type { Batch, Feed, OperationTime, Program, Tensor } from "@luce/ggml";
import { draftLayer, embed, finalNorm, logitsOf, runLayers, type Stream, storeDraftKeys } from "../models/layers.ts";
import { Head } from "./head.ts";
import { endsModel, type Stage } from "./stage.ts";
import { LAST_SAMPLED, placeOf, type Work } from "./work.ts";

export interface StepOptions {
  /** The most rows that reach the LM head. Absent: all of them do. */
  readonly headRows: number | undefined;
  /** Whether the logits come back too. */
  readonly logits: boolean;
  readonly replayed: boolean;
  /** Runs the draft head in place of the stage's layers. */
  readonly drafting?: boolean;
  readonly spelledFor?: readonly Work[];
}

export interface StepResult {
  /** For `Sampler.read`. */
  readonly choices: ArrayBuffer;
  readonly logits: ArrayBuffer | undefined;
  /** For each work, its row in both, which those of its drafts follow; −1 if it has none. */
  readonly rows: readonly number[];
}

/** A row's token: one that the host gives, or a row of those that are on the device. */
type TokenSource = number | { readonly row: number };

export class StepProgram implements AsyncDisposable {
  readonly #stage: Stage;
  readonly #batch: Batch;
  readonly #feeders: ((works: readonly Work[]) => Feed[])[] = [];
  readonly #head: Head | undefined;
  readonly #program: Program;

  constructor(stage: Stage, batch: Batch, options: StepOptions) {
    const samples = endsModel(stage.config, stage.layers) && options.headRows !== 0;
    this.#stage = stage;
    this.#batch = batch;
    this.#head = samples ? new Head(stage, batch, options.headRows, options.spelledFor) : undefined;
    const logits = options.drafting ? this.#draft(this.#head!) : this.#forward(this.#head);
    const outputs = logits ? [this.#head!.result, ...(options.logits ? [logits] : [])] : [];
    this.#program = batch.graph.compile(outputs, options);
  }

  #forward(head: Head | undefined): Tensor | undefined {
    const [stage, batch] = [this.#stage, this.#batch];
    const boundary = stage.boundary && batch.graph.use(stage.boundary).slice(1, 0, batch.size.rows);
    const input =
      stage.layers[0] === 0 ? embed(stage, batch, this.#inputTokens()) : { x: boundary!, extent: batch.rows };
    // A draft head needs every row's hidden state.
    const narrowsEarly = head && !stage.hidden;
    const stream = runLayers(stage, batch, input, (rows) => (narrowsEarly ? head.keep(rows) : rows));
    if (!endsModel(stage.config, stage.layers)) boundary!.assign(stream.x);
    const logits = head?.sample(logitsOf(stage, narrowsEarly ? stream : head.keep(stream), "model"));
    if (stage.hidden) this.#teachDraftHead(stream, head);
    return logits;
  }

  /** The head's keys and values at a position are made from its hidden state and the token after it. */
  #teachDraftHead(stream: Stream, head: Head | undefined): void {
    const hidden = finalNorm(this.#stage, stream.x, "model");
    head?.remember(hidden);
    const following = this.#tokens(head?.tokens, (works) => {
      const rows = head?.rowsOf(works) ?? [];
      return works.flatMap(({ tokens, sample, draftRow, next = 0 }, index): TokenSource[] => {
        if (!sample) return [...tokens.slice(1), next];
        const first = rows[index]!;
        return draftRow === undefined
          ? [...tokens.slice(1), { row: first }]
          : tokens.map((_, at) => ({ row: first + at }));
      });
    });
    storeDraftKeys(this.#stage, this.#batch, following, hidden);
  }

  #draft(head: Head): Tensor {
    const { graph, size } = this.#batch;
    const rows = graph.input("I32", [size.rows]);
    this.#feeders.push((works) => [
      rows.feed(Int32Array.from({ length: size.rows }, (_, index) => works[index]?.pass?.from ?? 0)),
    ]);
    const hidden = graph.use(this.#stage.hidden!).getRows(rows);
    const stream = draftLayer(this.#stage, this.#batch, this.#inputTokens(), hidden);
    head.remember(finalNorm(this.#stage, stream.x, "draft"));
    return head.sample(logitsOf(this.#stage, stream, "draft"));
  }

  #inputTokens(): Tensor {
    const { board, pools } = this.#stage;
    const sourcesOf = (work: Work): TokenSource[] =>
      work.tokens.map((token, offset) =>
        token === LAST_SAMPLED ? { row: work.pass?.from ?? placeOf(work, offset, pools.size.slots) } : token,
      );
    return this.#tokens(this.#batch.graph.use(board), (works) => works.flatMap(sourcesOf));
  }

  /** I32 [rows]. `onDevice` is F32 [1, n]. */
  #tokens(onDevice: Tensor | undefined, sourcesOf: (works: readonly Work[]) => TokenSource[]): Tensor {
    const { graph, size } = this.#batch;
    const [given, indices] = [graph.input("F32", [1, size.rows]), graph.input("I32", [size.rows])];
    this.#feeders.push((works) => {
      const values = new Float32Array(size.rows);
      const places = Int32Array.from(values, (_, row) => row);
      for (const [row, source] of sourcesOf(works).entries()) {
        if (typeof source === "number") values[row] = source;
        else places[row] = size.rows + source.row;
      }
      return [given.feed(values), indices.feed(places)];
    });
    return (onDevice ? given.concat(onDevice, 1) : given).getRows(indices).reshape(size.rows).cast("I32");
  }

  #feeds(works: readonly Work[]): Feed[] {
    return [
      this.#batch.feed(works),
      ...this.#feeders.flatMap((feed) => feed(works)),
      ...(this.#head?.feed(works) ?? []),
    ];
  }

  /** The step is queued on the device before this returns. */
  async run(works: readonly Work[]): Promise<StepResult> {
    const [choices = new ArrayBuffer(), logits] = await this.#program.run(...this.#feeds(works));
    return { choices, logits, rows: this.#head?.rowsOf(works) ?? works.map(() => -1) };
  }

  profile(works: readonly Work[]): Promise<OperationTime[]> {
    return this.#program.profile(...this.#feeds(works));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#program[Symbol.asyncDispose]();
  }
}
