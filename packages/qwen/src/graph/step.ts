// One step as one program: tokens in, sampled tokens out.
import {
  type Batch,
  type Feed,
  type Input,
  LogitEditor,
  type OperationTime,
  type Program,
  type RowEdits,
  Sampler,
  type SampleSettings,
  type Segment,
  type StoredTensor,
} from "@luce/ggml";
import { embed, logitsOf, runLayers, type Stream } from "./forward.ts";
import type { Stage } from "./stage.ts";

/** In place of a token: the one last sampled for the segment's slot, which has not left the device. */
export const LAST_SAMPLED = -1;

export type Draw = SampleSettings & RowEdits;

/** A segment with its tokens. With `sample`, a token is drawn after the last of them. */
export interface Work extends Segment {
  readonly writeSlot: number;
  readonly tokens: readonly number[];
  readonly sample?: Draw | undefined;
}

export interface StepOptions {
  /** The most rows that reach the LM head. Absent: all of them do. */
  readonly headRows: number | undefined;
  /** Whether the logits come back too. */
  readonly logits: boolean;
  readonly replayed: boolean;
  readonly spelledFor?: readonly Work[];
}

export interface StepResult {
  /** For `Sampler.read`. */
  readonly choices: ArrayBuffer;
  readonly logits: ArrayBuffer | undefined;
  /** For each work, its row in both; −1 if it has none. */
  readonly rows: readonly number[];
}

export const GREEDY: Draw = { temperature: 0, topK: 0, topP: 1, minP: 0, uniform: 0, alternatives: 0 };

export class StepProgram implements AsyncDisposable {
  readonly #batch: Batch;
  readonly #program: Program;
  readonly #allRows: boolean;
  /** The board's last row takes the tokens of padding rows. */
  readonly #boardRows: number;
  readonly #given: Input;
  readonly #sources: Input;
  readonly #head?: { kept: Input; slots: Input; extent: Stream["extent"]; editor: LogitEditor; sampler: Sampler };

  /** `board` is F32 [1, slots + 1]: the token last sampled for each slot. */
  constructor(stage: Stage, board: StoredTensor, batch: Batch, options: StepOptions) {
    const { graph, size } = batch;
    const headRows = options.headRows ?? size.rows;
    this.#batch = batch;
    this.#allRows = options.headRows === undefined;
    this.#boardRows = board.shape[1]!;
    this.#given = graph.input("F32", [1, size.rows]);
    this.#sources = graph.input("I32", [size.rows]);
    const tokens = graph.use(board).concat(this.#given, 1).getRows(this.#sources).reshape(size.rows).cast("I32");
    const embedded = embed(stage, batch, tokens);
    if (headRows === 0) {
      runLayers(stage, batch, embedded, (stream) => stream);
      this.#program = graph.compile([]);
      return;
    }
    const [kept, slots] = [graph.input("I32", [headRows]), graph.input("I32", [headRows])];
    const extent = graph.extent(headRows);
    const keep = ({ x }: Stream): Stream => ({ x: this.#allRows ? x : x.getRows(kept), extent });
    const logits = logitsOf(stage, runLayers(stage, batch, embedded, keep));
    const draws = { extent, spelledFor: options.spelledFor?.flatMap(({ sample }) => sample ?? []) };
    const editor = new LogitEditor(logits, graph.use(board).getRows(slots), draws);
    const sampler = new Sampler(editor.logits, draws);
    graph.use(board).setRows(slots, sampler.tokens.dense());
    this.#head = { kept, slots, extent, editor, sampler };
    this.#program = graph.compile(options.logits ? [sampler.result, logits] : [sampler.result], options);
  }

  #headed(works: readonly Work[]): readonly Work[] {
    return this.#allRows ? works : works.filter(({ sample }) => sample);
  }

  #feeds(works: readonly Work[]): Feed[] {
    const given = new Float32Array(this.#batch.size.rows);
    const sources = Int32Array.from(given, (_, row) => this.#boardRows + row);
    const lastRows = new Map<Work, number>();
    let row = 0;
    for (const work of works) {
      for (const token of work.tokens) {
        if (token === LAST_SAMPLED) sources[row++] = work.writeSlot;
        else given[row++] = token;
      }
      lastRows.set(work, row - 1);
    }
    const feeds = [this.#batch.feed(works), this.#given.feed(given), this.#sources.feed(sources)];
    if (!this.#head) return feeds;

    const { kept, slots, extent, editor, sampler } = this.#head;
    const headed = this.#headed(works);
    const draws = headed.map(({ sample }) => sample ?? GREEDY);
    const perRow = (of: (work: Work) => number, padding: number): Int32Array =>
      Int32Array.from({ length: extent.limit }, (_, index) => (headed[index] ? of(headed[index]) : padding));
    return [
      ...feeds,
      kept.feed(perRow((work) => lastRows.get(work)!, 0)),
      slots.feed(perRow((work) => work.writeSlot, this.#boardRows - 1)),
      extent.feed(headed.length),
      editor.feed(draws),
      sampler.feed(draws),
    ];
  }

  /** The step is queued on the device before this returns. */
  async run(works: readonly Work[]): Promise<StepResult> {
    const [choices = new ArrayBuffer(), logits] = await this.#program.run(...this.#feeds(works));
    const headed = this.#headed(works);
    return { choices, logits, rows: works.map((work) => (work.sample ? headed.indexOf(work) : -1)) };
  }

  profile(works: readonly Work[]): Promise<OperationTime[]> {
    return this.#program.profile(...this.#feeds(works));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#program[Symbol.asyncDispose]();
  }
}
