// The rows of a step that get a token: picking them out, and sampling for them.
import { type Batch, type Extent, type Feed, type Input, LogitEditor, Sampler, type Tensor } from "@luce/ggml";
import type { Stream } from "../models/layers.ts";
import type { Stage } from "./stage.ts";
import { type Draw, drawsOf, GREEDY, placeOf, type Work } from "./work.ts";

interface HeadRow {
  /** In the batch. */
  readonly row: number;
  /** On the board. */
  readonly place: number;
  readonly draw: Draw;
}

export class Head {
  readonly #stage: Stage;
  readonly #allRows: boolean;
  readonly #extent: Extent;
  readonly #inputs: Record<"row" | "place", Input>;
  readonly #spelledFor: readonly Draw[] | undefined;
  #parts?: { editor: LogitEditor; sampler: Sampler };

  /** `limit` is the most rows that get a token. Without it, all do. */
  constructor(stage: Stage, { graph, size }: Batch, limit: number | undefined, spelledFor?: readonly Work[]) {
    const indices = (): Input => graph.input("I32", [limit ?? size.rows]);
    this.#stage = stage;
    this.#allRows = limit === undefined;
    this.#extent = graph.extent(limit ?? size.rows);
    this.#inputs = { row: indices(), place: indices() };
    this.#spelledFor = spelledFor?.flatMap(drawsOf);
  }

  /** Once `sample` is called, for `Sampler.read`. */
  get result(): Tensor {
    return this.#parts!.sampler.result;
  }

  /** Once `sample` is called: F32 [1, rows]. */
  get tokens(): Tensor {
    return this.#parts!.sampler.tokens;
  }

  keep({ x }: Pick<Stream, "x">): Stream {
    return { x: this.#allRows ? x : x.getRows(this.#inputs.row), extent: this.#extent };
  }

  /** Draws the tokens and leaves them on the board. Gives the logits back. */
  sample(logits: Tensor): Tensor {
    const board = logits.graph.use(this.#stage.board);
    const options = { extent: this.#extent, spelledFor: this.#spelledFor };
    const editor = new LogitEditor(logits, board.getRows(this.#inputs.place), options);
    this.#parts = { editor, sampler: new Sampler(editor.logits, options) };
    board.setRows(this.#inputs.place, this.tokens.dense());
    return logits;
  }

  /** Of the hidden states of all rows, stores those that the draft head may start from. */
  remember(hidden: Tensor): void {
    hidden.graph.use(this.#stage.hidden!).setRows(this.#inputs.place, this.keep({ x: hidden }).x);
  }

  #drawsOf(work: Work): Draw[] {
    return this.#allRows && !work.sample ? [GREEDY] : drawsOf(work);
  }

  /** Each work's first row among those that get a token, or −1. */
  rowsOf(works: readonly Work[]): number[] {
    let end = 0;
    return works.map((work) => {
      const first = end;
      end += this.#drawsOf(work).length;
      return work.sample ? first : -1;
    });
  }

  feed(works: readonly Work[]): Feed[] {
    const { slots } = this.#stage.pools.size;
    let end = 0;
    const rows = works.flatMap((work) => {
      end += work.length;
      return this.#drawsOf(work).map(
        (draw, index, { length }): HeadRow => ({
          row: end - length + index,
          place: work.pass?.to ?? placeOf(work, index, slots),
          draw,
        }),
      );
    });
    const indices = (name: keyof Omit<HeadRow, "draw">, padding: number): Feed =>
      this.#inputs[name].feed(
        Int32Array.from({ length: this.#extent.limit }, (_, index) => rows[index]?.[name] ?? padding),
      );
    const draws = rows.map(({ draw }) => draw);
    const { editor, sampler } = this.#parts!;
    const places = [indices("row", 0), indices("place", slots)];
    return [...places, this.#extent.feed(rows.length), editor.feed(draws), sampler.feed(draws)];
  }
}
