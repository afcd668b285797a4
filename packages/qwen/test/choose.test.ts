import { expect, test } from "vitest";
import { chooseModel, ggufsIn, nearestTo } from "../src/hub/choose.ts";

const ggufs = (names) => names.split(" ").map((name) => `${name}.gguf`);

test.each([
  ["m-UD-Q4_K_M m-Q4_K_M", "Q4_K_M", "m-Q4_K_M"],
  ["m-UD-Q4_K_M m-Q4_K_M", "UD-Q4_K_M", "m-UD-Q4_K_M"],
  ["m-Q8_0 m-Q4_K_M", undefined, "m-Q4_K_M"],
  ["m.q8_0 m-Q4_0", "Q8_0", "m.q8_0"],
  ["m-IQ4_NL m-Q4_0", "m-IQ4_NL.gguf", "m-IQ4_NL"],
  ["BF16/m-BF16-00002-of-00002 BF16/m-BF16-00001-of-00002", "bf16", "BF16/m-BF16-00001-of-00002"],
  ["Q6_K/m Q8_0/m", "Q8_0", "Q8_0/m"],
  ["m-Q4_K_M-imatrix m-Q8_0", "Q4_K_M", "m-Q4_K_M-imatrix"],
  ["m-Q4_K_M_imat m-Q8_0", "Q4_K_M", "m-Q4_K_M_imat"],
  ["m-imatrix-Q4_K_M m-Q8_0", "Q4_K_M", "m-imatrix-Q4_K_M"],
  ["m-Q4_K_M-MTP m-Q8_0", "Q4_K_M", "m-Q4_K_M-MTP"],
  ["m-Q4_K_M-MTP m-Q4_K_M", "Q4_K_M", "m-Q4_K_M"],
  ["Qwen3.8-27B-UD-Q4_K_XL MTP/mtp-Qwen3.8-27B-Q4_0", "Q4_K_XL", "Qwen3.8-27B-UD-Q4_K_XL"],
  ["m-IQ4_XS imatrix_unsloth Qwen3.8-27B-imatrix mmproj-F16 mtp-m-Q4_0", undefined, "m-IQ4_XS"],
  ["m-Q8_0 m-Q6_K", undefined, undefined],
  ["m-BF16 mmproj-F16 m.mmproj-F16", "F16", undefined],
  ["m-BF16-Q4_0", "BF16", undefined],
  ["m-IQ4_NL", "Q4_NL", undefined],
  ["m-Q4_K_M", "Q4_K", undefined],
  ["m-Q4_K_M", "Q4.K.M", undefined],
  ["mtp-m-Q6_K dflash-m-Q6_K eagle3-m-Q6_K", "Q6_K", undefined],
  ["m-Q5_K-00001-of-00002", "Q5_K", undefined],
])("of %s, the tag %s picks %s", (names, tag, picked) => {
  expect(chooseModel(ggufs(names), tag)?.path).toBe(picked && `${picked}.gguf`);
});

test("safetensors need a config, a tokenizer and weights", () => {
  const files = ["config.json", "tokenizer.json", "model.safetensors.index.json"];
  expect(chooseModel([...files, "m-Q4_K_M.gguf"], undefined).path).toBe("");
  for (const absent of files) expect(chooseModel(files.filter((name) => name !== absent))).toBeUndefined();
});

test.each([
  ["m-UD-Q4_K_XL", "mtp-m-BF16 mtp-m-Q8_0 mtp-m-Q4_0", "mtp-m-Q4_0"],
  ["m-Q4_1", "mtp-m-Q4_0 mtp-m-Q4_1", "mtp-m-Q4_1"],
  ["m-F16", "mtp-m-Q8_0 mtp-m-BF16", "mtp-m-BF16"],
  ["m-27B-Q4_0", "mtp-m-9B-Q4_0 MTP/mtp-m-27B-Q8_0", "MTP/mtp-m-27B-Q8_0"],
])("for %s, the side file among %s is %s", (model, names, picked) => {
  expect(nearestTo(model, ggufsIn(ggufs(names))).path).toBe(`${picked}.gguf`);
});
