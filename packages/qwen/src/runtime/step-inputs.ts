// The inputs of a step's graph, each with the function that fills it from the step's segments.
import { Batch, type Feed, type StoredTensor, type Tensor } from "@luce/ggml";
import type { LayerTensors } from "../models/layers.ts";
import { ON_DEVICE, placeOf, type Segment } from "./segment.ts";

/** A row's token: one that the host gives, or the index of one that is on the device. */
export type TokenSource = number | { readonly index: number };

/** A lone part is not copied: an image's rows have tens of megabytes. */
function joined(parts: readonly Float32Array[]): Float32Array {
  if (parts.length === 1) return parts[0]!;
  const all = new Float32Array(parts.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const part of parts) {
    all.set(part, at);
    at += part.length;
  }
  return all;
}

export class StepInputs {
  readonly #batch: Batch;
  readonly #tensors: LayerTensors;
  readonly #feeders: ((segments: readonly Segment[]) => Feed[])[] = [];

  constructor(batch: Batch, tensors: LayerTensors) {
    this.#batch = batch;
    this.#tensors = tensors;
    this.#feeders.push((segments) => [batch.feed(this.#withPageTables(segments))]);
  }

  #withPageTables(segments: readonly Segment[], index?: number): readonly Segment[] {
    const { pools } = this.#tensors;
    if (!pools.size.pagesPerSlot) return segments;
    return segments.map((segment) => ({ ...segment, pages: pools.pageTable(segment.pages, index) }));
  }

  /** The batch for a draft model's layer: the step's own, unless the layer has other page tables than the model's. */
  batchFor(layer: number): Batch {
    const index = layer - this.#tensors.layers[0]!;
    if (!this.#tensors.pools.hasOwnPageTables(index)) return this.#batch;
    const batch = new Batch(this.#batch.graph, this.#batch.size);
    this.#feeders.push((segments) => [batch.feed(this.#withPageTables(segments, index))]);
    return batch;
  }

  /** I32 [rows]. Padding rows get 0. */
  indices(indicesOf: (segments: readonly Segment[]) => number[]): Tensor {
    const { graph, size } = this.#batch;
    const input = graph.input("I32", [size.rows]);
    this.#feeders.push((segments) => {
      const indices = new Int32Array(size.rows);
      indices.set(indicesOf(segments));
      return [input.feed(indices)];
    });
    return input;
  }

  /** I32 [rows]. `onDevice` is F32 [1, n], because ggml gathers rows of floats. */
  tokens(onDevice: Tensor | undefined, sourcesOf: (segments: readonly Segment[]) => TokenSource[]): Tensor {
    const { graph, size } = this.#batch;
    const [given, indices] = [graph.input("F32", [1, size.rows]), graph.input("I32", [size.rows])];
    this.#feeders.push((segments) => {
      const values = new Float32Array(size.rows);
      const picks = Int32Array.from(values, (_, row) => row);
      for (const [row, source] of sourcesOf(segments).entries()) {
        if (typeof source === "number") values[row] = source;
        else picks[row] = size.rows + source.index;
      }
      return [given.feed(values), indices.feed(picks)];
    });
    return (onDevice ? given.concat(onDevice, 1) : given).getRows(indices).reshape(size.rows).cast("I32");
  }

  /** I32 [rows]: the segments' tokens, with those that are `ON_DEVICE` read from the token buffer. */
  segmentTokens(tokenBuffer: StoredTensor, slots: number): Tensor {
    const sourcesOf = (segment: Segment): TokenSource[] =>
      segment.tokens.map((token, offset) =>
        token === ON_DEVICE ? { index: segment.pass?.from ?? placeOf(segment, offset, slots) } : token,
      );
    return this.tokens(this.#batch.graph.use(tokenBuffer), (segments) => segments.flatMap(sourcesOf));
  }

  /** `embedded` is F32 [width, rows]. Gives it with the segments' own embeddings in place of their tokens' rows. */
  withEmbeddings(embedded: Tensor): Tensor {
    const [width, rows] = embedded.shape;
    const [given, indices] = [embedded.graph.input("F32", [width, rows]), embedded.graph.input("I32", [rows])];
    this.#feeders.push((segments) => {
      const picks = Int32Array.from({ length: rows }, (_, row) => row);
      const parts: Float32Array[] = [];
      let [first, next] = [0, rows];
      for (const { length, embeddings = [] } of segments) {
        for (const { start, rows: own } of embeddings) {
          parts.push(own);
          for (let row = 0; row < own.length / width; row++) picks[first + start + row] = next++;
        }
        first += length;
      }
      return [given.feedStart(joined(parts)), indices.feed(picks)];
    });
    return embedded.concat(given, 1).getRows(indices);
  }

  feed(segments: readonly Segment[]): Feed[] {
    return this.#feeders.flatMap((feed) => feed(segments));
  }
}
