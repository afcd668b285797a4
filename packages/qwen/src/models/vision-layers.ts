// The vision tower's layers, for a span of an image's patches at a time. Shapes are in ggml's order.
import {
  Activation,
  type FullKv,
  fullAttention,
  type Graph,
  planeRope,
  project,
  type StoredTensor,
  storeFullKv,
  type Tensor,
} from "@luce/ggml";
import type { TowerConfig } from "./description.ts";
import { type Grid, PATCH_SIDE, PATCH_VALUES, PATCHES_PER_TOKEN, placeOfPatch } from "./vision-grid.ts";

const EPSILON = 1e-6;
const ROPE_BASE = 10_000;

export interface TowerTensors extends FullKv {
  readonly config: TowerConfig;
  /** Those of the tower's ends, and those of the block that is being run. */
  readonly weights: Readonly<Record<string, StoredTensor>>;
  /** The residual stream: [width, patches]. */
  readonly stream: StoredTensor;
  /** The image, with one line of one patch as a row: [3 · 16, patches · 16]. */
  readonly pixels: StoredTensor;
  /** The result for one span: [outputWidth, tokens]. */
  readonly merged: StoredTensor;
}

/** Consecutive patches, in whole groups. */
export interface Span {
  readonly grid: Grid;
  readonly first: number;
  readonly count: number;
  /** Each patch's row among patches, and then each one's column. */
  readonly places: Int32Array;
}

export function spanOf(grid: Grid, first: number, count: number): Span {
  const places = new Int32Array(2 * count);
  for (let patch = 0; patch < count; patch++)
    [places[patch], places[count + patch]] = placeOfPatch(grid, first + patch);
  return { grid, first, count, places };
}

/** Writes one of the tower's stages for one span into a graph. */
export class TowerPass {
  readonly #graph: Graph;
  readonly #tensors: TowerTensors;
  readonly #span: Span;
  readonly #headSize: number;
  /** The span's part of the residual stream. */
  readonly #x: Tensor;

  constructor(graph: Graph, tensors: TowerTensors, span: Span) {
    this.#graph = graph;
    this.#tensors = tensors;
    this.#span = span;
    this.#headSize = tensors.config.width / tensors.config.heads;
    this.#x = graph.use(tensors.stream).slice(1, span.first, span.count);
  }

  #weight(name: string): Tensor {
    return this.#graph.use(this.#tensors.weights[name]!);
  }

  #product(name: string, input: Activation, residual?: Tensor): Tensor {
    return project(input, [this.#weight(`${name}.weight`)], { residual })[0];
  }

  #linear(name: string, input: Activation, residual?: Tensor): Tensor {
    return this.#product(name, input, residual).add(this.#weight(`${name}.bias`));
  }

  #norm(name: string, x: Tensor): Activation {
    return Activation.layerNorm(x, this.#weight(`${name}.weight`), this.#weight(`${name}.bias`), EPSILON);
  }

  /** The first half of a head's pairs turn by the patch's row, and the others by its column. */
  #rotated(x: Tensor): Tensor {
    return planeRope(x.heads(this.#headSize), this.#span.places, ROPE_BASE);
  }

  /** The learned table of positions, resampled to the grid: bilinear, with the corners aligned. Gives four terms. */
  #positions(): Tensor[] {
    const { grid, count, places } = this.#span;
    const { tableSide } = this.#tensors.config;
    /** For each patch along a side, its lower or its upper neighbour in the table. */
    const neighbours = (tokens: number, upper: number) =>
      Array.from({ length: 2 * tokens }, (_, position) => {
        const exact = (position * (tableSide - 1)) / (2 * tokens - 1);
        const lower = Math.floor(exact);
        return { index: Math.min(lower + upper, tableSide - 1), share: upper ? exact - lower : 1 - (exact - lower) };
      });
    return [0, 1, 2, 3].map((corner) => {
      const [down, across] = [neighbours(grid.rows, corner >> 1), neighbours(grid.columns, corner & 1)];
      const [indices, shares] = [new Int32Array(count), new Float32Array(count)];
      for (let patch = 0; patch < count; patch++) {
        const [y, x] = [down[places[patch]!]!, across[places[count + patch]!]!];
        indices[patch] = y.index * tableSide + x.index;
        shares[patch] = y.share * x.share;
      }
      const rows = this.#weight("position_embd.weight").getRows(this.#graph.constant(indices));
      return rows.mul(this.#graph.constant(shares, [1, count]));
    });
  }

  /** [PATCH_VALUES, count], from 0 to 255. */
  #patches(): Tensor {
    const { grid, count, places } = this.#span;
    const lines = new Int32Array(PATCH_SIDE * count);
    for (let patch = 0, at = 0; patch < count; patch++) {
      for (let y = 0; y < PATCH_SIDE; y++)
        lines[at++] = (PATCH_SIDE * places[patch]! + y) * 2 * grid.columns + places[count + patch]!;
    }
    return this.#graph.use(this.#tensors.pixels).getRows(this.#graph.constant(lines)).reshape(PATCH_VALUES, count);
  }

  /** x = W_patch (pixels / 127.5 − 1) + positions */
  embed(): void {
    const embedded = this.#linear("patch_embd", Activation.of(this.#patches().scale(1 / 127.5, -1)));
    this.#x.assign(this.#positions().reduce((sum, term) => sum.add(term), embedded));
  }

  /** The first half of a block. Attention is not causal, so all spans go through it before any goes on. */
  storeKeys(): void {
    const [k, v] = project(this.#norm("ln1", this.#x), [this.#weight("attn_k.weight"), this.#weight("attn_v.weight")]);
    const keys = this.#rotated(k.add(this.#weight("attn_k.bias")));
    storeFullKv(this.#tensors, this.#span.first, keys, v.add(this.#weight("attn_v.bias")).heads(this.#headSize));
  }

  /** The second half of a block: x += attention(LN(x)), and then x += FFN(LN(x)). */
  transform(scoreBytes: number): void {
    const q = this.#rotated(this.#linear("attn_q", this.#norm("ln1", this.#x)));
    const attended = fullAttention(q, this.#tensors, scoreBytes).reshape(this.#tensors.config.width, this.#span.count);
    const h = this.#linear("attn_out", Activation.of(attended), this.#x);
    const hidden = Activation.gelu(this.#product("ffn_up", this.#norm("ln2", h)), this.#weight("ffn_up.bias"));
    this.#x.assign(this.#linear("ffn_down", hidden, h));
  }

  /** Joins each group's patches into one of the language model's rows. Its GELU is the exact one. */
  merge(): void {
    const tokens = this.#span.count / PATCHES_PER_TOKEN;
    const normed = this.#norm("post_ln", this.#x).compute();
    const groups = normed.reshape(PATCHES_PER_TOKEN * this.#tensors.config.width, tokens);
    const rows = this.#linear("mm.2", Activation.of(this.#linear("mm.0", Activation.of(groups)).gelu()));
    this.#graph.use(this.#tensors.merged).slice(1, 0, tokens).assign(rows);
  }
}
