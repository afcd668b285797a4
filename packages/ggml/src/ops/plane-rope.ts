import { ensure } from "../errors.ts";
import type { Tensor } from "../tensor.ts";

/**
 * RoPE in a plane, for x of [headSize, heads, rows]. Pairs are (i, i + headSize / 2). Pair j of the first half of them
 * turns by the row's first coordinate times base^(−4j / headSize), and pair j of the second half by its second.
 * `positions` has all first coordinates, and then all second ones.
 */
export function planeRope(x: Tensor, positions: Int32Array, base: number): Tensor {
  const [headSize, , rows] = x.expect("the input of planeRope", "F32", x.shape.slice(0, 3)).shape;
  ensure(headSize % 4 === 0 && headSize <= 1024, () => `planeRope takes heads of a multiple of 4 up to 1024, not ${x}`);
  ensure(positions.length === 2 * rows, () => `${x} needs ${2 * rows} coordinates, not ${positions.length}`);
  ensure(base > 0 && Number.isFinite(base), () => `the base of planeRope is ${base}; it must be above zero`);
  const { graph } = x;
  if (graph.device.kernels) return x.derive("planeRope", x.shape, [graph.constant(positions)], [-1, base]);
  // ggml takes four axes, and reads two.
  const axes = new Int32Array(4 * rows);
  axes.set(positions);
  return x.dense().derive("visionRope", x.shape, [graph.constant(axes)], [base]);
}
