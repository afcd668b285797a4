import { ensure } from "../errors.ts";
import type { Extent, Graph } from "../graph.ts";
import { Tensor } from "../tensor.ts";
import { defaultHint, hintFor, keyOf, type ProductHint, tileHolding } from "../tuning/table.ts";
import type { Activation } from "./activation.ts";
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
  return Boolean(matrix.graph.device.ownProducts && rows > defaultHint.narrowRows && fits && widens.test(matrix.type));
}

function ownProducts(input: Activation, matrices: readonly Tensor[], options: ProjectOptions): Tensor[] {
  const graph: Graph = matrices[0]!.graph;
  const extent = graph.extentIndex(options.extent, input.rows);
  const key = keyOf(
    input.width,
    matrices.map(({ type, shape }) => ({ type, height: shape[1] })),
  );
  const { height } = key;
  const { narrowRows, tiles } = options.hint ?? hintFor(graph.device.tuning, key);
  const warps = tiles.find(({ rows }) => rows === tileHolding(input.rows))?.warps ?? 0;
  const halves = input.halve(extent);
  const residual = options.residual && aligned(options.residual.dense());
  // Its memory is free again after this product, so the arena gives every product the same.
  const alwaysNarrow = input.rows <= narrowRows && matrices.every(isPacked);
  const workspace = alwaysNarrow ? undefined : graph.scratch(2 * input.width * height);
  const packedBits = matrices.reduce((bits, matrix, index) => bits | (Number(isPacked(matrix)) << index), 0);
  const stacked = new Tensor(graph, "F32", [height, input.rows], {
    op: "product",
    sources: [halves, residual, workspace, ...matrices],
    params: [extent, packedBits, narrowRows, warps],
  });
  let end = 0;
  return matrices.map(({ shape: [, count] }) => {
    end += count;
    return count === height ? stacked : stacked.slice(0, end - count, count);
  });
}

/**
 * Multiplies up to four [width, n] matrices by one input, giving [n, rows] for each. On a GPU with Luce's kernels they
 * run as one product; everywhere else they are ggml's own.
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
    return residual ? matrix.mulMat(x!).add(residual) : matrix.mulMat(x!);
  }) as { -readonly [Index in keyof Matrices]: Tensor };
}
