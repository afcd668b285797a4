// The forward pass of Qwen3.5 and 3.6, of Qwen3, and of Llama's layout, over a flat batch.
import { Activation, type Batch, type Extent, feedForward, project, type Tensor } from "@luce/ggml";
import type { Stage } from "./stage.ts";

/** The residual stream, [width, rows], and how many of its rows are in use. */
export interface Stream {
  readonly x: Tensor;
  readonly extent: Extent;
}

interface Layer {
  readonly stage: Stage;
  readonly batch: Batch;
  /** Its place in the stage. */
  readonly index: number;
  weight(name: string): Tensor;
}

function attention({ stage, batch, index, weight }: Layer, input: Activation): Activation {
  const { architecture, epsilon, attention } = stage.config;
  const { headSize, gated } = attention;
  const matrices = [weight("attn_q.weight"), weight("attn_k.weight"), weight("attn_v.weight")] as const;
  const [queries, k, v] = project(input, matrices, { extent: batch.rows });
  const heads = queries.heads(gated ? 2 * headSize : headSize);
  const mixed = stage.pools.attend(batch, index, {
    q: heads.slice(0, 0, headSize),
    k: k.heads(headSize),
    v: v.heads(headSize),
    norm:
      architecture === "llama"
        ? undefined
        : { q: weight("attn_q_norm.weight"), k: weight("attn_k_norm.weight"), epsilon },
    rope: { base: attention.ropeBase, dimensions: attention.ropeDimensions, pairing: attention.ropePairing },
  });
  return gated
    ? Activation.sigmoidGate(mixed, heads.slice(0, headSize, headSize))
    : Activation.of(mixed.reshape(attention.heads * headSize, input.rows));
}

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

function mix(layer: Layer, { x, extent }: Stream): Stream {
  const { config, layers } = layer.stage;
  const input = Activation.norm(x, layer.weight("attn_norm.weight"), config.epsilon);
  const [mixer, output] =
    config.layers[layers[layer.index]!] === "attention"
      ? [attention, "attn_output.weight"]
      : [deltaNet, "ssm_out.weight"];
  return { x: project(mixer(layer, input), [layer.weight(output)], { residual: x, extent })[0], extent };
}

function transform({ stage, weight }: Layer, { x, extent }: Stream): Stream {
  const input = Activation.norm(x, weight("ffn_norm.weight"), stage.config.epsilon);
  const weights = { gate: weight("ffn_gate.weight"), up: weight("ffn_up.weight"), down: weight("ffn_down.weight") };
  return { x: feedForward(input, weights, { residual: x, extent }), extent };
}

export function embed({ weights }: Stage, batch: Batch, tokens: Tensor): Stream {
  return { x: batch.graph.use(weights["token_embd.weight"]!).getRows(tokens), extent: batch.rows };
}

/** `keep` picks the rows whose output is wanted. Nothing after the stage's last mixer needs the others. */
export function runLayers(stage: Stage, batch: Batch, input: Stream, keep: (stream: Stream) => Stream): Stream {
  return stage.layers.reduce((stream, number, index) => {
    const weight = (name: string): Tensor => batch.graph.use(stage.weights[`blk.${number}.${name}`]!);
    const layer = { stage, batch, index, weight };
    const mixed = mix(layer, stream);
    return transform(layer, index === stage.layers.length - 1 ? keep(mixed) : mixed);
  }, input);
}

export function logitsOf({ config, weights }: Stage, { x, extent }: Stream): Tensor {
  const input = Activation.norm(x, x.graph.use(weights["output_norm.weight"]!), config.epsilon);
  return project(input, [x.graph.use(weights["output.weight"] ?? weights["token_embd.weight"]!)], { extent })[0];
}
