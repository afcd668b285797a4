import { ensure } from "../errors.ts";
import type { Extent, Graph } from "../graph.ts";
import { Tensor } from "../tensor.ts";
import type { ProductHint } from "../tuning/table.ts";
import { Activation, halveSwiglu, roundRows } from "./activation.ts";
import { type ProductPlan, planProduct, specOf, takesFewRows, takesLoneRow, takesProductNode } from "./route.ts";
import { aligned, heightOf } from "./support.ts";
import { areShort, canGate, groupByForm, tiledNode, tilingIn } from "./tiled.ts";

export interface ProjectOptions {
  /** Added to the product, of which there must be one. */
  readonly residual?: Tensor | undefined;
  readonly extent?: Extent | undefined;
  /** For `project`: the input may be past the range of F16. Luce's GPU products always take that, and ggml's only so. */
  readonly unbounded?: boolean | undefined;
  /** Keeps Luce's GPU products in F16, where they would be in 8-bit integers. */
  readonly precise?: boolean | undefined;
  /** @internal In place of the device's table for the narrow and wide routes, which are then the only ones. */
  readonly hint?: ProductHint;
}

const maxMatrices = 4;

function isFused(matrix: Tensor, rows: number): boolean {
  return matrix.node.stored !== undefined && takesProductNode(matrix.graph.device, specOf(matrix), rows);
}

function isF32({ type }: Tensor): boolean {
  return type === "F32";
}

/** A bit for each matrix of which `test` holds, as a node's parameter. */
export function bitsOf(matrices: readonly Tensor[], test: (matrix: Tensor) => boolean): number {
  return matrices.reduce((bits, matrix, index) => bits | (Number(test(matrix)) << index), 0);
}

export function isPackedTensor({ node }: Tensor): boolean {
  return node.stored?.layout === "packed";
}

function planOf(matrices: readonly Tensor[], rows: number, { hint }: ProjectOptions): ProductPlan {
  return planProduct(matrices[0]!.graph.device, matrices.map(specOf), rows, hint);
}

/**
 * One product node, whose result has those of the matrices side by side. `halves` is an activation in half precision.
 * Only the wide routes give a result in F16, and only `halveSwiglu` reads one.
 */
function productNode(halves: Tensor, matrices: readonly Tensor[], options: ProjectOptions, type = "F32"): Tensor {
  const graph: Graph = halves.graph;
  const [width, rows] = [matrices[0]!.shape[0], halves.shape[1]];
  const plan = planOf(matrices, rows, options);
  const narrowRows = type === "F16" ? 0 : plan.narrowRows;
  const fp8 = plan.wide === "Luce FP8";
  // The wide route splits an F32 weight into two F16 terms, and the second ones get columns of their own at the end.
  const height = heightOf(matrices) + (rows > narrowRows ? heightOf(matrices.filter(isF32)) : 0);
  const residual = options.residual && aligned(options.residual.dense());
  // The workspace is free again after this product, so the arena gives every product the same memory.
  const workspaceBytes = fp8 ? (width + 4) * (height + rows) : 2 * width * height;
  const workspace = rows <= narrowRows || plan.inPlace ? undefined : graph.scratch(workspaceBytes);
  const packedBits = bitsOf(matrices, isPackedTensor);
  return new Tensor(graph, type, [height, rows], {
    op: "product",
    sources: [halves, residual, workspace, ...matrices],
    params: [graph.extentIndex(options.extent, rows), packedBits, narrowRows, plan.warps, Number(fp8)],
  });
}

/** The matrices of each product node. Those in F32 come last, and have their own node where the others go to FP8. */
function groupIntoNodes(matrices: readonly Tensor[], rows: number, options: ProjectOptions): Tensor[][] {
  const [others, exact] = [matrices.filter((matrix) => !isF32(matrix)), matrices.filter(isF32)];
  const plan = others.length && exact.length ? planOf(others, rows, options) : undefined;
  return plan?.wide === "Luce FP8" && rows > plan.narrowRows ? [others, exact] : [[...others, ...exact]];
}

/** Each matrix with its columns of a node's result. */
function sliced(all: Tensor, matrices: readonly Tensor[]): [Tensor, Tensor][] {
  return matrices.map((matrix, index) => {
    const height = matrix.shape[1];
    return [matrix, height === all.shape[0] ? all : all.slice(0, heightOf(matrices.slice(0, index)), height)];
  });
}

function halfProducts(halves: Tensor, matrices: readonly Tensor[], options: ProjectOptions): [Tensor, Tensor][] {
  // A node adds only a residual of its own shape, and one with F32 matrices can have more columns.
  const addedLater = matrices.some(isF32) ? options.residual : undefined;
  return groupIntoNodes(matrices, halves.shape[1], options)
    .flatMap((group) =>
      sliced(productNode(halves, group, addedLater ? { ...options, residual: undefined } : options), group),
    )
    .map(([matrix, result]) => [matrix, addedLater ? result.add(addedLater) : result]);
}

function fusedProducts(input: Activation, matrices: readonly Tensor[], options: ProjectOptions): Map<Tensor, Tensor> {
  const extent = matrices[0]!.graph.extentIndex(options.extent, input.rows);
  const isLone = !options.hint && takesLoneRow(matrices[0]!.graph.device, matrices.map(specOf), input.rows);
  const ofLoneRow = isLone && input.loneRowProduct(matrices, options.residual, extent);
  if (ofLoneRow) return new Map(sliced(ofLoneRow, matrices));
  const byForm = groupByForm(matrices, input.rows, options);
  // An input that is wanted in F16 too is rounded from that, which is less to read.
  const halves = byForm.has(undefined) ? input.halve(extent) : undefined;
  const leftOver = byForm.size > 1 && areShort(byForm.get(undefined) ?? []);
  const products = [...byForm].flatMap(([form, group]) => {
    if (!form)
      return halfProducts(halves!, group, leftOver ? { ...options, hint: { narrowRows: 0, tiles: [] } } : options);
    const rounded = halves ? roundRows(halves, extent, form) : input.round(extent, form, group);
    return sliced(tiledNode(rounded, group, options), group);
  });
  return new Map(products);
}

function separateProduct(matrix: Tensor, x: Tensor, residual: Tensor | undefined): Tensor {
  const { graph } = x;
  const rows = x.shape[1];
  if (matrix.isDense && takesFewRows(graph.device, specOf(matrix), rows)) {
    const sources = [matrix, x.dense(), residual?.dense()];
    return new Tensor(graph, "F32", [matrix.shape[1], rows], { op: "fewRows", sources });
  }
  return residual ? matrix.mulMat(x).add(residual) : matrix.mulMat(x);
}

/** Gives the function that multiplies one matrix by `x`. An unbounded `x` goes in with each row at unit size. */
function separateProducts(x: Tensor, { residual, unbounded }: ProjectOptions): (matrix: Tensor) => Tensor {
  if (!unbounded) return (matrix) => separateProduct(matrix, x, residual);
  const unit = x.rmsNorm(1e-30);
  const sizes = unit
    .mul(x)
    .sum()
    .scale(1 / x.shape[0]);
  return (matrix) => {
    const product = separateProduct(matrix, unit, undefined).mul(sizes);
    return residual ? product.add(residual) : product;
  };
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
  const limit = residual ? 1 : maxMatrices;
  ensure(matrices.length >= 1 && matrices.length <= limit, () => `project takes 1 to ${limit} matrices here`);
  for (const matrix of matrices) matrix.expect("a matrix of project", matrix.type, [input.width, matrix.shape[1]]);
  residual?.expect("the residual", "F32", [matrices[0]!.shape[1], input.rows]);

  const fused = matrices.filter((matrix) => isFused(matrix, input.rows));
  const results = fused.length ? fusedProducts(input, fused, options) : undefined;
  const separate = fused.length < matrices.length ? separateProducts(input.compute(), options) : undefined;
  return matrices.map((matrix) => results?.get(matrix) ?? separate!(matrix)) as {
    -readonly [Index in keyof Matrices]: Tensor;
  };
}

export interface FeedForwardWeights {
  /** [width, hidden], as is `up`. */
  readonly gate: Tensor;
  readonly up: Tensor;
  /** [hidden, n] */
  readonly down: Tensor;
}

/** down · (silu(gate · input) ⊙ (up · input)). Between products of many rows, the values have 16 bits. */
export function feedForward(input: Activation, weights: FeedForwardWeights, options: ProjectOptions = {}): Tensor {
  const { gate, up, down } = weights;
  const { extent, residual, precise } = options;
  const { rows, width } = input;
  const all = [gate, up, down];
  const [ofGate, ofUp, ofDown] = all.map((matrix) => tilingIn(matrix, rows, options));
  const tiled = ofGate && ofDown && canGate(gate, up, rows, options);
  const wide = !(ofGate || ofUp || ofDown) && rows > planOf([gate, up], rows, options).narrowRows;
  if (!tiled && !(wide && all.every((matrix) => isFused(matrix, rows) && !isF32(matrix)))) {
    return project(Activation.swiglu(...project(input, [gate, up], { extent, precise })), [down], options)[0];
  }
  const [hidden, height] = down.shape;
  for (const matrix of [gate, up]) matrix.expect("a matrix of feedForward", matrix.type, [width, hidden]);
  down.expect("a matrix of feedForward", down.type, [hidden, height]);
  residual?.expect("the residual", "F32", [height, rows]);
  const index = gate.graph.extentIndex(extent, rows);
  if (tiled) {
    const gated = tiledNode(input.round(index, ofGate.form, [gate, up]), [gate, up], { extent, precise }, "BF16");
    return tiledNode(roundRows(gated, index, ofDown.form, { setsOutliersApart: true }), [down], options);
  }
  const halves = input.halve(index);
  const both = productNode(halves, [gate, up], { extent }, "F16");
  return productNode(halveSwiglu(both, halves, index), [down], options);
}
