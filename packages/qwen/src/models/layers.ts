// The forward pass of Qwen3.5 and 3.6, of Qwen3, and of Llama's layout, over a flat batch.
import {
  Activation,
  type Batch,
  type ExpertCache,
  type Extent,
  type FeedForwardWeights,
  feedForward,
  mixtureOfExperts,
  project,
  type StoredTensor,
  type StreamedWeights,
  type Tensor,
  type Visibility,
} from "@luce/ggml";
import type { LayerMemory, Pools } from "@luce/kv/attention";
import type { EngineOptions } from "../api.ts";
import type { ModelConfig } from "./description.ts";

/** What the graph of some consecutive layers reads on their device. */
export interface LayerTensors {
  readonly config: ModelConfig;
  /** The model's numbers for the layers, in the order of the pools. A draft model's layers follow them there. */
  readonly layers: readonly number[];
  readonly weights: Readonly<Record<string, StoredTensor>>;
  /** In the same order, if the experts are not among the weights. */
  readonly expertCache?: ExpertCache | undefined;
  /** The feed-forward matrices that are not among the weights, by their layer's number. */
  readonly streamedWeights?: StreamedWeights | undefined;
  readonly pools: Pools;
  readonly deltaKernel?: EngineOptions["deltaKernel"];
}

/** The residual stream, [width, rows], and how many of its rows are in use. */
export interface Stream {
  readonly x: Tensor;
  readonly extent: Extent;
}

export interface Layer {
  readonly tensors: LayerTensors;
  readonly batch: Batch;
  /** Its number in the model, and its index in the pools. */
  readonly number: number;
  readonly index: number;
  weight(name: string): Tensor;
}

/** A layer past the model's last belongs to a draft model, and is attention. */
export function mixerOf(config: ModelConfig, layer: number): ModelConfig["layers"][number] {
  return config.layers[layer] ?? "attention";
}

/** What a layer keeps for each sequence: KV pages or recurrent state. */
export function layerMemory(config: ModelConfig, layer: number, kvType: EngineOptions["kvType"] = "F16"): LayerMemory {
  const kind = mixerOf(config, layer);
  return kind === "attention" ? { kind, ...config.attention, type: kvType } : { kind, ...config.delta! };
}

/** Stores `k` and `v` in the layer's pages, and attends. `q` is split into heads already. */
export function attend(
  { tensors, batch, index, weight }: Layer,
  q: Tensor,
  k: Tensor,
  v: Tensor,
  visibility?: Visibility,
): Tensor {
  const { epsilon, attention } = tensors.config;
  return tensors.pools.attend(batch, index, {
    q,
    k: k.heads(attention.headSize),
    v: v.heads(attention.headSize),
    norm:
      attention.qkNorm === false
        ? undefined
        : { q: weight("attn_q_norm.weight"), k: weight("attn_k_norm.weight"), epsilon },
    rope: {
      base: attention.ropeBase,
      dimensions: attention.ropeDimensions,
      pairing: attention.ropePairing,
      sections: attention.ropeSections,
    },
    ...visibility,
  });
}

/** softmax(q kᵀ / √d) v over the request's own pages. In the hybrid, each head of q brings a gate, and σ(gate) scales it. */
function attention(layer: Layer, input: Activation): Activation {
  const { tensors, batch, weight } = layer;
  const { heads, headSize, gated } = tensors.config.attention;
  const matrices = [weight("attn_q.weight"), weight("attn_k.weight"), weight("attn_v.weight")] as const;
  const [both, k, v] = project(input, matrices, { extent: batch.rows });
  const queries = both.heads(gated ? 2 * headSize : headSize);
  const mixed = attend(layer, queries.slice(0, 0, headSize), k, v);
  return gated
    ? Activation.sigmoidGate(mixed, queries.slice(0, headSize, headSize))
    : Activation.of(mixed.reshape(heads * headSize, input.rows));
}

/**
 * q, k, v = silu(conv(W x)), with q and k at unit length; β = σ(beta); g = a · softplus(alpha + dt).
 * For each token, S ← eᵍ S, then S ← S + k β (v − Sᵀk)ᵀ, and o = Sᵀq / √d. The result is silu(gate) ⊙ rmsNorm(o).
 */
function deltaNet({ tensors, batch, index, weight }: Layer, input: Activation): Activation {
  const [qkv, gate, beta, alpha] = project(
    input,
    [weight("attn_qkv.weight"), weight("attn_gate.weight"), weight("ssm_beta.weight"), weight("ssm_alpha.weight")],
    { extent: batch.rows },
  );
  const mixed = tensors.pools.recur(batch, index, {
    qkv,
    alpha,
    beta,
    convWeight: weight("ssm_conv1d.weight"),
    a: weight("ssm_a"),
    dt: weight("ssm_dt.bias"),
    decodeKernel: tensors.deltaKernel,
  });
  return Activation.gatedNorm(mixed, gate.heads(mixed.shape[0]), weight("ssm_norm.weight"), tensors.config.epsilon);
}

/** x + W_out · mixer(rmsNorm(x)) */
export function mix(layer: Layer, { x, extent }: Stream): Stream {
  const { config } = layer.tensors;
  const input = Activation.norm(x, layer.weight("attn_norm.weight"), config.epsilon);
  const [mixer, output] =
    mixerOf(config, layer.number) === "attention" ? [attention, "attn_output.weight"] : [deltaNet, "ssm_out.weight"];
  return { x: project(mixer(layer, input), [layer.weight(output)], { residual: x, extent })[0], extent };
}

/** x + W_down (silu(W_gate h) ⊙ W_up h) for h = rmsNorm(x), or that summed over the picked experts and a shared one. */
export function transform({ tensors, batch, number, index, weight }: Layer, { x, extent }: Stream): Stream {
  const { epsilon, experts } = tensors.config;
  const input = Activation.norm(x, weight("ffn_norm.weight"), epsilon);
  const matrices = (suffix: string): FeedForwardWeights => ({
    gate: weight(`ffn_gate${suffix}.weight`),
    up: weight(`ffn_up${suffix}.weight`),
    down: weight(`ffn_down${suffix}.weight`),
  });
  if (tensors.streamedWeights?.has(number)) {
    return { x: tensors.streamedWeights.feedForward(number, input, { residual: x, extent }), extent };
  }
  if (!experts) return { x: feedForward(input, matrices(""), { residual: x, extent }), extent };
  const mixture = {
    router: weight("ffn_gate_inp.weight"),
    picks: experts.picks,
    experts: tensors.expertCache?.use(batch.graph, index) ?? matrices("_exps"),
    shared: { ...matrices("_shexp"), weight: weight("ffn_gate_inp_shexp.weight") },
  };
  return { x: mixtureOfExperts(input, mixture, { residual: x, extent }), extent };
}

export function layerAt(tensors: LayerTensors, batch: Batch, index: number): Layer {
  const number = tensors.layers[0]! + index;
  return {
    tensors,
    batch,
    number,
    index,
    weight: (name) => batch.graph.use(tensors.weights[`blk.${number}.${name}`]!),
  };
}

/** The weights outside the layers. */
export interface EndWeights {
  readonly embedding: StoredTensor;
  readonly finalNorm: StoredTensor;
  readonly lmHead: StoredTensor;
}

/** Only the first stage has the embedding, and only the last the other two. A tied LM head is the embedding. */
export function endWeights({ weights }: LayerTensors): EndWeights {
  const embedding = weights["token_embd.weight"]!;
  return { embedding, finalNorm: weights["output_norm.weight"]!, lmHead: weights["output.weight"] ?? embedding };
}

export function embed({ embedding }: EndWeights, tokens: Tensor): Tensor {
  return tokens.graph.use(embedding).getRows(tokens);
}

export function finalNorm({ epsilon }: ModelConfig, weights: EndWeights, x: Tensor): Activation {
  return Activation.norm(x, x.graph.use(weights.finalNorm), epsilon);
}

export function logitsOf(config: ModelConfig, weights: EndWeights, { x, extent }: Stream): Tensor {
  return project(finalNorm(config, weights, x), [x.graph.use(weights.lmHead)], { extent, precise: true })[0];
}
