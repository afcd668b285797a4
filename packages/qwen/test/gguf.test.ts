import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { gguf } from "@huggingface/gguf";
import { byteSize } from "@luce/ggml";
import * as fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { ModelError } from "../src/errors.ts";
import { readRange } from "../src/formats/files.ts";
import { readGguf } from "../src/formats/gguf-reader.ts";
import { writeGguf } from "../src/formats/gguf-writer.ts";
import { openModel } from "../src/models/open.ts";
import { contents, expectModelError, floats, sha256 } from "./support/models.ts";
import { expected, f32Weight, tinyGgufParts, writeTinyGguf } from "./support/tiny-gguf.ts";
import { scratchFolder, TINY_TOKENS, writeTinyModel } from "./support/tiny-models.ts";

const openEdited = async (edit, name) => openModel(await writeTinyGguf("hybrid", edit, name));
const withKey = (key, type, value) => (parts) => Object.assign(parts.metadata, { [key]: [type, value] });
const withTensor = (name, shape) => (parts) => parts.tensors.set(name, f32Weight(shape));

describe.each(["hybrid", "qwen3"])("llama.cpp's conversion of the tiny %s model", (kind) => {
  test("is rebuilt byte for byte from the weights that Luce reads from safetensors", async () => {
    const recorded = expected(`tiny-${kind}`).gguf;
    const { tensors } = await tinyGgufParts(kind);
    for (const { name, sha256: hash } of recorded.tensors) {
      expect(sha256(await tensors.get(name).read()).slice(0, 16), name).toBe(hash);
    }
    expect(sha256(readFileSync(await writeTinyGguf(kind)))).toBe(recorded.sha256);
  });

  test("opens as the same model as the safetensors", async () => {
    const { description, ...fromFile } = await openModel(await writeTinyGguf(kind));
    const { description: original, ...fromFolder } = await openModel(writeTinyModel(kind));
    expect(fromFile).toEqual({ ...fromFolder, files: [expect.stringMatching(/\.gguf$/)] });
    expect(description.config).toEqual(original.config);
    expect(description.config.attention.ropeSections).toEqual(kind === "hybrid" ? [3, 3, 2] : undefined);
    expect([...description.weights.keys()]).toEqual([...original.weights.keys()]);
    expect(description.weights.has("output.weight")).toBe(kind === "hybrid");
    for (const name of description.weights.keys().filter((name) => name.endsWith("ssm_a"))) {
      const decays = await floats(original.weights.get(name));
      for (const [i, value] of (await floats(description.weights.get(name))).entries()) {
        expect(value / decays[i]).toBeCloseTo(1, 6);
      }
    }
    expect(fromFile.sampling).toEqual({ temperature: 0.75, topK: 20, topP: 0.875 });
    expect(fromFile.advice.notThinking.presencePenalty).toBe(kind === "hybrid" ? 1.5 : undefined);
    expect([...fromFile.stopTokens].map((id) => TINY_TOKENS[id])).toEqual(["<|im_end|>", "<|endoftext|>"]);
  });
});

describe("variants of one model", () => {
  let plain = {};
  beforeAll(async () => {
    plain = await contents((await openEdited()).description);
  });

  const mtpKeys = (blocks) => (parts) => {
    withKey("qwen35.block_count", "UINT32", blocks)(parts);
    withKey("qwen35.nextn_predict_layers", "UINT32", 1)(parts);
  };
  const mtpBlock = (parts) => {
    mtpKeys(7)(parts);
    for (const [name, weight] of [...parts.tensors]) parts.tensors.set(name.replace("blk.5.", "blk.6."), weight);
    withTensor("blk.6.nextn.eh_proj.weight", [192, 96])(parts);
  };
  const fusedQkv = ({ tensors }) => {
    const names = ["q", "k", "v"].map((part) => `blk.2.attn_${part}.weight`);
    const parts = names.map((name) => tensors.get(name));
    for (const name of names) tensors.delete(name);
    const read = async () => Buffer.concat(await Promise.all(parts.map((part) => part.read())));
    tensors.set("blk.2.attn_qkv.weight", { type: "F32", shape: [96, 1536 + 128 + 128], read });
  };
  const ollama = ({ metadata, tensors }) => {
    delete metadata["qwen35.attention.recurrent_layers"];
    delete metadata["qwen35.full_attention_interval"];
    metadata["qwen35.attention.head_count_kv"] = ["UINT32", [0, 0, 2, 0, 0, 2]];
    metadata["qwen35.rope.dimension_sections"] = ["INT32", [3, 3, 2]];
    metadata["qwen35.ssm.v_head_reordered"] = ["BOOL", true];
    for (const [name, weight] of [...tensors]) {
      tensors.delete(name);
      tensors.set(name.replace("ssm_dt.bias", "ssm_dt"), weight);
    }
    for (const name of ["v.blk.0.attn_q.bias", "mm.0.weight", "mtp.norm.weight"]) tensors.set(name, f32Weight([8]));
  };

  test.each([
    ["an MTP block", mtpBlock],
    ["MTP keys that count an absent block", mtpKeys(7)],
    ["an MTP key alone", mtpKeys(6)],
    ["only the interval of attention layers", ({ metadata }) => delete metadata["qwen35.attention.recurrent_layers"]],
    ["fused Q, K and V", fusedQkv],
    ["64-bit keys", withKey("qwen35.embedding_length", "UINT64", 96)],
    ["Ollama's layout", ollama],
  ])("%s", async (_, edit) => {
    const model = await openEdited(edit, `sha256-${"0".repeat(64)}`);
    expect(await contents(model.description)).toEqual(plain);
    expect(model.name).toBe("Tiny Hybrid");
  });

  test("split files open from any part, and a missing part is named", async () => {
    const { metadata, tensors } = await tinyGgufParts("hybrid");
    const folder = scratchFolder();
    const paths = [1, 2, 3].map((part) => join(folder, `tiny-0000${part}-of-00003.gguf`));
    const shares = [[], [...tensors].slice(0, 30), [...tensors].slice(30)];
    for (const [no, path] of paths.entries()) {
      const keys = { ...(no === 0 && metadata), "split.no": ["UINT16", no], "split.count": ["UINT16", 3] };
      await writeGguf(path, keys, new Map(shares[no]));
    }
    for (const path of paths) {
      const model = await openModel(path);
      expect(await contents(model.description)).toEqual(plain);
      expect(model.name).toBe("tiny");
    }
    rmSync(paths[2]);
    await expectModelError(openModel(paths[0]), /tiny-00003-of-00003.gguf is missing/);
  });

  test("matrices keep their type, and other weights become F32", async () => {
    const halves = new Uint8Array(new Uint16Array(96).fill(0x3e00).buffer);
    const blocks = Uint8Array.from({ length: byteSize("IQ4_NL", [96, 160]) }, (_, i) => i);
    const { description } = await openEdited(({ tensors }) => {
      tensors.set("output_norm.weight", { type: "F16", shape: [96], read: async () => halves });
      tensors.set("blk.0.ffn_up.weight", { type: "IQ4_NL", shape: [96, 160], read: async () => blocks });
    });
    expect(await floats(description.weights.get("output_norm.weight"))).toEqual(new Float32Array(96).fill(1.5));
    expect((await contents(description)).weights["blk.0.ffn_up.weight"]).toEqual(["IQ4_NL", [96, 160], sha256(blocks)]);
  });

  test("an MTP head alone is named", async () => {
    const headOnly = (parts) => {
      mtpBlock(parts);
      for (const name of parts.tensors.keys()) if (/^blk\.[0-5]/.test(name)) parts.tensors.delete(name);
    };
    await expectModelError(openEdited(headOnly), /only an MTP head/);
  });
});

test.each([
  [/mixture of experts in another layout/, withKey("qwen35.expert_count", "UINT32", 8)],
  [/is a "gemma3" model/, withKey("general.architecture", "STRING", "gemma3")],
  [/vision projector/, withKey("general.architecture", "STRING", "clip")],
  [/LoRA adapter/, withKey("general.type", "STRING", "adapter")],
  [/scaled RoPE \(yarn\)/, withKey("qwen35.rope.scaling.type", "STRING", "yarn")],
  [/scaled RoPE \(rope_freqs/, withTensor("rope_freqs.weight", [8])],
  [/sliding-window/, withKey("qwen35.attention.sliding_window", "UINT32", 128)],
  [/Hadamard/, withKey("prism.hadamard.block_size", "UINT32", 32)],
  [/Ollama's layout/, withKey("qwen35.ssm.v_head_reordered", "BOOL", false)],
  [/biases \(blk.2.attn_q.bias\)/, withTensor("blk.2.attn_q.bias", [1536])],
  [/scales beside its weights/, withTensor("blk.0.ffn_up.scale", [1])],
  [/unknown tensor \(blk.6/, withTensor("blk.6.attn_norm.weight", [96])],
  [/ssm_out.weight has the shape \[96,192\], but .* \[192,96\]/, withTensor("blk.1.ssm_out.weight", [96, 192])],
  [/lacks the tensor blk.3.ssm_a/, ({ tensors }) => tensors.delete("blk.3.ssm_a")],
  [/embedding_length is not usable/, withKey("qwen35.embedding_length", "STRING", "wide")],
  [/a convolution 3 wide instead of 4/, withKey("qwen35.ssm.conv_kernel", "UINT32", 3)],
  [/DeltaNet heads of 48 dimensions/, withKey("qwen35.ssm.state_size", "UINT32", 48)],
  [/attention heads of 63 dimensions/, withKey("qwen35.attention.key_length", "UINT32", 63)],
  [/three empty sections/, withKey("qwen35.rope.dimension_sections", "INT32", [0, 0, 0, 0])],
  [/a vocabulary of 1 tokens/, withTensor("token_embd.weight", [96, 1])],
  [/12 query heads over 5/, withKey("qwen35.attention.head_count_kv", "UINT32", 5)],
  [/of the kind "llama-bpe"/, withKey("tokenizer.ggml.pre", "STRING", "llama-bpe")],
  [/289 tokens, but embeddings for only 288/, withKey("tokenizer.ggml.tokens", "STRING", new Array(289).fill("a"))],
])("refuses by name: %s", (message, edit) => expectModelError(openEdited(edit), message));

describe("the container", () => {
  test("is read as @huggingface/gguf reads it", async () => {
    const path = await writeTinyGguf("hybrid");
    const { version, tensor_count, kv_count, ...metadata } = (await gguf(path, { allowLocalFile: true })).metadata;
    const file = await readGguf(path);
    expect(file.metadata).toEqual(metadata);
    expect(file.tensors.size).toBe(Number(tensor_count));
  });

  test.each([
    ["a.gguf", "", /is not a GGUF file: it is empty/],
    ["a.gguf", "<!DOCTYPE html><html>", /not a GGUF file: it starts with "<!DOCTYPE html>/],
    ["a.gguf", "version https://git-lfs.github.com/spec/v1\n", /Git LFS pointer/],
    ["a.gguf", "GGUF\0\0\0\x03", /little-endian/],
    ["model.safetensors", "\x02\0\0\0\0\0\0\0{}", /give its folder/],
  ])("names a wrong file: %s %j", async (name, text, message) => {
    const path = join(scratchFolder(), name);
    writeFileSync(path, text);
    await expectModelError(openModel(path), message);
  });

  test("names a file that is cut off anywhere", async () => {
    const path = await writeTinyGguf("qwen3");
    for (const size of [statSync(path).size - 1, 100_000, 5000, 300, 10, 4]) {
      truncateSync(path, size);
      await expectModelError(openModel(path), `is cut off: it has ${size} bytes`);
    }
  });

  test("with a damaged header, opens or gives a ModelError", async () => {
    const path = await writeTinyGguf("qwen3");
    const whole = readFileSync(path);
    const damage = fc.asyncProperty(fc.nat(8000), fc.nat(255), async (at, byte) => {
      writeFileSync(path, Buffer.from(whole).fill(byte, at, at + 1));
      const outcome = await openModel(path).catch((error) => error);
      return outcome instanceof ModelError || outcome.description.weights.size === 24;
    });
    await fc.assert(damage, { seed: 1, numRuns: 150 });
  });

  test("may have a header longer than the first read", async () => {
    const { metadata } = await readGguf(await writeTinyGguf("qwen3", withKey("note", "STRING", "x".repeat(17e6))));
    expect(metadata.note).toHaveLength(17e6);
  });

  test("is read in several pieces, and beyond 4 GB", async () => {
    const path = join(scratchFolder(), "sparse");
    const [offset, length] = [5e9, 70e6];
    await using file = await open(path, "w");
    await file.write("first", offset);
    await file.write("last", offset + length - 4);
    const bytes = await readRange(path, offset, length);
    await expectModelError(readRange(path, offset + length - 4, 5), /cut off/);
    rmSync(path);
    expect(bytes.toString("latin1", 0, 6) + bytes.toString("latin1", length - 4)).toBe("first\0last");
  });
});
