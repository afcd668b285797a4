import { ensure } from "../errors.ts";
import type { Extent, Graph } from "../graph.ts";
import { Tensor } from "../tensor.ts";
import { defaultHint, hintFor, keyOf, type ProductHint, tileHolding } from "../tuning/table.ts";
import { Activation, halveSwiglu } from "./activation.ts";
import { aligned } from "./support.ts";

export interface ProjectOptions {
  /** Added to the product, of which there must be one. */
  readonly residual?: Tensor | undefined;
  readonly extent?: Extent | undefined;
  /** @internal In place of the device's table. */
  readonly hint?: ProductHint;
}

const maxMatrices = 4;

/** The types that ggml's GPU back end turns into F16. F32 keeps its precision, and so stays with ggml. */
const widens = /^(B?F16|Q[2-6]_K|Q[45]_[01]|Q8_0|IQ\d_[A-Z]+|MXFP4)$/;

function isPacked(matrix: Tensor): boolean {
  return matrix.node.stored?.layout === "packed";
}

function takesOwnRoute(matrix: Tensor, rows: number): boolean {
  if (isPacked(matrix)) return true;
  const [columns, count] = matrix.shape;
  const fits = matrix.node.stored && columns % 32 === 0 && count % 8 === 0 && (columns * count) % 256 === 0;
  return Boolean(matrix.graph.device.gpuProducts && rows > defaultHint.narrowRows && fits && widens.test(matrix.type));
}

function hintOf(matrices: readonly Tensor[], options: ProjectOptions): ProductHint {
  const { graph, shape } = matrices[0]!;
  const heights = matrices.map(({ type, shape }) => ({ type, height: shape[1] }));
  return options.hint ?? hintFor(graph.device.tuning, keyOf(shape[0], heights));
}

/** The results side by side. `halves` is an activation in half precision. F16 results are only for `halveSwiglu`. */
function stackedProduct(halves: Tensor, matrices: readonly Tensor[], options: ProjectOptions, type = "F32"): Tensor {
  const graph: Graph = halves.graph;
  const [width, rows] = [matrices[0]!.shape[0], halves.shape[1]];
  const height = matrices.reduce((sum, { shape }) => sum + shape[1], 0);
  const { narrowRows, tiles } = hintOf(matrices, options);
  const warps = tiles.find((tile) => tile.rows === tileHolding(rows))?.warps ?? 0;
  const residual = options.residual && aligned(options.residual.dense());
  const allPacked = matrices.every(isPacked);
  const fp8 = allPacked && graph.device.products === "fp8";
  // Its memory is free again after this product, so the arena gives every product the same.
  const workspaceBytes = fp8 ? (width + 4) * (height + rows) : 2 * width * height;
  const workspace = rows <= narrowRows && allPacked ? undefined : graph.scratch(workspaceBytes);
  const packedBits = matrices.reduce((bits, matrix, index) => bits | (Number(isPacked(matrix)) << index), 0);
  return new Tensor(graph, type, [height, rows], {
    op: "product",
    sources: [halves, residual, workspace, ...matrices],
    params: [graph.extentIndex(options.extent, rows), packedBits, narrowRows, warps, Number(fp8)],
  });
}

function ownProducts(input: Activation, matrices: readonly Tensor[], options: ProjectOptions): Tensor[] {
  const halves = input.halve(matrices[0]!.graph.extentIndex(options.extent, input.rows));
  const stacked = stackedProduct(halves, matrices, options);
  let end = 0;
  return matrices.map(({ shape: [, count] }) => {
    end += count;
    return matrices.length === 1 ? stacked : stacked.slice(0, end - count, count);
  });
}

/** On the CPU, ggml's kernel for one row is bound by memory, and its tiled one wins from this many. */
const tiledRows = 32;

function plainProduct(matrix: Tensor, x: Tensor, residual: Tensor | undefined): Tensor {
  const { graph } = x;
  const rows = x.shape[1];
  const own = graph.device.products !== "ggml" && graph.device.tiles(matrix.type) && matrix.isDense;
  if (own && rows > 1 && rows < tiledRows) {
    const sources = [matrix, x.dense(), residual?.dense()];
    return new Tensor(graph, "F32", [matrix.shape[1], rows], { op: "fewRows", sources });
  }
  return residual ? matrix.mulMat(x).add(residual) : matrix.mulMat(x);
}

/**
 * Multiplies up to four [width, n] matrices by one input, giving [n, rows] for each. On a GPU with Luce's kernels they
 * run as one product; everywhere else each is its own.
 */
export function project<const Matrices extends readonly Tensor[]>(
  input: Activation,
  matrices: Matrices,
  options: ProjectOptions = {},
): { -readonly [Index in keyof Matrices]: Tensor } {
  const { residual } = options;
  const most = residual ? 1 : maxMatrices;
  ensure(matrices.length >= 1 && matrices.length <= most, () => `project takes 1 to ${most} matrices here`);
  for (const matrix of matrices) matrix.expect("a matrix of project", matrix.type, [input.width, matrix.shape[1]]);
  residual?.expect("the residual", "F32", [matrices[0]!.shape[1], input.rows]);

  const own = matrices.filter((matrix) => takesOwnRoute(matrix, input.rows));
  const ownResults = own.length ? ownProducts(input, own, options) : [];
  const x = own.length < matrices.length ? input.compute() : undefined;
  return matrices.map((matrix) => {
    if (own.includes(matrix)) return ownResults[own.indexOf(matrix)]!;
    return plainProduct(matrix, x!, residual);
  }) as { -readonly [Index in keyof Matrices]: Tensor };
}

export interface FeedForwardWeights {
  /** [width, hidden], as is `up`. */
  readonly gate: Tensor;
  readonly up: Tensor;
  /** [hidden, n] */
  readonly down: Tensor;
}

/** down · (silu(gate · input) ⊙ (up · input)). Between wide products, the values stay in half precision. */
export function feedForward(input: Activation, weights: FeedForwardWeights, options: ProjectOptions = {}): Tensor {
  const { gate, up, down } = weights;
  const { extent, residual } = options;
  const { rows, width } = input;
  const wide = rows > hintOf([gate, up], options).narrowRows;
  if (!wide || ![gate, up, down].every((matrix) => takesOwnRoute(matrix, rows))) {
    return project(Activation.swiglu(...project(input, [gate, up], { extent })), [down], options)[0];
  }
  const [hidden, height] = down.shape;
  for (const matrix of [gate, up]) matrix.expect("a matrix of feedForward", matrix.type, [width, hidden]);
  down.expect("a matrix of feedForward", down.type, [hidden, height]);
  residual?.expect("the residual", "F32", [height, rows]);
  const index = gate.graph.extentIndex(extent, rows);
  const halves = input.halve(index);
  const both = stackedProduct(halves, [gate, up], { extent }, "F16");
  return stackedProduct(halveSwiglu(both, halves, index), [down], options);
}
