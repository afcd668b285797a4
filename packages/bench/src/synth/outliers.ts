import type { Random } from "../random.ts";
import { flatBlock, scaledBlocks } from "./blocks.ts";
import type { Shape } from "./shapes.ts";
import { type Floats, feedForwardNorm, type Matrix, ordinaryResidual, rowBytes, type Tensor } from "./tensors.ts";

/** Pairs of massive hidden units. They fit in the first block of a row of any type. */
const PAIRS = 16;
/** The deviation of their gate and up projections. Its square, the mean value of a unit, is past 65,504. */
const PROJECTION = 350;
/** The weight from each of those units to each massive residual channel. */
const COUPLING = 0.125;
const CHANNELS = [7, 70, 133, 250];

/**
 * Makes the FFN of the last layer but one produce values that F16 can't hold, for every token.
 *
 * A unit whose gate and up rows are both w gives (w·x)² where w·x is positive, and its partner with rows -w
 * covers the other sign. The sum over all pairs varies little between tokens. It goes to a few residual channels
 * only, and the later norms turn those down and the others up, as the norms of trained models do. Planted earlier,
 * what variation there is would compound through the layers, which the norms then hardly restrain.
 */
export function plantOutliers(tensors: Tensor[], shape: Shape, random: Random): void {
  const find = (name: string): Tensor => tensors.find((tensor) => tensor.name === `${name}.weight`)!;
  const layer = Math.max(0, shape.layers - 2);
  const [gate, up, down] = ["gate", "up", "down"].map((part) => find(`blk.${layer}.ffn_${part}`) as Matrix);

  const bits = random.bytes(PAIRS * rowBytes(gate!));
  const deviation = PROJECTION / Math.sqrt(shape.width);
  const rows = Buffer.concat([deviation, -deviation].map((signed) => scaledBlocks(gate!.type, bits, signed)));
  gate!.patches = up!.patches = [{ row: 0, data: rows }];
  down!.patches = Array.from({ length: shape.width }, (_, row) => {
    const weight = CHANNELS.includes(row) ? (row % 2 ? -COUPLING : COUPLING) : 0;
    return { row, data: flatBlock(down!.type, weight) };
  });

  const share = Math.sqrt(CHANNELS.length / shape.width);
  const rootMeanSquare = COUPLING * PAIRS * PROJECTION ** 2 * share;
  const boost = rootMeanSquare / ordinaryResidual(shape, layer + 1);
  const lastLayer = layer + 1 < shape.layers ? ["attn_norm", feedForwardNorm(shape)] : [];
  for (const name of ["output_norm", ...lastLayer.map((norm) => `blk.${layer + 1}.${norm}`)]) {
    const norm = find(name) as Floats;
    norm.values = norm.values.map((weight, channel) => weight * (CHANNELS.includes(channel) ? share : boost));
  }
}
