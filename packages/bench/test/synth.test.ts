import { createHash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { GGMLQuantizationType, gguf } from "@huggingface/gguf";
import { byteSize, dequantize, tensorType } from "@luce/ggml";
import { expect, test } from "vitest";
import { writeSyntheticModel } from "../src/index.ts";
import { Random } from "../src/random.ts";
import * as blocks from "../src/synth/blocks.ts";
import { listDraftTensors } from "../src/synth/draft.ts";
import { PUBLISHED, QUANTS } from "../src/synth/quants.ts";
import { SHAPES } from "../src/synth/shapes.ts";
import { holdsSigns, writeSigns } from "../src/synth/signs.ts";
import { listTensors, tensorBytes } from "../src/synth/tensors.ts";
import { scratch } from "./support/setup.ts";

/** Writes a model, and reads it back with Hugging Face's parser. */
async function synthesise(options) {
  const path = join(await scratch(), "new", "model.gguf");
  const { bytes } = await writeSyntheticModel({ shape: "tiny", quant: "Q4_K_M", path, ...options });
  return { bytes, data: await readFile(path), ...(await gguf(path, { allowLocalFile: true })) };
}

/** For each weight, as ggml defines its types. */
const BITS = { F32: 32, BF16: 16, Q8_0: 8.5, Q6_K: 6.5625, Q5_0: 5.5, Q4_K: 4.5, IQ4_XS: 4.25 };

const product = (numbers) => numbers.reduce((a, b) => a * Number(b), 1);
const sum = (numbers) => numbers.reduce((a, b) => a + b);

// Without a vision tower or an MTP block.
test.each([
  ["qwen3.6-27b", 26_895_998_464],
  ["qwen3.6-35b-a3b", 34_660_610_688],
  ["qwen3.5-0.8b", 752_393_024],
  ["qwen3-0.6b", 596_049_920],
  ["smollm2-135m", 134_515_008],
])("%s has %i parameters", (shape, parameters) => {
  const tensors = listTensors(SHAPES[shape], QUANTS.BF16, {}, new Random(1));
  expect(sum(tensors.map(({ dimensions }) => product(dimensions)))).toBe(parameters);
  expect(sum(tensors.map(tensorBytes)) / parameters).toBeCloseTo(2, 2);
});

test.each([
  [{ quant: "Q4_K_M", mtp: true }, "F32 Q4_K Q6_K"],
  [{ shape: "tiny-moe", mtp: true, routing: "skewed" }, "F32 Q4_K Q6_K"],
  [{ quant: "IQ4_XS" }, "F32 IQ4_XS Q6_K"],
  [{ quant: "Q8_0" }, "F32 Q8_0"],
  [{ quant: "BF16", outliers: true }, "BF16 F32"],
  [{ shape: "smollm2-135m", layers: 4 }, "F32 Q4_K Q5_0 Q6_K Q8_0"],
])("%j is a GGUF whose tensors fill it, in %s", async (options, types) => {
  const { bytes, data, tensorInfos, tensorDataOffset } = await synthesise(options);
  let end = 0;
  for (const { offset, shape, dtype } of tensorInfos) {
    expect(Number(offset)).toBe(end);
    end += Math.ceil((product(shape) * BITS[GGMLQuantizationType[dtype]]) / 8 / 32) * 32;
  }
  expect([data.length, bytes]).toEqual(Array(2).fill(Number(tensorDataOffset) + end));
  expect([...new Set(tensorInfos.map(({ dtype }) => GGMLQuantizationType[dtype]))].sort().join(" ")).toBe(types);
});

test("every fourth layer is attention, and so is the MTP block", async () => {
  const { metadata, tensorInfos } = await synthesise({ mtp: true });
  const layersWith = (part) => tensorInfos.flatMap(({ name }) => (name.includes(part) ? Number(name[4]) : []));
  expect([".ssm_out.", ".attn_q.", ".nextn.eh_proj."].map(layersWith)).toEqual([[0, 1, 2], [3, 4], [4]]);
  expect(metadata).toMatchObject({ "qwen35.block_count": 5, "qwen35.nextn_predict_layers": 1 });
  expect(new Set(metadata["tokenizer.ggml.tokens"]).size).toBe(4096);
});

function expectCentred(values, label) {
  const deviation = Math.sqrt(sum(values.map((value) => value ** 2)) / values.length);
  expect(Math.abs(sum(values) / values.length), label).toBeLessThan(deviation / 10);
  return deviation;
}

test.each(Object.entries(blocks).filter(([, type]) => type.id !== undefined))(
  "ggml reads %s blocks as centred, with a deviation of 0.02",
  (name, type) => {
    expect([tensorType(type.id), byteSize(name, [type.values])]).toEqual([name, type.bytes]);
    const bits = new Random(name).bytes(byteSize(name, [2 ** 19]));
    const values = dequantize(name, blocks.scaledBlocks(type, bits, 0.02));
    expect(Math.abs(sum(values) / values.length)).toBeLessThan(2e-4);
    expect(expectCentred(values) / (name === "MXFP4" ? 0.0229 : 0.02)).toBeCloseTo(1, 1.3);
  },
);

test.each(Object.keys(PUBLISHED))("ggml reads every matrix of a file in %s", async (quant) => {
  const shape = quant.startsWith("moe_") ? "tiny-moe" : "tiny";
  const { data, tensorInfos, tensorDataOffset } = await synthesise({ shape, quant, mtp: true });
  for (const { name, offset, shape, dtype } of tensorInfos.filter(
    ({ name, shape }) => shape[1] && !/conv/.test(name),
  )) {
    const type = GGMLQuantizationType[dtype];
    const end = Number(tensorDataOffset + offset) + byteSize(type, shape.map(Number));
    const last = data.subarray(end - byteSize(type, [Math.min(2 ** 15, product(shape))]), end);
    expect(expectCentred(dequantize(type, last), name), name).toBeCloseTo(0.02, 2);
  }
});

/** For each type, the matrices that have it. */
function matricesByType(shape, quant) {
  const matrices = listTensors(SHAPES[shape], QUANTS[quant], { mtp: true }, new Random(1)).filter(({ type }) => type);
  return Object.entries(Object.groupBy(matrices, ({ type }) => tensorType(type.id)));
}

// The counts take in the 96 gates, the embedding and the LM head.
test.each([
  ["ud_q4_k_xl", { Q5_K: 191, Q8_0: 110, IQ4_XS: 70, Q4_K: 69, Q6_K: 56, IQ4_NL: 6, Q3_K: 3, IQ3_S: 1 }],
  [
    "ud_q2_k_xl",
    { IQ3_XXS: 112, Q8_0: 96, IQ2_S: 67, IQ3_S: 57, IQ2_XXS: 48, Q2_K: 43, IQ2_XS: 34, IQ4_XS: 25, Q4_K: 24 },
  ],
])("the 27B in %s has the published count of each type", (quant, counts) => {
  expect(Object.fromEntries(matricesByType("qwen3.6-27b", quant).map(([type, all]) => [type, all.length]))).toEqual(
    counts,
  );
});

const GATES = "ssm_beta ssm_alpha";
test.each([
  ["tiny", "unsloth_q4_k_m", { F32: GATES, Q5_K: "ssm_out", Q6_K: "output attn_qkv ffn_down attn_v" }],
  ["tiny", "q4_0", { F32: GATES, Q5_K: "ssm_out", Q6_K: "output" }],
  [
    "tiny-moe",
    "moe_ud_q4_k_m",
    { F32: GATES, Q4_K: "ffn_gate_exps ffn_up_exps", Q5_K: "ffn_down_exps", Q6_K: "output" },
  ],
  [
    "tiny-moe",
    "moe_ud_iq4_xs",
    { F32: GATES, IQ3_S: "ffn_gate_exps ffn_up_exps", IQ4_XS: "ffn_down_exps", Q6_K: "output" },
  ],
  ["tiny-moe", "moe_mxfp4", { F32: GATES, MXFP4: "ffn_gate_exps ffn_up_exps", Q5_K: "ffn_down_exps" }],
])("%s in %s has the published types", (shape, quant, expected) => {
  const kinds = (matrices) => [...new Set(matrices.map(({ name }) => name.split(".").at(-2)))].join(" ");
  const types = matricesByType(shape, quant).map(([type, matrices]) => [type, kinds(matrices)]);
  expect(Object.fromEntries(types)).toMatchObject(expected);
  expect(types).toHaveLength(Object.keys(expected).length + 1);
});

// Evidence names a synthetic model by its hash. These are the hashes of the files that 0.1.0 writes.
test.each([
  [{ mtp: true }, "272c2689b4ac8654"],
  [{ quant: "IQ4_XS", seed: 2 }, "f4ba004287f99a20"],
  [{ quant: "Q8_0" }, "318f7246141b71ed"],
  [{ quant: "BF16", outliers: true }, "2df630764fd01424"],
  [{ outliers: true }, "d28d63ae62c673f8"],
  [{ shape: "tiny-moe", routing: "skewed" }, "13d0129bc7c5e168"],
  [{ shape: "smollm2-135m", quant: "IQ4_XS", layers: 1 }, "4c9c968e9998d896"],
])("%j keeps its bytes", async (options, hash) => {
  const { data } = await synthesise(options);
  expect(createHash("sha256").update(data).digest("hex").slice(0, 16)).toBe(hash);
});

test("the seed decides the bytes", async () => {
  const [first, again, other] = await Promise.all([1, 1, 2].map((seed) => synthesise({ seed })));
  expect([first.data.equals(again.data), first.data.equals(other.data)]).toEqual([true, false]);
});

test("an abort leaves no file", async () => {
  const folder = await scratch();
  const controller = new AbortController();
  const options = { signal: controller.signal, onProgress: () => controller.abort(new Error("enough")) };
  await expect(synthesise({ ...options, path: join(folder, "model.gguf") })).rejects.toThrow("enough");
  expect(await readdir(folder)).toEqual([]);
});

test.each([
  [{ shape: "gpt" }, /use qwen3.6-27b/],
  [{ quant: "Q2_K" }, /use Q4_K_M/],
  [{ quant: "moe_mxfp4" }, /has no experts/],
  [{ shape: "smollm2-135m", quant: "q4_0" }, /for hybrids/],
  [{ quant: "ud_q2_k_xl", outliers: true }, /can't be planted/],
  [{ peaked: true, outliers: true }, /in a peaked model/],
  [{ layers: 3 }, /between 4 and 4/],
  [{ shape: "qwen3-0.6b", mtp: true }, /no MTP block/],
])("%j is refused", async (options, message) => {
  await expect(synthesise(options)).rejects.toThrow(message);
});

test.each([
  ["qwen3.6-27b", 1.92e9],
  ["qwen3.6-35b-a3b", 526e6],
])("the draft of %s has the published one's %d parameters", (shape, parameters) => {
  const tensors = listDraftTensors(SHAPES[shape], "BF16", undefined, new Random(1));
  expect(sum(tensors.map(({ dimensions }) => product(dimensions))) / parameters).toBeCloseTo(1, 2);
});

const signTypes = Object.entries(blocks).filter(([, type]) => holdsSigns(type));

test.each(signTypes)("ggml reads the signs that are written in %s", (name, type) => {
  const signs = new Int8Array(new Random(1).bytes(256).map((byte) => byte % 3)).map((code) => code - 1);
  const row = Buffer.alloc(byteSize(name, [256]), 0xa5);
  writeSigns(type, row, signs, 0.5);
  expect([...dequantize(name, row)].map((value) => 2 * value + 0)).toEqual([...signs]);
});

test.each([
  [{ shape: "qwen3-0.6b" }, {}, "qwen3-0.6b has no draft"],
  [{}, { tokensPerStep: 9 }, "from 1 to 8"],
  [{ quant: "IQ4_XS" }, {}, "use Q4_K_M, Q8_0 or BF16"],
  [{ peaked: true }, {}, "leave peaked out"],
  [{ outliers: true }, {}, "outliers can't be planted"],
])("a draft is refused with %j and %j", async (options, draft, message) => {
  const path = join(await scratch(), "draft.gguf");
  await expect(synthesise({ ...options, draft: { path, ...draft } })).rejects.toThrow(message);
});
