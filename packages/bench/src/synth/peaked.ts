// Weights with which a random model's probabilities are as peaked as a trained one's, and about as steady.
import type { Random } from "../random.ts";
import { WEIGHT_DEVIATION } from "./blocks.ts";
import type { Shape } from "./shapes.ts";
import type { Floats, Matrix, Tensor } from "./tensors.ts";

/**
 * The logits' deviation, in units of √(2 ln vocabulary), above which a few tokens hold most of the probability. With
 * this one the likeliest token has about 0.6 on average, and the likeliest eight 0.9.
 */
const PEAK = 1.5;
/** The deviation of attention's scores. At 1, a head averages over its whole context, and no single key matters. */
const SCORE_DEVIATION = 2;

/** A tied LM head would give the row's own token by far the largest logit. Random signs in the final norm prevent that. */
export function makePeaked(tensors: readonly Tensor[], shape: Shape, random: Random): void {
  const lmHead = tensors.find(({ name }) => name === (shape.tied ? "token_embd.weight" : "output.weight")) as Matrix;
  const lmHeadDeviation = lmHead.deviation ?? WEIGHT_DEVIATION;
  const gain = (PEAK * Math.sqrt(2 * Math.log(shape.vocabulary))) / (lmHeadDeviation * Math.sqrt(shape.width));
  const signs = random.bytes(shape.width);
  for (const norm of tensors.filter((tensor): tensor is Floats => "values" in tensor)) {
    if (norm.name.endsWith(".attn_q_norm.weight")) norm.values = norm.values.map((weight) => SCORE_DEVIATION * weight);
    if (/^output_norm|shared_head_norm/.test(norm.name))
      norm.values = norm.values.map((weight, channel) => (signs[channel]! & 1 ? gain : -gain) * weight);
  }
}
