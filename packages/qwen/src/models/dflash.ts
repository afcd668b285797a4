// DFlash: Qwen3 layers that fill in a block of mask tokens after an anchor, all at once. Their keys and values for the
// context come from the model's own hidden states. DFlash2 adds convolutions within the block, and a selector.
import { Activation, type Batch, blockConv, project, type Tensor } from "@luce/ggml";
import type { DFlash } from "./description.ts";
import {
  attend,
  type EndWeights,
  embed,
  endWeights,
  type Layer,
  type LayerTensors,
  layerAt,
  type Stream,
} from "./layers.ts";

/** `project` takes up to four matrices: the keys' and the values' of this many layers. */
const LAYERS_TO_A_PRODUCT = 2;

function layersOf({ layerConfig, visibility }: DFlash, tensors: LayerTensors, batch: Batch): Layer[] {
  return visibility.map((_, index) =>
    layerAt({ ...tensors, config: layerConfig }, batch, tensors.layers.length + index),
  );
}

/** A draft has a final norm of its own, and may have its own embedding and LM head. */
export function dflashEndWeights(tensors: LayerTensors): EndWeights {
  const prefix = `blk.${tensors.config.layers.length}.dflash.`;
  const { embedding, lmHead } = endWeights(tensors);
  return {
    embedding: tensors.weights[`${prefix}token_embd.weight`] ?? embedding,
    finalNorm: tensors.weights[`${prefix}output_norm.weight`]!,
    lmHead: tensors.weights[`${prefix}output.weight`] ?? lmHead,
  };
}

/** W_fc [taps joined] is a sum over the taps, so each is multiplied as soon as its layer has run, and need not be kept. */
export function addTap({ weight }: Layer, { x, extent }: Stream, sum: Tensor | undefined): Tensor {
  return project(Activation.of(x), [weight("dflash.tap.weight")], { residual: sum, extent, unbounded: true })[0];
}

/** Stores W_k c and W_v c in every layer, for c = rmsNorm(sum). Nothing reads the attention's result. */
export function storeContext(draft: DFlash, tensors: LayerTensors, batch: Batch, sum: Tensor): void {
  const { epsilon, attention } = draft.layerConfig;
  const layers = layersOf(draft, tensors, batch);
  const context = Activation.norm(sum, layers[0]!.weight("dflash.enc.output_norm.weight"), epsilon);
  for (let first = 0; first < layers.length; first += LAYERS_TO_A_PRODUCT) {
    const some = layers.slice(first, first + LAYERS_TO_A_PRODUCT);
    const matrices = some.flatMap(({ weight }) => [weight("attn_k.weight"), weight("attn_v.weight")]);
    const products = project(context, matrices, { extent: batch.rows });
    for (const [index, layer] of some.entries()) {
      const [k, v] = products.slice(2 * index) as [Tensor, Tensor];
      attend(layer, k.heads(attention.headSize), k, v);
    }
  }
}

/** Gives the input of a sublayer's last product. */
type Sublayer = (input: Activation) => Activation;

/** x + W_out · sublayer(rmsNorm(x)). In DFlash2, one convolution comes before the sublayer and one after W_out. */
function addSublayer(
  draft: DFlash,
  { batch, weight }: Layer,
  name: "attn" | "ffn",
  x: Tensor,
  sublayer: Sublayer,
): Tensor {
  const { conv, blockRows, layerConfig } = draft;
  const output = weight(name === "attn" ? "attn_output.weight" : "ffn_down.weight");
  const normed = Activation.norm(x, weight(`${name}_norm.weight`), layerConfig.epsilon);
  const options = { extent: batch.rows, unbounded: true };
  if (!conv) return project(sublayer(normed), [output], { ...options, residual: x })[0];

  const [shifts] = project(normed, [weight(`${name}_conv_proj.weight`)], { extent: batch.rows });
  const convolve = (side: 0 | 1, input: Tensor, residual?: Tensor): Tensor =>
    blockConv(input, {
      base: weight(`${name}_conv_base`).slice(2, side, 1),
      shifts: shifts.slice(0, side * conv.taps * conv.groups, conv.taps * conv.groups),
      blockRows,
      residual,
    });
  return convolve(1, project(sublayer(Activation.of(convolve(0, normed.compute()))), [output], options)[0], x);
}

/** The residual stream after all layers. Each segment is a block: an anchor, then masks. Row i predicts its own token. */
export function runBlocks(draft: DFlash, tensors: LayerTensors, batch: Batch, tokens: Tensor): Stream {
  const { heads, headSize } = draft.layerConfig.attention;
  const options = { extent: batch.rows, unbounded: true };
  let x = embed(dflashEndWeights(tensors), tokens);
  for (const [index, layer] of layersOf(draft, tensors, batch).entries()) {
    const { weight } = layer;
    x = addSublayer(draft, layer, "attn", x, (input) => {
      const matrices = [weight("attn_q.weight"), weight("attn_k.weight"), weight("attn_v.weight")] as const;
      const [q, k, v] = project(input, matrices, options);
      const mixed = attend(layer, q.heads(headSize), k, v, draft.visibility[index]);
      return Activation.of(mixed.reshape(heads * headSize, input.rows));
    });
    x = addSublayer(draft, layer, "ffn", x, (input) =>
      Activation.swiglu(...project(input, [weight("ffn_gate.weight"), weight("ffn_up.weight")], options)),
    );
  }
  return { x, extent: batch.rows };
}

export interface Candidates {
  /** F32 [count, rows]. In an anchor's row, all are the anchor. */
  readonly tokens: Tensor;
  /** Their logits, up to a constant for each row. */
  readonly logprobs: Tensor;
}

/**
 * DFlash2's selector, which gives each row's token as F32 [1, rows]. After token a, a row takes the candidate b with
 * the best logit_b + Σ Pred[a] ⊙ W_h h ⊙ Succ[b].
 *
 * That choice is made for every candidate of the row before, which gives a table of steps from row to row. A walk that
 * passes an anchor is on the right path from there on, so a few doublings of the table give every row its token.
 */
export function selectTokens(
  draft: DFlash,
  tensors: LayerTensors,
  batch: Batch,
  hidden: Activation,
  candidates: Candidates,
): Tensor {
  const { graph } = batch;
  const { weight } = layersOf(draft, tensors, batch)[0]!;
  const [count, rows] = candidates.tokens.shape;
  const wrapped = (row: number): number => ((row % rows) + rows) % rows;
  const byRow = (of: (row: number) => number): number[] => Array.from({ length: rows }, (_, row) => of(row));
  const codes = (name: string, tokens: Tensor): Tensor =>
    weight(`dflash.selector_${name}.weight`)
      .getRows(tokens.reshape(count * rows).cast("I32"))
      .reshape(draft.selector!.rank, count, rows);

  const before = candidates.tokens.getRows(graph.constant(Int32Array.from(byRow((row) => wrapped(row - 1)))));
  const [gate] = project(hidden, [weight("dflash.selector_hidden.weight")], { extent: batch.rows });
  const scores = codes("successor", candidates.tokens)
    .mulMat(codes("predecessor", before).mul(gate.reshape(gate.shape[0], 1, rows)))
    .add(candidates.logprobs.reshape(count, 1, rows));

  // Entry count · r + a stands for candidate a of the row before r, as it does in `before`.
  const nextRows = graph.constant(Float32Array.from(byRow((row) => count * wrapped(row + 1))), [1, 1, rows]);
  let steps = scores
    .argmax()
    .add(nextRows)
    .reshape(1, count * rows);
  let stride = 1;
  for (; stride < draft.blockRows; stride *= 2) steps = steps.getRows(steps.reshape(count * rows).cast("I32"));
  const ends = steps.getRows(graph.constant(Int32Array.from(byRow((row) => count * wrapped(row + 1 - stride)))));
  return before.reshape(1, count * rows).getRows(ends.reshape(rows).cast("I32"));
}
