// @ts-nocheck: scripts import this file, and tests need no annotations.
// A hybrid GGUF whose weights make it say what a test scripts.
//
// Each piece of a script is a token of its own, with an embedding so large that the last norm sees nothing else, and
// the head maps it to the next piece. After any other token the stream holds only what attention found: it looks
// evenly at the whole prompt, where each cue outweighs the ones before it, and so picks the script to start.
import { join } from "node:path";
import { writeGguf } from "../../src/formats/gguf-writer.ts";
import { TokenKind } from "../../src/formats/vocabulary.ts";
import { BYTE_CHARACTERS, toByteLevel } from "../../src/frontend/text/byte-level.ts";
import { ggufMetadata, ggufTensors } from "../../src/models/gguf-export.ts";
import { PRESERVING } from "./templates.ts";
import { scratchFolder } from "./tiny-models.ts";

const CONTROL = ["<|im_end|>", "<|im_start|>", "<|endoftext|>"];
const TAGS = ["think", "tool_call", "tool_response"].flatMap((name) => [`<${name}>`, `</${name}>`]);
const END = 256;
const HEAD = 64;

/** Starts script 1 to 9 from anywhere in a prompt, unless a later one is cued too. Script 0 needs no cue. */
export const cue = (script) => String.fromCodePoint(0x540 + 64 * script);

/** The markup of a call in Qwen3.6's form, as the pieces of a script. */
export function callPieces(name, values) {
  const parameters = Object.entries(values).flatMap(([key, value]) => [
    `<parameter=${key}>\n`,
    ...[value].flat(),
    "\n</parameter>\n",
  ]);
  return ["<tool_call>", `\n<function=${name}>\n`, ...parameters, "</function>\n", "</tool_call>"];
}

function weightShapes(width, vocabulary) {
  const everyLayer = {
    attn_norm: [width],
    ffn_norm: [width],
    ffn_gate: [width, 32],
    ffn_up: [width, 32],
    ffn_down: [32, width],
  };
  const delta = {
    attn_qkv: [width, 96],
    attn_gate: [width, 32],
    ssm_out: [32, width],
    ssm_conv1d: [4, 96],
    ssm_alpha: [width, 1],
    ssm_beta: [width, 1],
    ssm_norm: [32],
  };
  const attention = {
    attn_q: [width, 2 * HEAD],
    attn_k: [width, HEAD],
    attn_v: [width, HEAD],
    attn_output: [HEAD, width],
    attn_q_norm: [HEAD],
    attn_k_norm: [HEAD],
  };
  const named = (prefix, shapes) => Object.entries(shapes).map(([name, shape]) => [`${prefix}${name}.weight`, shape]);
  return [
    ...named("", { token_embd: [width, vocabulary], output: [width, vocabulary], output_norm: [width] }),
    ...[delta, attention].flatMap((mixer, layer) => named(`blk.${layer}.`, { ...everyLayer, ...mixer })),
    ["blk.0.ssm_a", [1]],
    ["blk.0.ssm_dt.bias", [1]],
  ];
}

/** Gives the path of a model that says each script, a list of pieces of text, and then ends its turn. */
export async function writeScriptedModel(
  scripts,
  { chatTemplate = PRESERVING, path = join(scratchFolder(), "scripted.gguf") } = {},
) {
  const pieces = scripts.flatMap((script, index) =>
    script.map((text, at) => ({ text, script: index, first: at === 0, last: at === script.length - 1 })),
  );
  const fixed = [...BYTE_CHARACTERS, ...CONTROL, ...TAGS];
  const tokens = [...fixed, ...pieces.map(({ text }) => toByteLevel(text))];
  const kinds = tokens.map((token, id) =>
    id < END || id >= fixed.length ? TokenKind.normal : CONTROL.includes(token) ? TokenKind.control : TokenKind.tag,
  );
  if (pieces.some(({ text }) => Buffer.byteLength(text) < 2))
    throw new Error("a piece of one byte would be read in prompts too");

  // The stream has a dimension for each script found, for each cue, and for each piece.
  const width = 32 * Math.ceil((2 * scripts.length + pieces.length) / 32);
  const matrices = new Map(
    weightShapes(width, tokens.length).map(([name, shape]) => [
      name,
      { shape, values: new Float32Array(shape[0] * (shape[1] ?? 1)).fill(name.includes("norm") ? 1 : 0) },
    ]),
  );
  const set = (name, row, column, value) => {
    const { shape, values } = matrices.get(`${name}.weight`);
    values[row * shape[0] + column] = value;
  };
  const sure = 60 / Math.sqrt(width);
  for (const id of fixed.keys()) set("token_embd", id, 0, 0.01);
  for (let script = 1; script < scripts.length; script++) {
    set("token_embd", Buffer.from(cue(script))[0], scripts.length + script, 1);
    set("blk.1.attn_v", script, scripts.length + script, 1);
    set("blk.1.attn_output", script, script, 1000 * 8 ** script);
  }
  for (const [index, { script, first, last }] of pieces.entries()) {
    const [id, dimension] = [fixed.length + index, 2 * scripts.length + index];
    set("token_embd", id, dimension, 1e15);
    set("output", last ? END : id + 1, dimension, sure);
    if (first) set("output", id, script, sure);
  }

  const config = {
    ...{
      architecture: "qwen35",
      vocabulary: tokens.length,
      width,
      ffnWidth: 32,
      contextLength: 131_072,
      epsilon: 1e-6,
    },
    layers: ["delta", "attention"],
    attention: {
      heads: 1,
      kvHeads: 1,
      headSize: HEAD,
      gated: true,
      qkNorm: true,
      ropeBase: 1e5,
      ropeDimensions: 16,
      ropePairing: "halves",
    },
    delta: { keyHeads: 1, valueHeads: 1, headSize: 32, convKernel: 4 },
  };
  const weights = new Map(
    matrices
      .entries()
      .map(([name, { shape, values }]) => [
        name,
        { type: "F32", shape, read: async () => new Uint8Array(values.buffer) },
      ]),
  );
  const vocabulary = { pipeline: "qwen35", tokens, kinds, merges: [], eos: END, addBos: false };
  const description = { config, weights };
  await writeGguf(
    path,
    ggufMetadata({ name: "scripted", description, vocabulary, chatTemplate, stopTokens: new Set([END]), sampling: {} }),
    ggufTensors(description),
  );
  return path;
}

const thought = (text) => [text, "\n</think>", "\n\n"];

/** An agent that adds 2 and 3, then doubles the sum and notes it, then answers. Each result cues the next turn. */
export const AGENT = {
  scripts: [
    [...thought("I should add."), "Adding ", "first.", "\n\n", ...callPieces("add", { a: "2 ", b: "3 " })],
    [
      ...thought("Now twice."),
      ...callPieces("add", { a: "5 ", b: "5 " }),
      " \n",
      ...callPieces("note", { text: ["say ", '"10"'] }),
    ],
    [...thought("Done."), "It is ", "10."],
  ],
  system: `You are a careful assistant. ${"Check each sum before you report it. ".repeat(20)}`,
  tools: [
    {
      name: "add",
      description: "Adds.",
      parameters: {
        type: "object",
        properties: { a: { type: "integer" }, b: { type: "integer" } },
        required: ["a", "b"],
      },
    },
    { name: "note", description: "Notes.", parameters: { type: "object", properties: { text: { type: "string" } } } },
  ],
  run: (name, { a, b }) => (name === "add" ? `${a + b} ${cue(a === 2 ? 1 : 2)}` : "noted"),
  calls: [
    ["add", { a: 2, b: 3 }],
    ["add", { a: 5, b: 5 }],
    ["note", { text: 'say "10"' }],
  ],
};
