// The GGUF that llama.cpp's converter makes of a tiny model, rebuilt from what `scripts/reference/tiny.py` recorded.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { writeGguf } from "../../src/formats/gguf-writer.ts";
import { openModel } from "../../src/models/open.ts";
import { scratchFolder, writeTinyModel } from "./tiny-models.ts";

export function expected(name) {
  return JSON.parse(readFileSync(join(import.meta.dirname, `../expected/${name}.json`), "utf8"));
}

export function f32Weight(shape, values = new Array(shape.reduce((a, b) => a * b)).fill(0.5)) {
  return { type: "F32", shape, read: async () => new Uint8Array(Float32Array.from(values).buffer) };
}

/** The converter's metadata and tensors, to be written as they are or changed first. */
export async function tinyGgufParts(kind) {
  const { metadata, tensors } = expected(`tiny-${kind}`).gguf;
  const { weights: own, draftHead = [] } = (await openModel(writeTinyModel(kind))).description;
  const weights = new Map([...own, ...draftHead]);
  const rebuilt = tensors.map(({ name, shape, values }) => {
    const weight = values ? f32Weight(shape, values) : weights.get(name.replace("post_attention_norm", "ffn_norm"));
    return [name, { ...weight, shape }];
  });
  return { metadata, tensors: new Map(rebuilt) };
}

/** Writes the file and returns its path. `edit` may change `{ metadata, tensors }` first. */
export async function writeTinyGguf(kind, edit = (_) => {}, name = `tiny-${kind}.gguf`) {
  const parts = await tinyGgufParts(kind);
  await edit(parts);
  const path = join(scratchFolder(), name);
  await writeGguf(path, parts.metadata, parts.tensors);
  return path;
}
