// The MTP head: one more attention layer, which predicts token t + 2 from the hidden state at t and token t + 1.
import { Activation, type Batch, project, type StoredTensor, type Tensor } from "@luce/ggml";
import {
  attend,
  type EndWeights,
  embed,
  endWeights,
  type Layer,
  type LayerTensors,
  layerAt,
  mix,
  type Stream,
  transform,
} from "./layers.ts";

/** The MTP head has a final norm of its own, and may have its own embedding and LM head. */
export function mtpEndWeights(tensors: LayerTensors): EndWeights {
  const own = (name: string): StoredTensor | undefined =>
    tensors.weights[`blk.${tensors.config.layers.length}.nextn.${name}.weight`];
  const shared = endWeights(tensors);
  return {
    embedding: own("embed_tokens") ?? shared.embedding,
    finalNorm: own("shared_head_norm") ?? shared.finalNorm,
    lmHead: own("shared_head_head") ?? shared.lmHead,
  };
}

/** W_eh [rmsNorm(embed(token)); rmsNorm(hidden)] */
function mtpInput({ tensors, batch, weight }: Layer, tokens: Tensor, hidden: Tensor): Stream {
  const normed = (x: Tensor, name: string): Tensor =>
    Activation.norm(x, weight(name), tensors.config.epsilon).compute();
  const embedded = embed(mtpEndWeights(tensors), tokens);
  const joined = normed(embedded, "nextn.enorm.weight").concat(normed(hidden, "nextn.hnorm.weight"), 0);
  const extent = batch.rows;
  return { x: project(Activation.of(joined), [weight("nextn.eh_proj.weight")], { extent })[0], extent };
}

/** The MTP head's residual stream, from which the token after `tokens` is predicted. */
export function runMtpLayer(tensors: LayerTensors, batch: Batch, tokens: Tensor, hidden: Tensor): Stream {
  const layer = layerAt(tensors, batch, tensors.layers.length);
  return transform(layer, mix(layer, mtpInput(layer, tokens, hidden)));
}

/** Only fills the MTP head's KV pages. Nothing reads the attention's result, so the keys stand in for its queries. */
export function storeMtpKeys(tensors: LayerTensors, batch: Batch, tokens: Tensor, hidden: Tensor): void {
  const layer = layerAt(tensors, batch, tensors.layers.length);
  const { x, extent } = mtpInput(layer, tokens, hidden);
  const input = Activation.norm(x, layer.weight("attn_norm.weight"), tensors.config.epsilon);
  const [k, v] = project(input, [layer.weight("attn_k.weight"), layer.weight("attn_v.weight")], { extent });
  attend(layer, k.heads(tensors.config.attention.headSize), k, v);
}
