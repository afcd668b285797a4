import type { Random } from "../random.ts";
import { type BlockType, scaledBlocks, WEIGHT_DEVIATION } from "./blocks.ts";
import { type QuantMix, type Role, typeChooser } from "./quants.ts";
import { ATTENTION_INTERVAL, CONV_KERNEL, DELTA_HEAD_SIZE, type Shape, SPECIAL_IDS } from "./shapes.ts";

export interface Matrix {
  name: string;
  dimensions: [columns: number, rows: number, ...experts: number[]];
  type: BlockType;
  /** The standard deviation of its values, if that is not `WEIGHT_DEVIATION`. */
  deviation?: number | undefined;
  /** Blocks that replace the random ones, from the start of a row. */
  patches?: { row: number; data: Buffer }[];
  /** Changes the random bytes of each row, for more rows than patches would suit. It replaces any patches. */
  edit?(row: Buffer, index: number): void;
}

export interface Floats {
  name: string;
  dimensions: number[];
  values: Float32Array;
}

export type Tensor = Matrix | Floats;

export function rowBytes({ dimensions: [columns], type }: Matrix): number {
  return (columns / type.values) * type.bytes;
}

export function tensorBytes(tensor: Tensor): number {
  return "type" in tensor
    ? tensor.dimensions.slice(1).reduce((a, b) => a * b, rowBytes(tensor))
    : tensor.values.byteLength;
}

export function feedForwardNorm(shape: Shape): string {
  return shape.delta ? "post_attention_norm" : "ffn_norm";
}

/** About how large the ordinary residual channels are after some layers of random weights. */
export function ordinaryResidual(shape: Shape, layers: number): number {
  const gain = (inputs: number): number => WEIGHT_DEVIATION * Math.sqrt(inputs);
  const mixer = 0.5 * gain(shape.width) * gain(shape.heads * shape.headSize);
  const feedForward = 0.55 * gain(shape.width) ** 2 * gain(shape.feedForward);
  return Math.sqrt(layers) * Math.hypot(mixer, feedForward);
}

/** The layers that Q4_K_M favours: the first and last eighths, and every third one between. */
function hasMoreBits(layer: number, layers: number): boolean {
  const eighth = Math.floor(layers / 8);
  return layer < eighth || layer >= Math.floor((7 * layers) / 8) || (layer - eighth) % 3 === 2;
}

/**
 * Random layers add nearly the same vector to every token, so a router would pick the same few experts. With "even",
 * embeddings dominate, so the token alone decides. "skewed" also sends most picks to a quarter of the experts.
 */
export const ROUTINGS = ["even", "skewed"] as const;
export type Routing = (typeof ROUTINGS)[number];
const EMBED_DEVIATION = 50;
/**
 * A peaked model's embedding, relative to what all layers add. With a smaller one, random layers amplify rounding errors
 * many times over. With this one, 8-bit inputs cost the 0.8B as much KL as they cost the real SmolLM2.
 */
const PEAKED_EMBEDDING = 2;
/** The router's rows for the favoured experts are scaled by this. */
const SKEW = 2;

/**
 * Shrinks the output rows of byte tokens and special tokens, so that greedy decoding gives words only. Stray bytes
 * are invalid UTF-8, on which llama-server fails the request, and servers differ in how they print special tokens.
 */
function suppressNonWords(output: Matrix, shape: Shape, random: Random): Matrix {
  const shrunk = (row: number, count: number) => ({
    row,
    data: scaledBlocks(output.type, random.bytes(count * rowBytes(output)), (output.deviation ?? WEIGHT_DEVIATION) / 4),
  });
  return { ...output, patches: [shrunk(0, 256), shrunk(shape.firstSpecial, SPECIAL_IDS)] };
}

/** Every tensor of the model, with the names and dimensions that llama.cpp's converter gives them. */
export function listTensors(
  shape: Shape,
  mix: QuantMix,
  { mtp, routing, peaked }: { mtp?: boolean; routing?: Routing; peaked?: boolean },
  random: Random,
): Tensor[] {
  const { width, headSize, feedForward, delta, experts } = shape;
  const typeOf = typeChooser(mix);

  function matrix(name: string, columns: number, rows: number, role: Role = "other", ...stack: number[]): Matrix {
    const type = typeOf(name, role);
    return {
      name: `${name}.weight`,
      dimensions: [columns, rows, ...stack],
      type: columns % type.values ? type.fallback! : type,
    };
  }

  function floats(name: string, dimensions: number[], mean: number, deviation: number): Floats {
    const count = dimensions.reduce((a, b) => a * b);
    return { name, dimensions, values: random.normal(count, mean, deviation) };
  }

  const norm = (name: string, size = width): Floats => floats(`${name}.weight`, [size], 1, 0.05);

  function attention(valueRole: Role): Tensor[] {
    const queries = shape.heads * headSize;
    return [
      // A hybrid's query projection also yields the output gate.
      matrix("attn_q", width, delta ? 2 * queries : queries),
      matrix("attn_k", width, shape.kvHeads * headSize),
      matrix("attn_v", width, shape.kvHeads * headSize, valueRole),
      matrix("attn_output", queries, width),
      ...(shape.architecture === "llama" ? [] : [norm("attn_q_norm", headSize), norm("attn_k_norm", headSize)]),
    ];
  }

  function deltaNet({ keyHeads, valueHeads }: NonNullable<Shape["delta"]>, valueRole: Role): Tensor[] {
    const values = valueHeads * DELTA_HEAD_SIZE;
    const channels = 2 * keyHeads * DELTA_HEAD_SIZE + values;
    return [
      matrix("attn_qkv", width, channels, valueRole),
      matrix("attn_gate", width, values),
      floats("ssm_conv1d.weight", [CONV_KERNEL, channels], 0, 0.4),
      floats("ssm_dt.bias", [valueHeads], -3, 1),
      floats("ssm_a", [valueHeads], -0.3, 0.05),
      matrix("ssm_beta", width, valueHeads),
      matrix("ssm_alpha", width, valueHeads),
      norm("ssm_norm", DELTA_HEAD_SIZE),
      matrix("ssm_out", values, width),
    ];
  }

  const feedForwardMatrices = (suffix: string, valueRole: Role, ...count: number[]): Tensor[] => [
    matrix(`ffn_gate${suffix}`, width, feedForward, "other", ...count),
    matrix(`ffn_up${suffix}`, width, feedForward, "other", ...count),
    matrix(`ffn_down${suffix}`, feedForward, width, valueRole, ...count),
  ];

  function mixture(count: number, valueRole: Role): Tensor[] {
    const router = floats("ffn_gate_inp.weight", [width, count], 0, WEIGHT_DEVIATION);
    if (routing === "skewed")
      router.values = router.values.map((value, at) => (Math.floor(at / width) % 4 === 3 ? SKEW * value : value));
    return [
      router,
      ...feedForwardMatrices("_exps", valueRole, count),
      floats("ffn_gate_inp_shexp.weight", [width], 0, WEIGHT_DEVIATION),
      ...feedForwardMatrices("_shexp", valueRole),
    ];
  }

  function block(layer: number): Tensor[] {
    const isMtp = layer === shape.layers;
    // This is the role of the matrices that give the values, and of the FFN's down projection.
    const valueRole = hasMoreBits(layer, shape.layers) ? "sensitive" : "other";
    const isRecurrent = delta && !isMtp && (layer + 1) % ATTENTION_INTERVAL !== 0;
    const tensors = [
      norm("attn_norm"),
      norm(feedForwardNorm(shape)),
      ...(isRecurrent ? deltaNet(delta, valueRole) : attention(valueRole)),
      ...(experts ? mixture(experts.count, valueRole) : feedForwardMatrices("", valueRole)),
    ];
    if (isMtp) {
      tensors.push(matrix("nextn.eh_proj", 2 * width, width));
      tensors.push(norm("nextn.enorm"), norm("nextn.hnorm"), norm("nextn.shared_head_norm"));
    }
    return tensors.map((tensor) => ({ ...tensor, name: `blk.${layer}.${tensor.name}` }));
  }

  const deviation = routing
    ? EMBED_DEVIATION
    : peaked
      ? PEAKED_EMBEDDING * ordinaryResidual(shape, shape.layers)
      : undefined;
  const embedding = (role: Role): Matrix => ({ ...matrix("token_embd", width, shape.vocabulary, role), deviation });
  return [
    ...(shape.tied ? [] : [embedding("embedding")]),
    suppressNonWords(
      shape.tied ? embedding("lmHead") : matrix("output", width, shape.vocabulary, "lmHead"),
      shape,
      random,
    ),
    norm("output_norm"),
    ...Array.from({ length: shape.layers + Number(mtp ?? false) }, (_, layer) => block(layer)).flat(),
  ];
}
