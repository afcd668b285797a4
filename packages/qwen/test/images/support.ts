import { join } from "node:path";
import { dequantize, quantize } from "@luce/ggml";
import { writeGguf } from "../../src/formats/gguf-writer.ts";
import { decode } from "../../src/frontend/images/files.ts";
import { placeOfPatch } from "../../src/models/vision-grid.ts";
import { expected, f32Weight } from "../support/tiny-gguf.ts";
import { scratchFolder } from "../support/tiny-models.ts";
import { png, towerTensors } from "../support/tiny-vision.ts";

export const reference = expected("tiny-vision");
export const files = await Promise.all(reference.drawings.map(({ size }, seed) => png(...size, seed)));

export function pixelsOf(number) {
  const [rows, columns] = reference.drawings[number].grid;
  return decode(files[number], { rows, columns });
}

/** The levels in the order of Transformers' processor: patch by patch, and in a patch channel by channel. */
export function levelsOf({ grid, values }) {
  const rgb = dequantize("F16", values);
  return new Uint8Array(rgb.length).map((_, at) => {
    const [row, column] = placeOfPatch(grid, Math.floor(at / 768));
    const [x, y, channel] = [16 * column + (at & 15), 16 * row + ((at >> 4) & 15), (at >> 8) % 3];
    return rgb[3 * (y * 32 * grid.columns + x) + channel];
  });
}

export const largestDifference = (a, b) => a.reduce((most, value, at) => Math.max(most, Math.abs(value - b[at])), 0);

/** How far the tower's rows for a drawing are from those that Transformers gave. */
export function rowsError(rows, number) {
  const [rowStride, columnStride] = reference.strides;
  const sample = rows.filter((_, at) => Math.floor(at / 96) % rowStride === 0 && (at % 96) % columnStride === 0);
  return largestDifference(reference.drawings[number].rows, sample);
}

const renamed = (name, names) => Object.entries(names).reduce((text, [from, to]) => text.replace(from, to), name);

/** What llama.cpp's converter makes of the tiny tower. */
export function mmprojParts(outputWidth) {
  const names = {
    ...{ blocks: "v.blk", "attn.qkv": "attn_qkv", "attn.proj": "attn_out", norm1: "ln1", norm2: "ln2" },
    ...{ "mlp.linear_fc1": "ffn_up", "mlp.linear_fc2": "ffn_down", "merger.linear_fc1": "mm.0" },
    ...{ "merger.linear_fc2": "mm.2", "merger.norm": "v.post_ln", pos_embed: "v.position_embd" },
    "patch_embed.proj": "v.patch_embd",
  };
  const tensors = new Map();
  for (const [name, { shape, values }] of towerTensors(outputWidth)) {
    const frame = (index) =>
      f32Weight(
        [16, 16, 3, shape[0]],
        values.filter((_, at) => ((at >> 8) & 1) === index),
      );
    if (shape.length < 5) tensors.set(renamed(name, names), f32Weight(shape.toReversed(), values));
    else tensors.set("v.patch_embd.weight", frame(0)).set("v.patch_embd.weight.1", frame(1));
  }
  return { metadata: { ...reference.mmproj.metadata }, tensors };
}

/** Matrices whose rows the type doesn't divide are F16, as in published files. */
export async function writeMmproj({ metadata, tensors } = mmprojParts(), type = "F32") {
  for (const [name, { shape, read }] of tensors) {
    if (type === "F32" || shape.length !== 2 || name.includes("embd")) continue;
    const own = shape[0] % 32 === 0 ? type : "F16";
    tensors.set(name, {
      type: own,
      shape,
      read: async () => quantize(own, new Float32Array((await read()).buffer), shape[0]),
    });
  }
  const path = join(scratchFolder(), "mmproj.gguf");
  await writeGguf(path, metadata, tensors);
  return path;
}

/** Adds the tower to the parts of a model's GGUF, as Ollama stores it. */
export function addOllamaTower({ metadata, tensors }) {
  metadata["qwen35.vision.attention.head_count"] = ["UINT32", 4];
  for (const [given, { shape, values }] of towerTensors()) {
    const name = `v.${renamed(given, { blocks: "blk", "attn.proj": "attn_out", "patch_embed.proj": "patch_embed" })}`;
    if (shape.length === 5) tensors.set(name, f32Weight([16, 16, 2, 3 * shape[0]], values));
    else if (!name.includes("attn.qkv")) tensors.set(name, f32Weight(shape.toReversed(), values));
    else {
      for (const [index, part] of [..."qkv"].entries()) {
        const third = values.subarray((index * values.length) / 3, ((index + 1) * values.length) / 3);
        tensors.set(
          name.replace("attn.qkv", `attn_${part}`),
          f32Weight(shape.with(0, shape[0] / 3).toReversed(), third),
        );
      }
    }
  }
}
