// The nodes of a tiled product by dense matrices. `native/gpu/tiled/` has its kernels.
import type { Extent } from "../graph.ts";
import { Tensor } from "../tensor.ts";
import { hasOutliers } from "./activation.ts";
import { type InputForm, inputForms, specOf, type Tiling, tilingOf } from "./route.ts";
import { aligned, heightOf } from "./support.ts";

/** Those of `ProjectOptions` that bear on a tiled product. With a hint, there is none. */
interface TiledOptions {
  readonly residual?: Tensor | undefined;
  readonly extent?: Extent | undefined;
  readonly precise?: boolean | undefined;
  readonly hint?: unknown;
}

export function tilingIn(matrix: Tensor, rows: number, { precise, hint }: TiledOptions): Tiling | undefined {
  const kept = matrix.node.stored?.rounded !== undefined;
  return hint ? undefined : tilingOf(matrix.graph.device, specOf(matrix), rows, { precise, kept });
}

/** On so few weight rows, Luce's kernels would mostly join partial sums, and the BLAS library is faster. */
export function areShort(matrices: readonly Tensor[]): boolean {
  return heightOf(matrices) <= 256;
}

/** The matrices of each tiled product, and under `undefined` the others. Short ones get no tiled product of their own. */
export function groupByForm(
  matrices: readonly Tensor[],
  rows: number,
  options: TiledOptions,
): Map<InputForm | undefined, Tensor[]> {
  const formOf = (matrix: Tensor): InputForm | undefined => tilingIn(matrix, rows, options)?.form;
  const inHalves = matrices.filter((matrix) => formOf(matrix) === "halves");
  const dropsHalves = inHalves.length < matrices.length && areShort(inHalves);
  return Map.groupBy(matrices, (matrix) => (dropsHalves && inHalves.includes(matrix) ? undefined : formOf(matrix)));
}

/** Whether one product can gate `up` by `gate`. A warp then multiplies by both, with the code of one type. */
export function canGate(gate: Tensor, up: Tensor, rows: number, options: TiledOptions): boolean {
  const [first, second] = [gate, up].map((matrix) => tilingIn(matrix, rows, options));
  if (!first || first.form !== second?.form) return false;
  return gate.type === up.type || (first.roundsFirst && second.roundsFirst);
}

function roundedWeights(matrix: Tensor): Tensor {
  const kept = matrix.node.stored?.rounded;
  if (kept) return matrix.graph.use(kept);
  return new Tensor(matrix.graph, "I8", matrix.shape, { op: "roundWeights", sources: [matrix], params: [-1] });
}

/**
 * One product by matrices that take the form of `input`, with their results side by side. A node in BF16 has a gate and
 * its matrix, and gives silu(gate) ⊙ that one's result.
 */
export function tiledNode(input: Tensor, matrices: readonly Tensor[], options: TiledOptions, type = "F32"): Tensor {
  const { graph } = input;
  const rows = input.shape[1];
  const tilings = matrices.map((matrix) => tilingIn(matrix, rows, options)!);
  const weights = tilings.some(({ roundsFirst }) => roundsFirst) ? matrices.map(roundedWeights) : matrices;
  // For the sums of split tiles: two for each multiprocessor, of 128 weight rows by up to 256 input rows.
  const partialSums = 2 * graph.device.kernels!.multiprocessors * 128 * Math.min(256, 64 * Math.ceil(rows / 64));
  // A gap ends the list of weights.
  const forOutliers = hasOutliers(input) ? [undefined, ...matrices] : [];
  const residual = options.residual && aligned(options.residual.dense());
  return new Tensor(graph, type, [heightOf(type === "F32" ? matrices : matrices.slice(1)), rows], {
    op: "tiledProduct",
    sources: [input, residual, graph.scratch(4 * partialSums), ...weights, ...forOutliers],
    params: [graph.extentIndex(options.extent, rows), inputForms.indexOf(tilings[0]!.form)],
  });
}
