import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test, vi } from "vitest";
import { withFp8Scaled } from "../src/formats/fp8.ts";
import { pullModel } from "../src/hub/locate.ts";
import { openModel } from "../src/models/open.ts";
import { filesOf, useHub } from "./support/mock-hub.ts";
import { contents, expectModelError, floats } from "./support/models.ts";
import { f32Weight } from "./support/tiny-gguf.ts";
import { seededIntegers, writeTinyModel } from "./support/tiny-models.ts";

/** Not square, and no divisor of the tiny models' sizes, so that swapped axes and partial blocks show. */
const BLOCK = [40, 64];

const fromBits = (bits) => new Float32Array(Uint32Array.of(bits).buffer)[0];
/** E4M3's fields put into those of an F32, whose exponent has a bias of 127 instead of 7. */
const decode = (byte) => fromBits(((byte & 128) << 24) | ((byte & 127) << 20)) * 2 ** 120;

/** The same model twice: with its projections in FP8 and BF16 scales, and with their products in F32. */
function writePair(kind, edit = (_) => {}) {
  const next = seededIntegers(5);
  const products = new Map();
  const fp8 = writeTinyModel(kind, undefined, (tensors) => {
    for (const [name, { shape, values }] of [...tensors]) {
      if (!/_proj(_qkv|_z)?(\.weight)?$/.test(name)) continue;
      const [rows, columns] = shape.slice(-2);
      const [high, wide] = [Math.ceil(rows / BLOCK[0]), Math.ceil(columns / BLOCK[1])];
      const bytes = Uint8Array.from(values, () => (next() % 127) | (next() & 128));
      const scales = Uint16Array.from(
        { length: (values.length / rows / columns) * high * wide },
        () => 0x3900 + (next() % 256),
      );
      const product = (byte, i) => {
        const [matrix, row, column] = [Math.floor(i / rows / columns), Math.floor(i / columns) % rows, i % columns];
        const block = (matrix * high + Math.floor(row / BLOCK[0])) * wide + Math.floor(column / BLOCK[1]);
        return decode(byte) * fromBits(scales[block] << 16);
      };
      products.set(name, { shape, values: Float32Array.from(bytes, product) });
      tensors.set(name, { shape, values: bytes, dtype: "F8_E4M3" });
      tensors.set(`${name}_scale_inv`, { shape: [...shape.slice(0, -2), high, wide], values: scales, dtype: "BF16" });
    }
    edit(tensors);
  });
  const config = JSON.parse(readFileSync(join(fp8, "config.json"), "utf8"));
  config.quantization_config = { quant_method: "fp8", activation_scheme: "dynamic", weight_block_size: BLOCK };
  writeFileSync(join(fp8, "config.json"), JSON.stringify(config));
  const plain = writeTinyModel(kind, undefined, (tensors) => {
    for (const [name, tensor] of products) tensors.set(name, tensor);
  });
  return { fp8, plain };
}

test("E4M3 has the values of its specification", async () => {
  const bytes = Uint8Array.of(0x00, 0x01, 0x07, 0x08, 0x38, 0xc4, 0x7e, 0x7f);
  const stored = new Map([
    ["w", { type: "I8", shape: [8, 1], read: async () => bytes }],
    ["w_scale_inv", f32Weight([1, 1], [1])],
  ]);
  const values = await floats(withFp8Scaled("", stored, [128, 128]).get("w"));
  expect([...values]).toEqual([0, 2 ** -9, 0.875 * 2 ** -6, 2 ** -6, 1, -3, 448, Number.NaN]);
});

test("a repository in FP8 becomes, once, the Q8_0 copy that its dequantised weights give", async () => {
  const { fp8, plain } = writePair("moe");
  await useHub(filesOf(fp8));
  const path = await pullModel("hf:me/tiny");
  expect(basename(path)).toBe("tiny-Q8_0.gguf");
  const [got, wanted] = await Promise.all([path, await pullModel(`${plain}:Q8_0`)].map((file) => openModel(file)));
  for (const part of ["weights", "draftHead"]) {
    const of = ({ description }) => contents({ config: description.config, weights: description[part] });
    expect(await of(got)).toEqual(await of(wanted));
  }
  const onProgress = vi.fn();
  expect(await pullModel("hf:me/tiny", { onProgress })).toBe(path);
  expect(onProgress).not.toHaveBeenCalled();
  expect(basename(await pullModel(`${fp8}:Q4_0`))).toBe("tiny-moe-Q4_0.gguf");
});

const SCALES = "model.layers.0.mlp.up_proj.weight_scale_inv";

test.each([
  [/FP8 without block scales \(.*up_proj/, (tensors) => tensors.delete(SCALES)],
  [/has scales of the shape \[4,2\], but its blocks need \[2,4\]/, (tensors) => tensors.get(SCALES).shape.reverse()],
])("refuses by name: %s", (message, edit) => expectModelError(openModel(writePair("qwen3", edit).fp8), message));
