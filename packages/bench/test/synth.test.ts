import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { GGMLQuantizationType, gguf } from "@huggingface/gguf";
import { expect, test } from "vitest";
import { writeSyntheticModel } from "../src/index.ts";
import { Random } from "../src/random.ts";
import { SHAPES } from "../src/synth/shapes.ts";
import { listTensors, QUANTS, tensorBytes } from "../src/synth/tensors.ts";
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
const half = (data, at) => new DataView(data.buffer, data.byteOffset).getFloat16(at, true);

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

test.each([
  ["BF16", 2, (data, at) => [Buffer.of(0, 0, data[at], data[at + 1]).readFloatLE()]],
  ["Q8_0", 34, (data, at) => Array.from({ length: 32 }, (_, i) => half(data, at) * data.readInt8(at + 2 + i))],
])("%s weights are centred, with a deviation of 0.02", async (quant, blockBytes, decode) => {
  const { data, tensorInfos, tensorDataOffset } = await synthesise({ quant });
  const start = Number(tensorDataOffset + tensorInfos.find(({ name }) => name === "blk.1.ffn_up.weight").offset);
  const values = Array.from({ length: 5000 }, (_, block) => decode(data, start + block * blockBytes)).flat();
  expect(sum(values) / values.length).toBeCloseTo(0, 2.7);
  expect(Math.sqrt(sum(values.map((value) => value ** 2)) / values.length)).toBeCloseTo(0.02, 3);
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
  [{ layers: 3 }, /between 4 and 4/],
  [{ shape: "qwen3-0.6b", mtp: true }, /no MTP block/],
])("%j is refused", async (options, message) => {
  await expect(synthesise(options)).rejects.toThrow(message);
});
