// The rows of a step that reach the LM head: picking them out, and sampling a token for each.
import {
  type Batch,
  type Extent,
  type Feed,
  type Input,
  LogitEditor,
  Sampler,
  type StoredTensor,
  type Tensor,
} from "@luce/ggml";
import type { Stream } from "../models/layers.ts";
import { allDraws, type Draw, GREEDY, placeOf, type Segment } from "./segment.ts";

interface SampledRow {
  /** In the batch. */
  readonly row: number;
  /** In the token buffer. */
  readonly place: number;
  readonly draw: Draw;
}

export class LmHead {
  readonly #slots: number;
  readonly #allRows: boolean;
  readonly #extent: Extent;
  readonly #inputs: Record<"row" | "place", Input>;
  readonly #unfusedFor: readonly Draw[] | undefined;
  #parts?: { editor: LogitEditor; sampler: Sampler };

  /** `limit` is the most rows that get a token. Without it, all do. */
  constructor({ graph, size }: Batch, slots: number, limit: number | undefined, unfusedFor?: readonly Segment[]) {
    const indices = (): Input => graph.input("I32", [limit ?? size.rows]);
    this.#slots = slots;
    this.#allRows = limit === undefined;
    this.#extent = graph.extent(limit ?? size.rows);
    this.#inputs = { row: indices(), place: indices() };
    this.#unfusedFor = unfusedFor?.flatMap(allDraws);
  }

  /** For `Sampler.read`. It exists once `sample` has been called. */
  get choices(): Tensor {
    return this.#parts!.sampler.result;
  }

  /** F32 [1, rows]. It exists once `sample` has been called. */
  get tokens(): Tensor {
    return this.#parts!.sampler.tokens;
  }

  /** Keeps the rows of `x` that get a token. */
  select(x: Tensor): Stream {
    return { x: this.#allRows ? x : x.getRows(this.#inputs.row), extent: this.#extent };
  }

  /** Draws the tokens, leaves them in the token buffer, and gives them as F32 [1, rows]. */
  sample(logits: Tensor, tokenBuffer: StoredTensor, choose = ({ tokens }: Sampler): Tensor => tokens): Tensor {
    const buffer = logits.graph.use(tokenBuffer);
    const options = { extent: this.#extent, unfusedFor: this.#unfusedFor };
    const editor = new LogitEditor(logits, buffer.getRows(this.#inputs.place), options);
    this.#parts = { editor, sampler: new Sampler(editor.logits, options) };
    const tokens = choose(this.#parts.sampler).dense();
    buffer.setRows(this.#inputs.place, tokens);
    return tokens;
  }

  /** Stores the rows of `x` that get a token in `target`, which has the same places as the token buffer. */
  storeRows(target: StoredTensor, x: Tensor): void {
    x.graph.use(target).setRows(this.#inputs.place, this.select(x).x);
  }

  #drawsOf(segment: Segment): readonly Draw[] {
    const draws = allDraws(segment);
    return this.#allRows && draws.length === 0 ? [GREEDY] : draws;
  }

  /** For each segment, the row of its first draw among those that reach the LM head. Its scores lie just before that. */
  firstRows(segments: readonly Segment[]): number[] {
    let end = 0;
    return segments.map((segment) => {
      const first = end + (segment.scores?.length ?? 0);
      end += this.#drawsOf(segment).length;
      return first;
    });
  }

  feed(segments: readonly Segment[]): Feed[] {
    let end = 0;
    const rows = segments.flatMap((segment) => {
      end += segment.length;
      const scored = segment.scores?.length ?? 0;
      const placeAt = (draw: number): number | undefined =>
        segment.pass ? segment.pass.to[draw] : placeOf(segment, draw, this.#slots);
      return this.#drawsOf(segment).map(
        (draw, index, { length }): SampledRow => ({
          row: end - length + index,
          place: (index >= scored ? placeAt(index - scored) : undefined) ?? this.#slots,
          draw,
        }),
      );
    });
    const indices = (name: "row" | "place", padding: number): Feed =>
      this.#inputs[name].feed(
        Int32Array.from({ length: this.#extent.limit }, (_, index) => rows[index]?.[name] ?? padding),
      );
    const draws = rows.map(({ draw }) => draw);
    const { editor, sampler } = this.#parts!;
    const places = [indices("row", 0), indices("place", this.#slots)];
    return [...places, this.#extent.feed(rows.length), editor.feed(draws), sampler.feed(draws)];
  }
}
