// The forward pass of Qwen3.5 and 3.6, of Qwen3, and of Llama's layout, over a flat batch.
import {
  Activation,
  type Batch,
  type Extent,
  type FeedForwardWeights,
  feedForward,
  mixtureOfExperts,
  project,
  type Tensor,
} from "@luce/ggml";
import { mixerOf, type Stage } from "../runtime/stage.ts";

/** The residual stream, [width, rows], and how many of its rows are in use. */
export interface Stream {
  readonly x: Tensor;
  readonly extent: Extent;
}

interface Layer {
  readonly stage: Stage;
  readonly batch: Batch;
  /** Its place in the model, and in the stage. */
  readonly number: number;
  readonly index: number;
  weight(name: string): Tensor;
}

/** `q` is split into heads already. */
function attend({ stage, batch, index, weight }: Layer, q: Tensor, k: Tensor, v: Tensor): Tensor {
  const { architecture, epsilon, attention } = stage.config;
  return stage.pools.attend(batch, index, {
    q,
    k: k.heads(attention.headSize),
    v: v.heads(attention.headSize),
    norm:
      architecture === "llama"
        ? undefined
        : { q: weight("attn_q_norm.weight"), k: weight("attn_k_norm.weight"), epsilon },
    rope: { base: attention.ropeBase, dimensions: attention.ropeDimensions, pairing: attention.ropePairing },
  });
}

/** softmax(q kᵀ / √d) v over the request's own pages. In the hybrid, each head of q brings a gate, and σ(gate) scales it. */
function attention(layer: Layer, input: Activation): Activation {
  const { stage, batch, weight } = layer;
  const { heads, headSize, gated } = stage.config.attention;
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
function deltaNet({ stage, batch, index, weight }: Layer, input: Activation): Activation {
  const [qkv, gate, beta, alpha] = project(
    input,
    [weight("attn_qkv.weight"), weight("attn_gate.weight"), weight("ssm_beta.weight"), weight("ssm_alpha.weight")],
    { extent: batch.rows },
  );
  const mixed = stage.pools.recur(batch, index, {
    qkv,
    alpha,
    beta,
    convWeight: weight("ssm_conv1d.weight"),
    a: weight("ssm_a"),
    dt: weight("ssm_dt.bias"),
    decodeKernel: stage.deltaKernel,
  });
  return Activation.gatedNorm(mixed, gate.heads(mixed.shape[0]), weight("ssm_norm.weight"), stage.config.epsilon);
}

/** x + W_out · mixer(rmsNorm(x)) */
function mix(layer: Layer, { x, extent }: Stream): Stream {
  const { config } = layer.stage;
  const input = Activation.norm(x, layer.weight("attn_norm.weight"), config.epsilon);
  const [mixer, output] =
    mixerOf(config, layer.number) === "attention" ? [attention, "attn_output.weight"] : [deltaNet, "ssm_out.weight"];
  return { x: project(mixer(layer, input), [layer.weight(output)], { residual: x, extent })[0], extent };
}

/** x + W_down (silu(W_gate h) ⊙ W_up h) for h = rmsNorm(x), or that summed over the picked experts and a shared one. */
function transform({ stage, batch, index, weight }: Layer, { x, extent }: Stream): Stream {
  const { epsilon, experts } = stage.config;
  const input = Activation.norm(x, weight("ffn_norm.weight"), epsilon);
  const matrices = (suffix: string): FeedForwardWeights => ({
    gate: weight(`ffn_gate${suffix}.weight`),
    up: weight(`ffn_up${suffix}.weight`),
    down: weight(`ffn_down${suffix}.weight`),
  });
  if (!experts) return { x: feedForward(input, matrices(""), { residual: x, extent }), extent };
  const mixture = {
    router: weight("ffn_gate_inp.weight"),
    picks: experts.picks,
    experts: stage.expertCache?.use(batch.graph, index) ?? matrices("_exps"),
    shared: { ...matrices("_shexp"), weight: weight("ffn_gate_inp_shexp.weight") },
  };
  return { x: mixtureOfExperts(input, mixture, { residual: x, extent }), extent };
}

function layerAt(stage: Stage, batch: Batch, index: number): Layer {
  const number = stage.layers[0]! + index;
  return { stage, batch, number, index, weight: (name) => batch.graph.use(stage.weights[`blk.${number}.${name}`]!) };
}

/** The draft head has a final norm of its own, and may have its own embedding and LM head. */
type Whose = "model" | "draft";

const DRAFT_HEADS_OWN = { token_embd: "embed_tokens", output_norm: "shared_head_norm", output: "shared_head_head" };

function globalWeight(
  { config, weights }: Stage,
  { graph }: Pick<Tensor, "graph">,
  name: keyof typeof DRAFT_HEADS_OWN,
  whose: Whose,
): Tensor {
  const own =
    whose === "draft" ? weights[`blk.${config.layers.length}.nextn.${DRAFT_HEADS_OWN[name]}.weight`] : undefined;
  return graph.use(own ?? weights[`${name}.weight`] ?? weights["token_embd.weight"]!);
}

export function embed(stage: Stage, batch: Batch, tokens: Tensor, whose: Whose = "model"): Stream {
  return { x: globalWeight(stage, tokens, "token_embd", whose).getRows(tokens), extent: batch.rows };
}

/** `keep` picks the rows whose output is wanted. Nothing after the stage's last mixer needs the others. */
export function runLayers(stage: Stage, batch: Batch, input: Stream, keep: (stream: Stream) => Stream): Stream {
  return stage.layers.reduce((stream, _, index) => {
    const layer = layerAt(stage, batch, index);
    const mixed = mix(layer, stream);
    return transform(layer, index === stage.layers.length - 1 ? keep(mixed) : mixed);
  }, input);
}

export function finalNorm(stage: Stage, x: Tensor, whose: Whose): Tensor {
  return Activation.norm(x, globalWeight(stage, x, "output_norm", whose), stage.config.epsilon).compute();
}

export function logitsOf(stage: Stage, { x, extent }: Stream, whose: Whose): Tensor {
  const input = Activation.norm(x, globalWeight(stage, x, "output_norm", whose), stage.config.epsilon);
  return project(input, [globalWeight(stage, x, "output", whose)], { extent })[0];
}

/** What enters the MTP head at a position: its final hidden state, and the token after it. */
function draftInput({ stage, batch, weight }: Layer, tokens: Tensor, hidden: Tensor): Stream {
  const normed = (x: Tensor, name: string): Tensor => Activation.norm(x, weight(name), stage.config.epsilon).compute();
  const { x: embedded, extent } = embed(stage, batch, tokens, "draft");
  const joined = normed(embedded, "nextn.enorm.weight").concat(normed(hidden, "nextn.hnorm.weight"), 0);
  return { x: project(Activation.of(joined), [weight("nextn.eh_proj.weight")], { extent })[0], extent };
}

/** The MTP head's stream for the token after `tokens`. */
export function draftLayer(stage: Stage, batch: Batch, tokens: Tensor, hidden: Tensor): Stream {
  const layer = layerAt(stage, batch, stage.layers.length);
  return transform(layer, mix(layer, draftInput(layer, tokens, hidden)));
}

/** Only stores the head's keys and values. Nothing reads the attention, so the keys stand in for its queries. */
export function storeDraftKeys(stage: Stage, batch: Batch, tokens: Tensor, hidden: Tensor): void {
  const layer = layerAt(stage, batch, stage.layers.length);
  const { x, extent } = draftInput(layer, tokens, hidden);
  const input = Activation.norm(x, layer.weight("attn_norm.weight"), stage.config.epsilon);
  const [k, v] = project(input, [layer.weight("attn_k.weight"), layer.weight("attn_v.weight")], { extent });
  attend(layer, k.heads(stage.config.attention.headSize), k, v);
}
