import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openModel } from "../src/models/open.ts";
import { contents, expectModelError, floats } from "./support/models.ts";
import { TINY_TOKENS, writeSafetensors, writeTinyModel } from "./support/tiny-models.ts";

function editJson(folder, name, edit) {
  const value = JSON.parse(readFileSync(join(folder, name), "utf8"));
  writeFileSync(join(folder, name), JSON.stringify({ ...value, ...(typeof edit === "function" ? edit(value) : edit) }));
}

const plainHybrid = async () => contents((await openModel(writeTinyModel("hybrid"))).description);

test("a sharded text-only checkpoint equals the multimodal one, and a missing shard is named", async () => {
  let all = [];
  const folder = writeTinyModel("hybrid", undefined, (tensors) => {
    all = [...tensors].map(([name, tensor]) => [name.replace("language_model.", ""), tensor]);
  });
  rmSync(join(folder, "model.safetensors"));
  const shards = {
    "model-00001-of-00002.safetensors": all.slice(0, 40),
    "model-00002-of-00002.safetensors": all.slice(40),
  };
  for (const [file, tensors] of Object.entries(shards)) writeSafetensors(join(folder, file), tensors);
  const places = Object.entries(shards).flatMap(([file, tensors]) => tensors.map(([name]) => [name, file]));
  writeFileSync(
    join(folder, "model.safetensors.index.json"),
    JSON.stringify({ weight_map: Object.fromEntries(places) }),
  );
  editJson(folder, "config.json", ({ text_config }) => ({ ...text_config, text_config: null, layer_types: null }));
  expect(await contents((await openModel(folder)).description)).toEqual(await plainHybrid());

  rmSync(join(folder, "model-00002-of-00002.safetensors"));
  await expectModelError(openModel(folder), /model-00002-of-00002.safetensors is missing/);
});

test("BF16 matrices stay BF16, and all weights have the values that they have in F32", async () => {
  const highHalves = (values) => Uint16Array.from(new Uint32Array(values.buffer), (bits) => bits >>> 16);
  const widen = (halves) => new Float32Array(Uint32Array.from(halves, (bits) => bits << 16).buffer);
  const weightsWith = async (convert) => {
    const folder = writeTinyModel("hybrid", undefined, (tensors) => {
      for (const tensor of tensors.values()) Object.assign(tensor, convert(highHalves(tensor.values)));
    });
    return (await openModel(folder)).description.weights;
  };
  const narrow = await weightsWith((values) => ({ values, dtype: "BF16" }));
  for (const [name, wide] of await weightsWith((values) => ({ values: widen(values) }))) {
    const weight = narrow.get(name);
    const isMatrix = !/norm|conv1d|ssm_a$|ssm_dt/.test(name);
    expect(weight.type, name).toBe(isMatrix ? "BF16" : "F32");
    const values = isMatrix ? widen(new Uint16Array((await weight.read()).buffer)) : await floats(weight);
    expect(Buffer.from(values.buffer).equals(await wide.read()), name).toBe(true);
  }
});

test("Qwen3.8's further settings change nothing, and another gate on DeltaNet's output is refused", async () => {
  const folder = writeTinyModel("hybrid");
  const withText = (change) =>
    editJson(folder, "config.json", (c) => ({ text_config: { ...c.text_config, ...change } }));
  editJson(folder, "config.json", { language_model_only: false, vision_config: { model_type: "qwen3_5" } });
  withText({ attn_output_gate: true, output_gate_type: "swish", mamba_ssm_dtype: "float32", pad_token_id: null });
  withText({ mtp_num_hidden_layers: 1, mtp_use_dedicated_embeddings: false, partial_rotary_factor: 0.25 });
  expect(await contents((await openModel(folder)).description)).toEqual(await plainHybrid());
  withText({ output_gate_type: "sigmoid" });
  await expectModelError(openModel(folder), /a sigmoid gate on DeltaNet's output/);
});

test("settings files may have a byte order mark and CRLF", async () => {
  const folder = writeTinyModel("hybrid");
  for (const name of ["config.json", "tokenizer.json", "tokenizer_config.json"]) {
    const pretty = JSON.stringify(JSON.parse(readFileSync(join(folder, name), "utf8")), null, 2);
    writeFileSync(join(folder, name), `\ufeff${pretty.replaceAll("\n", "\r\n")}`);
  }
  writeFileSync(join(folder, "chat_template.jinja"), "\ufeffits own file");
  const model = await openModel(`${folder}/`);
  expect(await contents(model.description)).toEqual(await plainHybrid());
  expect(model).toMatchObject({ name: "tiny-hybrid", chatTemplate: "its own file" });
});

test("the newer and older forms of tokenizer settings are read", async () => {
  const folder = writeTinyModel("qwen3");
  const before = (await openModel(folder)).vocabulary;
  editJson(folder, "tokenizer.json", ({ model }) => ({
    model: { ...model, merges: model.merges.map((m) => m.split(" ")) },
  }));
  editJson(folder, "generation_config.json", { eos_token_id: [7, 8], top_k: -1 });
  editJson(folder, "tokenizer_config.json", {
    eos_token: { content: "<|im_end|>" },
    added_tokens_decoder: { 280: { content: "<|audio|>", special: false } },
    chat_template: [
      { name: "tool_use", template: "b" },
      { name: "default", template: "a" },
    ],
  });
  const { vocabulary, chatTemplate, stopTokens, sampling } = await openModel(folder);
  expect(vocabulary).toEqual({
    ...before,
    tokens: before.tokens.with(280, "<|audio|>"),
    kinds: before.kinds.with(280, 3),
  });
  expect(chatTemplate).toBe("a");
  expect(stopTokens).toEqual(new Set([7, 8, TINY_TOKENS.indexOf("<|im_end|>"), TINY_TOKENS.indexOf("<|endoftext|>")]));
  expect(sampling).toEqual({ temperature: 0.75, topP: 0.875 });
});

const config = (change) => (folder) => editJson(folder, "config.json", change);
const overwrite = (name, text) => (folder) => writeFileSync(join(folder, name), text);
const cutTo = (size) => (folder) => {
  const path = join(folder, "model.safetensors");
  truncateSync(path, size < 0 ? statSync(path).size + size : size);
};

test.each([
  [/scaled RoPE \(llama3\)/, config({ rope_scaling: { rope_type: "llama3", factor: 8 } })],
  [/scaled RoPE \(yarn\)/, config({ rope_parameters: { type: "yarn" } })],
  [/uses biases/, config({ attention_bias: true })],
  [/sliding-window/, config({ use_sliding_window: true })],
  [/layer type sliding_attention/, config({ layer_types: ["full_attention", "sliding_attention"] })],
  [/activation gelu/, config({ hidden_act: "gelu" })],
  [/is a "qwen3_moe" model/, config({ model_type: "qwen3_moe" })],
  [/is a "gpt2" model/, config({ model_type: "gpt2" })],
  [/fp8 quantisation/, config({ quantization_config: { quant_method: "fp8" } })],
  [/unknown tensor \(blk.0.attn_q_norm/, config({ model_type: "llama" })],
  [/ffn_gate.weight has the shape \[96,160\]/, config({ intermediate_size: 128 })],
  [/lacks lm_head.weight/, config({ tie_word_embeddings: false })],
  [/hidden_size is not usable/, config({ hidden_size: null })],
  [/config.json is damaged/, overwrite("config.json", "{")],
  [/config.json is missing/, (folder) => rmSync(join(folder, "config.json"))],
  [/tokenizer.json is missing/, (folder) => rmSync(join(folder, "tokenizer.json"))],
  [
    /unknown way of splitting/,
    (folder) => editJson(folder, "tokenizer.json", { pre_tokenizer: { type: "Metaspace" } }),
  ],
  [/Git LFS pointer/, overwrite("model.safetensors", "version https://git-lfs.github.com/spec/v1\n")],
  [/not a safetensors file/, overwrite("model.safetensors", "<!DOCTYPE html>")],
  [/cut off: it has 0 bytes/, cutTo(0)],
  [/cut off: it has 100 bytes/, cutTo(100)],
  [/cut off/, cutTo(-1)],
])("refuses by name: %s", async (message, edit) => {
  const folder = writeTinyModel("qwen3");
  edit(folder);
  await expectModelError(openModel(folder), message);
});
