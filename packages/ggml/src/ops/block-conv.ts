import { ensure, ensureInteger } from "../errors.ts";
import { Tensor } from "../tensor.ts";
import { hasKernels } from "./support.ts";

export interface BlockConvInputs {
  /** [channels, taps] */
  readonly base: Tensor;
  /** [groups · taps, rows]: what each row adds to the base weights, alike for each group of consecutive channels. */
  readonly shifts: Tensor;
  /** The rows are whole blocks of this many. */
  readonly blockRows: number;
  readonly residual?: Tensor | undefined;
  /** Builds it from stock operations even where the device has a kernel. */
  readonly unfused?: boolean | undefined;
}

function unfusedConv(x: Tensor, { base, shifts, blockRows, residual }: BlockConvInputs): Tensor {
  const { graph } = x;
  const [channels, rows] = x.shape;
  const taps = base.shape[1];
  const groups = shifts.shape[0] / taps;
  const terms = Array.from({ length: taps }, (_, tap) => {
    const inBlock = Float32Array.from({ length: rows }, (_, row) => Number(row % blockRows >= tap));
    const earlier = x
      .getRows(graph.constant(Int32Array.from(inBlock, (inside, row) => row - inside * tap)))
      .mul(graph.constant(inBlock, [1, rows]));
    const shifted = earlier
      .reshape(channels / groups, groups, rows)
      .mul(shifts.slice(0, tap * groups, groups).reshape(1, groups, rows));
    return earlier.mul(base.slice(1, tap, 1)).add(shifted.reshape(channels, rows));
  });
  return [...terms, ...(residual ? [residual] : [])].reduce((sum, term) => sum.add(term));
}

/** residualᵢ + Σₜ (baseₜ + shiftᵢₜ) ⊙ xᵢ₋ₜ for `x` of [channels, rows], over the rows i − t of row i's own block. */
export function blockConv(x: Tensor, inputs: BlockConvInputs): Tensor {
  const { base, shifts, blockRows, residual } = inputs;
  const [channels, rows] = x.shape;
  const taps = base.shape[1];
  for (const tensor of [x, residual]) tensor?.expect("the input and residual of blockConv", "F32", [channels, rows]);
  base.expect("the base weights of blockConv", "F32", [channels, taps]);
  shifts.expect("the shifts of blockConv", "F32", [shifts.shape[0], rows]);
  ensureInteger("the rows of a block", blockRows, 1, rows);
  ensure(rows % blockRows === 0, () => `${rows} rows are not whole blocks of ${blockRows}`);
  ensure(
    shifts.shape[0] % taps === 0 && (channels * taps) % shifts.shape[0] === 0,
    () => `the shifts ${shifts} don't make equal groups of the base weights ${base}`,
  );
  if (inputs.unfused || !hasKernels(x.graph.device, {})) return unfusedConv(x, inputs);
  const sources = [x, base.dense(), shifts, residual];
  return new Tensor(x.graph, "F32", x.shape, { op: "blockConv", sources, params: [-1, blockRows] });
}
