// @ts-nocheck: scripts import this file, and tests need no annotations.
// A random hybrid with the head sizes that GPU kernels take, and rows that every weight type divides.
import { byteSize, quantize } from "@luce/ggml";
import { asF32 } from "../../src/formats/weights.ts";
import type { ModelDescription } from "../../src/models/description.ts";
import { isMatrix } from "../../src/models/layout.ts";
import { seededIntegers } from "./tiny-models.ts";

export const VOCABULARY = 288;

const base = {
  architecture: "qwen35",
  vocabulary: VOCABULARY,
  width: 256,
  ffnWidth: 256,
  contextLength: 1024,
  epsilon: 1e-6,
  layers: ["delta", "attention"],
  attention: {
    heads: 4,
    kvHeads: 2,
    headSize: 64,
    gated: true,
    qkNorm: true,
    ropeBase: 1e5,
    ropeDimensions: 16,
    ropePairing: "halves",
  },
  delta: { keyHeads: 1, valueHeads: 2, headSize: 128, convKernel: 4 },
};

const square = (...names) => Object.fromEntries(names.map((name) => [`${name}.weight`, [256, 256]]));
const EXPERTS = { count: 8, picks: 2, sharedWidth: 256 };
const stacks = Object.fromEntries(
  ["gate", "up", "down"].map((name) => [`ffn_${name}_exps.weight`, [256, 256, EXPERTS.count]]),
);
const feedForward = {
  dense: square("ffn_gate", "ffn_up", "ffn_down"),
  mixture: {
    "ffn_gate_inp.weight": [256, EXPERTS.count],
    "ffn_gate_inp_shexp.weight": [256],
    ...stacks,
    ...square("ffn_gate_shexp", "ffn_up_shexp", "ffn_down_shexp"),
  },
};
const mixers = {
  delta: {
    ...square("attn_gate", "ssm_out"),
    "attn_qkv.weight": [256, 512],
    "ssm_conv1d.weight": [4, 512],
    "ssm_alpha.weight": [256, 2],
    "ssm_beta.weight": [256, 2],
    ssm_a: [2],
    "ssm_dt.bias": [2],
    "ssm_norm.weight": [128],
  },
  attention: {
    ...square("attn_output"),
    "attn_q.weight": [256, 512],
    "attn_k.weight": [256, 128],
    "attn_v.weight": [256, 128],
    "attn_q_norm.weight": [64],
    "attn_k_norm.weight": [64],
  },
};
mixers.head = {
  ...mixers.attention,
  "nextn.eh_proj.weight": [512, 256],
  ...Object.fromEntries(["enorm", "hnorm", "shared_head_norm"].map((name) => [`nextn.${name}.weight`, [256]])),
};

/** A GPU packs gates only for a multiple of eight heads. */
const EIGHT_HEADS = {
  "attn_gate.weight": [256, 1024],
  "ssm_out.weight": [1024, 256],
  "attn_qkv.weight": [256, 1280],
  "ssm_conv1d.weight": [4, 1280],
  "ssm_alpha.weight": [256, 8],
  "ssm_beta.weight": [256, 8],
  ssm_a: [8],
  "ssm_dt.bias": [8],
};

function shapesOf(layers, experts, packedGates) {
  const more = { delta: packedGates ? EIGHT_HEADS : {} };
  const everyLayer = {
    "attn_norm.weight": [256],
    "ffn_norm.weight": [256],
    ...feedForward[experts ? "mixture" : "dense"],
  };
  return [
    ["token_embd.weight", [256, VOCABULARY]],
    ["output.weight", [256, VOCABULARY]],
    ["output_norm.weight", [256]],
    ...layers.flatMap((mixer, index) =>
      Object.entries({ ...everyLayer, ...mixers[mixer], ...more[mixer] }).map(([name, shape]) => [
        `blk.${index}.${name}`,
        shape,
      ]),
    ),
  ];
}

/** The quantisers of these types take up to half a minute to start. Any bits are a valid block, given an F16 step. */
const SET_STEP = {
  ...Object.fromEntries(["IQ2_XXS", "IQ2_XS", "IQ2_S"].map((type) => [type, (block) => block.writeUInt16LE(0x1500)])),
  IQ1_S: (block) => block.writeUInt16LE(0x2000),
  // Here the step is spread over the top nibbles of the last four words.
  IQ1_M: (block) =>
    block.set(
      [0, 0, 0, 2].flatMap((nibble, i) => [block[48 + 2 * i], nibble << 4]),
      48,
    ),
};

function randomBlocks(type, count, next) {
  const blocks = Array.from({ length: count }, () => Buffer.from(new Uint8Array(byteSize(type, [256])).map(next)));
  for (const block of blocks) SET_STEP[type](block);
  return Buffer.concat(blocks);
}

/** The same values, which the CPU then multiplies by without rounding its inputs. */
export function inF32({ config, weights, draftHead }: ModelDescription): ModelDescription {
  const widened = (some) => some && new Map([...some].map(([name, weight]) => [name, asF32(weight)]));
  return { config, weights: widened(weights), draftHead: widened(draftHead) };
}

/** A matrix repeats this many rows, since some types are slow to quantise. */
const DISTINCT_ROWS = 37;

/** The description of a model whose matrices have this type. With `varied`, no two rows are alike. */
export async function randomModel(
  type = "F32",
  varied = true,
  { experts = false, head = false, layers = base.layers, packedGates = false } = {},
): Promise<ModelDescription> {
  const delta = { ...base.delta, ...(packedGates && { valueHeads: 8 }) };
  const config = { ...base, layers, delta, ...(experts && { architecture: "qwen35moe", experts: EXPERTS }) };
  const shapes = shapesOf(head ? [...layers, "head"] : layers, experts, packedGates);
  const next = seededIntegers(3);
  const weights = new Map();
  for (const [name, shape] of shapes) {
    const [columns, rows] = [shape[0], (shape[1] ?? 1) * (shape[2] ?? 1)];
    const matrix = isMatrix(name, shape);
    const [centre, reach] =
      matrix || name.includes("gate_inp")
        ? [0, 0.11]
        : name.endsWith("ssm_a")
          ? [-0.05, 0.04]
          : rows > 1
            ? [0, 1]
            : [1, 0.5];
    const distinct = varied ? rows : Math.min(rows, DISTINCT_ROWS);
    const values = Float32Array.from({ length: columns * distinct }, () => centre + reach * (next() / 2 ** 31 - 1));
    const stored = matrix ? type : "F32";
    const some = stored in SET_STEP ? randomBlocks(stored, distinct, next) : await quantize(stored, values, columns);
    const bytes = Buffer.alloc((some.length / distinct) * rows, some);
    weights.set(name, { type: stored, shape, read: async () => bytes });
  }
  const part = (inHead) =>
    new Map([...weights].filter(([name]) => name.startsWith(`blk.${layers.length}.`) === inHead));
  return { config, weights: part(false), draftHead: head ? part(true) : undefined };
}
