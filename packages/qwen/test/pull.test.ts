import { existsSync, readdirSync, readFileSync, readlinkSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { scanCacheDir } from "@huggingface/hub";
import { dequantize } from "@luce/ggml";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { chooseFiles } from "../src/hub/choose.ts";
import { locateModel, pullModel } from "../src/hub/locate.ts";
import { openModel } from "../src/models/open.ts";
import { startHub } from "./support/mock-hub.ts";
import { contents, expectModelError, floats, sha256 } from "./support/models.ts";
import { writeTinyGguf } from "./support/tiny-gguf.ts";
import { scratchFolder, seededIntegers, writeTinyModel } from "./support/tiny-models.ts";

const GGUF = "tiny model-Q4_K_M.gguf";
const noise = (seed) => Buffer.from(Uint32Array.from({ length: 75_000 }, seededIntegers(seed)).buffer);
const filesOf = (folder) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]));
const filesUnder = (folder) =>
  readdirSync(folder, { recursive: true }).filter((p) => statSync(join(folder, p)).isFile());
let hub = null;
let home = "";

beforeEach(async () => {
  hub = await startHub({ [GGUF]: noise(1), "tiny model-Q8_0.gguf": noise(2), "README.md": Buffer.from("#") });
  home = scratchFolder();
  for (const name of ["HF_TOKEN", "HF_HUB_CACHE", "HF_ASSETS_CACHE", "HF_HUB_OFFLINE"]) vi.stubEnv(name, undefined);
  vi.stubEnv("HF_HOME", home).stubEnv("HF_ENDPOINT", `${hub.url}/`);
});

afterEach(() => {
  hub.close();
  vi.unstubAllEnvs();
});

async function expectPulled(options) {
  const path = await pullModel("hf:me/tiny:Q4_K_M", options);
  expect(sha256(readFileSync(path))).toBe(sha256(hub.files[GGUF]));
  return path;
}

/** Sends the first bytes of each answer, then breaks the connection. */
const breakAfter = (count) => (response, bytes) => {
  if (bytes.length <= count) response.end(bytes);
  else response.write(bytes.subarray(0, count), () => setTimeout(() => response.destroy(), 30));
};

describe("downloads", () => {
  test("lie in the cache as Hugging Face's client expects, and report progress", async () => {
    const seen = [];
    const path = await expectPulled({ onProgress: (progress) => seen.push(progress) });
    expect(path).toBe(join(home, "hub/models--me--tiny/snapshots", hub.commit, GGUF));
    expect(readlinkSync(path)).toBe(`../../blobs/${sha256(hub.files[GGUF])}`);
    expect(seen.at(-1)).toEqual({ stage: "download", name: GGUF, doneBytes: 300_000, totalBytes: 300_000 });
    expect(await scanCacheDir(join(home, "hub"))).toMatchObject({
      warnings: [],
      repos: [{ id: { name: "me/tiny" }, filesCount: 1, revisions: [{ commitOid: hub.commit, refs: ["main"] }] }],
    });
  });

  test("of safetensors take only what is read", async () => {
    const folder = writeTinyModel("qwen3");
    Object.assign(hub.files, filesOf(folder), { "onnx/model.safetensors": noise(3) });
    vi.stubEnv("HF_HUB_CACHE", join(home, "elsewhere"));
    const path = await pullModel("hf:me/tiny");
    expect(path).toContain(join(home, "elsewhere"));
    expect(readdirSync(path)).toEqual(readdirSync(folder));
    expect((await openModel(path)).name).toBe("tiny");
    expect(basename(await pullModel("hf:me/tiny:q5_0"))).toBe("tiny-Q5_0.gguf");
  });

  test("go on after a broken connection", async () => {
    hub.send = breakAfter(110_000);
    await expectPulled();
    expect(hub.transfers.map(({ range }) => range)).toEqual([undefined, "bytes=110000-", "bytes=220000-"]);
  });

  test.each([true, false])("go on after an abort (ranges honoured: %s)", async (honoursRanges) => {
    const { send } = hub;
    const controller = new AbortController();
    hub.send = (response, bytes) => response.write(bytes.subarray(0, 1000));
    const options = { signal: controller.signal, onProgress: () => controller.abort(new Error("enough")) };
    await expect(pullModel("hf:me/tiny", options)).rejects.toThrow(/^enough$/);
    Object.assign(hub, { send, honoursRanges });
    await expectPulled();
    expect(hub.transfers[1].range).toBe("bytes=1000-");
  });

  test("give up on a connection that gets no further", async () => {
    hub.send = (response) => response.destroy();
    await expectModelError(pullModel("hf:me/tiny"), /can't get me\/tiny .*try again/);
  });

  test("that arrive damaged are dropped", async () => {
    const { send } = hub;
    hub.send = (response) => response.end(noise(9));
    await expectModelError(pullModel("hf:me/tiny"), /arrived damaged/);
    expect(filesUnder(home)).toEqual([]);
    hub.send = send;
    await expectPulled();
  });

  test("of one file at once all succeed", () => Promise.all([expectPulled(), expectPulled(), expectPulled()]));

  test("send the token to the hub alone", async () => {
    hub.token = "made-up";
    await expectModelError(pullModel("hf:me/tiny"), /answered 401 .*HF_TOKEN/);
    vi.stubEnv("HF_TOKEN", "made-up");
    await expectPulled();
    expect(hub.transfers).toEqual([{ path: GGUF, range: undefined, authorization: undefined }]);
  });

  test("stay inside the cache", async () => {
    hub.files = { "../../../../out-Q4_K_M.gguf": noise(1) };
    await expectModelError(pullModel("hf:me/tiny"), /leads out of the repository/);
    expect(filesUnder(home)).toEqual([]);
  });

  test("name a cache that can't be written", async () => {
    writeFileSync(join(home, "hub"), "");
    await expectModelError(pullModel("hf:me/tiny"), /can't store hf:me\/tiny: .*HF_HOME/);
  });
});

test("a cached model loads without the hub, and only a pull updates it", async () => {
  const first = await expectPulled();
  const other = await pullModel("hf:me/tiny:Q8_0");
  Object.assign(hub, { commit: "2".repeat(40), requests: 0 }).files[GGUF] = noise(4);
  expect(await locateModel("hf:me/tiny:Q4_K_M", {}, "cache first")).toBe(first);
  expect(hub.requests).toBe(0);
  const second = await expectPulled();
  await expectPulled();
  expect(hub.transfers).toHaveLength(3);

  hub.close();
  expect(await pullModel("hf:me/tiny:Q4_K_M")).toBe(second);
  expect(await pullModel("hf:me/tiny:Q8_0")).toBe(other);
  await expectModelError(pullModel("hf:me/tiny:Q6_K"), /check the connection/);
  vi.stubEnv("HF_HUB_OFFLINE", "1");
  await expectModelError(pullModel("hf:me/tiny:Q6_K"), /not in the cache/);
});

test.each([
  ["hf:me/other", /answered 404 for me\/other/],
  ["hf:me/tiny:Q3_K_S", /has no Q3_K_S model; .*tiny model-Q8_0, tiny model-Q4_K_M/],
  ["hf:tiny", /doesn't name a repository/],
  ["hf:me/..", /doesn't name a repository/],
  ["me/tiny", /no model at "me\/tiny"; .*hf:owner\/repo/],
])("the source %s is refused", (source, message) => expectModelError(pullModel(source), message));

test("a suffix picks one GGUF of a repository", () => {
  const split = ["BF16/m-BF16-00001-of-00002.gguf", "BF16/m-BF16-00002-of-00002.gguf"];
  const singles = [
    "m-UD-Q4_K_M",
    "m-Q4_K_M",
    "m-IQ4_NL",
    "m.q8_0",
    "mmproj-F16",
    "mtp-m-Q6_K",
    "m-Q5_K-00001-of-00002",
  ];
  const choose = (suffix) => chooseFiles([...split, ...singles.map((name) => `${name}.gguf`)], suffix)?.files;
  expect(choose("bf16")).toEqual(split);
  expect([undefined, "UD-Q4_K_M", "Q8_0", "m-IQ4_NL.gguf"].flatMap(choose)).toEqual(
    ["m-Q4_K_M", "m-UD-Q4_K_M", "m.q8_0", "m-IQ4_NL"].map((name) => `${name}.gguf`),
  );
  expect(["F16", "Q4_NL", "Q4_K", "Q6_K", "Q5_K"].filter(choose)).toEqual([]);
});

test("safetensors are chosen only with all their shards", () => {
  const shards = [1, 2].map((part) => `model.safetensors-0000${part}-of-00002.safetensors`);
  const files = ["config.json", "tokenizer.json", "model.safetensors.index.json", ...shards];
  expect(chooseFiles(files, undefined)).toEqual({ files });
  for (const absent of files) expect(chooseFiles(files.filter((name) => name !== absent))).toBeUndefined();
});

describe("quantising a folder", () => {
  test.each(["hybrid", "qwen3"])("to F32 changes nothing of the %s model", async (kind) => {
    const folder = writeTinyModel(kind);
    const { description, ...rest } = await openModel(await pullModel(`${folder}:F32`));
    const { description: original, ...originalRest } = await openModel(folder);
    expect(await contents(description)).toEqual(await contents(original));
    expect(rest).toEqual({ ...originalRest, name: `tiny-${kind}-F32` });
  });

  test("falls back where rows don't divide by the block, and stays near the values", async () => {
    const folder = writeTinyModel("hybrid");
    const { weights } = (await openModel(await pullModel(`${folder}:Q4_K`))).description;
    const types = { "blk.2.attn_output": "Q4_K", "blk.0.ssm_out": "Q5_0", output: "Q8_0", "blk.0.ssm_conv1d": "F32" };
    for (const [name, type] of Object.entries(types)) expect(weights.get(`${name}.weight`).type).toBe(type);
    for (const [name, original] of (await openModel(folder)).description.weights) {
      const exact = await floats(original);
      const rounded = dequantize(weights.get(name).type, await weights.get(name).read());
      const error = exact.reduce((sum, value, i) => sum + (value - rounded[i]) ** 2, 0);
      expect(error / exact.reduce((sum, value) => sum + value ** 2, 0), name).toBeLessThan(0.01);
    }
  });

  test("happens once, and again when the weights change", async () => {
    const folder = writeTinyModel("qwen3");
    const onProgress = vi.fn();
    const path = await pullModel(`${folder}:Q8_0`, { onProgress });
    const [last] = onProgress.mock.lastCall;
    expect(last).toMatchObject({ stage: "quantize", doneBytes: last.totalBytes });
    expect(dirname(dirname(path))).toBe(join(home, "assets/luce/quantized-v1"));
    onProgress.mockClear();
    expect(await pullModel(`${folder}:Q8_0`, { onProgress })).toBe(path);
    expect(onProgress).not.toHaveBeenCalled();

    writeTinyModel("qwen3", folder, (tensors) => tensors.get("model.norm.weight").values.fill(2));
    const { weights } = (await openModel(await pullModel(`${folder}:Q8_0`))).description;
    expect((await floats(weights.get("output_norm.weight")))[0]).toBe(2);
  });

  test("leaves nothing when it is aborted", async () => {
    const controller = new AbortController();
    const options = { signal: controller.signal, onProgress: () => controller.abort(new Error("enough")) };
    await expect(pullModel(`${writeTinyModel("qwen3")}:Q8_0`, options)).rejects.toThrow(/^enough$/);
    expect(filesUnder(home)).toEqual([]);
  });

  test("is refused for a type that can't be made, before any download, and for a file", async () => {
    hub.files = filesOf(writeTinyModel("qwen3"));
    await expectModelError(pullModel("hf:me/tiny:Q4_K_M"), /can't be quantised to Q4_K_M; use one of .*Q4_K/);
    expect(existsSync(join(home, "hub"))).toBe(false);
    await expectModelError(pullModel(`${await writeTinyGguf("qwen3")}:Q8_0`), /applies to a safetensors folder/);
  });
});
