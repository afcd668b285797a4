import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { scanCacheDir } from "@huggingface/hub";
import { dequantize } from "@luce/ggml";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { writeGguf } from "../src/formats/gguf-writer.ts";
import { locateModel, pullModel } from "../src/hub/locate.ts";
import { openModel } from "../src/models/open.ts";
import { filesOf, filesUnder, padded, useHub } from "./support/mock-hub.ts";
import { contents, expectModelError, floats, sha256 } from "./support/models.ts";
import { tinyGgufParts, writeTinyGguf } from "./support/tiny-gguf.ts";
import { scratchFolder, writeSafetensors, writeTinyModel } from "./support/tiny-models.ts";

// Permissions don't bind root, so a read-only disk is played by failing every call that writes.
const cache = vi.hoisted(() => ({ readOnly: false }));
vi.mock("node:fs/promises", async (original) => {
  const fs = await original();
  const refusal = Object.assign(new Error("EROFS: read-only file system"), { syscall: "open" });
  const guarded = (name) => [name, (...args) => (cache.readOnly ? Promise.reject(refusal) : fs[name](...args))];
  return { ...fs, ...Object.fromEntries(["mkdir", "writeFile", "symlink", "rename", "rm"].map(guarded)) };
});

const GGUF = "tiny model-Q4_K_M.gguf";
const tiny = readFileSync(await writeTinyGguf("qwen3"));
const large = padded(tiny);
/** The same model in other bytes. */
const variant = (mark) => Buffer.concat([tiny, Buffer.from(mark)]);
const cacheFirst = (source, options = {}) => locateModel(source, options, "cache first");
let hub = null;
let home = "";

beforeEach(async () => {
  hub = await useHub({ [GGUF]: large, "tiny model-Q8_0.gguf": variant("8"), "README.md": Buffer.from("#") });
  home = hub.home;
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
    expect(seen.at(-1)).toEqual({ stage: "download", name: GGUF, doneBytes: large.length, totalBytes: large.length });
    expect(await scanCacheDir(join(home, "hub"))).toMatchObject({
      warnings: [],
      repos: [{ id: { name: "me/tiny" }, filesCount: 1, revisions: [{ commitOid: hub.commit, refs: ["main"] }] }],
    });
  });

  test("of safetensors take only what is read", async () => {
    const folder = writeTinyModel("qwen3");
    Object.assign(hub.files, filesOf(folder), { "onnx/model.safetensors": tiny });
    vi.stubEnv("HF_HUB_CACHE", join(home, "elsewhere"));
    const path = await pullModel("hf:me/tiny");
    expect(path).toContain(join(home, "elsewhere"));
    expect(readdirSync(path)).toEqual(readdirSync(folder));
    expect((await openModel(path)).name).toBe("tiny");
    expect(basename(await pullModel("hf:me/tiny:q5_0"))).toBe("tiny-Q5_0.gguf");
  });

  test("go on after a broken connection", async () => {
    hub.send = breakAfter(7e6);
    await expectPulled();
    // What was still on its way when the connection broke is asked for again.
    const millions = hub.transfers.map(({ range = "0" }) => Math.round(/\d+/.exec(range)[0] / 7e6) * 7);
    expect(millions.slice(0, 3)).toEqual([0, 7, 14]);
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
    hub.send = (response) => response.end(padded(tiny, 9));
    await expectModelError(pullModel("hf:me/tiny"), /arrived damaged/);
    expect(filesUnder(home)).toEqual([]);
    hub.send = send;
    await expectPulled();
  });

  test("start over if what an earlier try left is damaged", async () => {
    const blobs = join(home, "hub/models--me--tiny/blobs");
    mkdirSync(blobs, { recursive: true });
    writeFileSync(join(blobs, `${sha256(large)}.incomplete`), "junk");
    await expectPulled();
    expect(hub.transfers.map(({ range }) => range)).toEqual(["bytes=4-", undefined]);
  });

  test.each([/revision/, /tree/, /resolve/])("are tried again after a 429 or a 503 at %s", async (failing) => {
    const date = new Date(Date.now() + 400).toUTCString();
    const failures = [
      [429, { ratelimit: '"api";r=0;t=0' }],
      [503, { "retry-after": "0" }],
      [502, { "retry-after": date }],
    ];
    Object.assign(hub, { failing, failures });
    const onNotice = vi.fn();
    await expectPulled({ onNotice });
    expect(onNotice.mock.calls.map(([text]) => /answered (\d+); trying again/.exec(text)[1])).toEqual([
      "429",
      "503",
      "502",
    ]);
  });

  test("give up on a hub that keeps failing or asks for a long wait, and a wait can be aborted", async () => {
    hub.failures = Array.from({ length: 6 }, () => [503, { "retry-after": "0" }]);
    await expectModelError(pullModel("hf:me/tiny"), /answered 503 .*try again later/);
    hub.failures = [[429, { "retry-after": "3600" }]];
    await expectModelError(pullModel("hf:me/tiny"), /answered 429 .*try again later/);
    hub.failures = [[429, { "retry-after": "200" }]];
    const controller = new AbortController();
    const options = { signal: controller.signal, onNotice: () => controller.abort(new Error("enough")) };
    await expect(pullModel("hf:me/tiny", options)).rejects.toThrow(/^enough$/);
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
    hub.files = { "../../../../out-Q4_K_M.gguf": tiny };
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
  Object.assign(hub, { commit: "2".repeat(40), requests: 0 }).files[GGUF] = padded(tiny, 4);
  expect(await locateModel("hf:me/tiny:Q4_K_M", {}, "cache first")).toBe(first);
  expect(hub.requests).toBe(0);
  const second = await expectPulled();
  await expectPulled();
  expect(hub.transfers.filter(({ path }) => path === GGUF)).toHaveLength(2);

  hub.close();
  expect(await pullModel("hf:me/tiny:Q4_K_M")).toBe(second);
  expect(await pullModel("hf:me/tiny:Q8_0")).toBe(other);
  await expectModelError(pullModel("hf:me/tiny:Q6_K"), /check the connection/);
  vi.stubEnv("HF_HUB_OFFLINE", "1");
  await expectModelError(pullModel("hf:me/tiny:Q6_K"), /not in the cache/);
});

describe("a cache", () => {
  const forgetListings = () => rmSync(join(home, "assets/luce/listings-v1"), { recursive: true });

  describe.each([
    ["Luce", () => {}],
    ["another tool", forgetListings],
  ])("that %s filled", (_, afterPull) => {
    test("doesn't give UD-Q4_K_M for Q4_K_M if the repository has both", async () => {
      hub.files = { "M-Q4_K_M.gguf": tiny, "M-UD-Q4_K_M.gguf": variant("UD") };
      await pullModel("hf:me/tiny:UD-Q4_K_M");
      afterPull();
      expect(basename(await cacheFirst("hf:me/tiny:Q4_K_M"))).toBe("M-Q4_K_M.gguf");
    });

    test("gives UD-Q4_K_M for Q4_K_M if the repository has no other, and asks the hub at most once", async () => {
      hub.files = { "M-UD-Q4_K_M.gguf": tiny };
      const path = await pullModel("hf:me/tiny:Q4_K_M");
      afterPull();
      hub.requests = 0;
      for (let load = 0; load < 3; load++) expect(await cacheFirst("hf:me/tiny:Q4_K_M")).toBe(path);
      expect(hub.requests).toBe(afterPull === forgetListings ? 1 : 0);
      afterPull();
      hub.close();
      expect(await cacheFirst("hf:me/tiny:Q4_K_M")).toBe(path);
    });

    test.each(["Q4_K_M", "Q8_0"])("doesn't quantise its safetensors if the repository has a %s GGUF", async (tag) => {
      Object.assign(hub.files, filesOf(writeTinyModel("qwen3")), { [GGUF]: tiny });
      await pullModel("hf:me/tiny");
      afterPull();
      expect(basename(await cacheFirst(`hf:me/tiny:${tag}`))).toBe(`tiny model-${tag}.gguf`);
    });
  });

  const overwrite = (at) => (path) => writeFileSync(path, Buffer.from(tiny).fill(0xff, at, at + 4));

  test.each([
    ["a load", "that is cut off", cacheFirst, (path) => truncateSync(path, 50_000)],
    ["a load", "with a damaged header", cacheFirst, overwrite(0)],
    ["a pull", "with damaged weights", pullModel, overwrite(tiny.length - 100)],
  ])("is repaired by %s of a blob %s", async (_, __, get, damage) => {
    hub.files = { [GGUF]: tiny };
    const path = await pullModel("hf:me/tiny");
    damage(path);
    const onNotice = vi.fn();
    expect(await get("hf:me/tiny", { onNotice })).toBe(path);
    expect(sha256(readFileSync(path))).toBe(sha256(tiny));
    expect(onNotice).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(/is damaged in the cache/));
  });

  test("that is damaged says so when the hub can't be reached", async () => {
    truncateSync(await pullModel("hf:me/tiny:Q8_0"), 50_000);
    hub.close();
    await expectModelError(cacheFirst("hf:me/tiny:Q8_0"), /is cut off/);
  });

  test("that is read-only gives the model that it holds, even if the hub has a newer one", async () => {
    const path = await pullModel("hf:me/tiny:Q8_0");
    forgetListings();
    onTestFinished(() => Object.assign(cache, { readOnly: false }));
    cache.readOnly = true;
    const onNotice = vi.fn();
    expect(await cacheFirst("hf:me/tiny:Q8_0", { onNotice })).toBe(path);
    expect(await pullModel("hf:me/tiny:Q8_0", { onNotice })).toBe(path);
    expect(onNotice).not.toHaveBeenCalled();
    Object.assign(hub, { commit: "2".repeat(40) }).files["tiny model-Q8_0.gguf"] = variant("new");
    expect(await pullModel("hf:me/tiny:Q8_0", { onNotice })).toBe(path);
    expect(onNotice).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(/used as it is: EROFS/));
    await expectModelError(pullModel("hf:me/tiny:Q4_K_M"), /can't store/);
  });
});

describe("is refused before its weights are downloaded:", () => {
  const expectRefused = async (message) => {
    await expectModelError(pullModel("hf:me/tiny"), message);
    expect(hub.transfers).toEqual([]);
    expect(filesUnder(home)).toEqual([]);
  };
  const quantized = (settings) => ({ quantization_config: settings });

  test.each([
    [/hf:me\/tiny\/config.json uses awq quantisation/, quantized({ quant_method: "awq", bits: 4 })],
    [/gptq quantisation/, quantized({ quant_method: "gptq", bits: 4 })],
    [/compressed-tensors quantisation/, quantized({ quant_method: "compressed-tensors" })],
    [/fp8 quantisation without block scales/, quantized({ quant_method: "fp8", weight_block_size: null })],
    [/MLX quantisation/, { ...quantized({ bits: 4 }), quantization: { bits: 4, group_size: 64 } }],
    [/is a "gemma3" model/, { model_type: "gemma3" }],
    [/ffn_gate.weight has the shape/, { intermediate_size: 128 }],
  ])("safetensors with %s", (message, change) => {
    hub.files = filesOf(writeTinyModel("qwen3"));
    hub.files["config.json"] = Buffer.from(JSON.stringify({ ...JSON.parse(hub.files["config.json"]), ...change }));
    return expectRefused(message);
  });

  test("safetensors in MLX's layout", () => {
    const rename = (tensors) => tensors.set("language_model.model.norm.weight", tensors.get("model.norm.weight"));
    hub.files = filesOf(writeTinyModel("qwen3", undefined, rename));
    return expectRefused(/MLX's layout/);
  });

  test.each([
    [/is a "gemma3" model/, true, "general.architecture", "gemma3"],
    [/scaled RoPE \(yarn\)/, false, "qwen3.rope.scaling.type", "yarn"],
  ])("a GGUF that %s (ranges honoured: %s)", async (message, honoursRanges, key, value) => {
    const path = await writeTinyGguf("qwen3", ({ metadata }) => Object.assign(metadata, { [key]: ["STRING", value] }));
    Object.assign(hub, { honoursRanges, files: { [GGUF]: padded(readFileSync(path)) } });
    await expectRefused(message);
  });
});

test("the parts of a split GGUF are all fetched", async () => {
  const { metadata, tensors } = await tinyGgufParts("qwen3");
  const folder = scratchFolder();
  const names = [1, 2].map((part) => `m-Q8_0-0000${part}-of-00002.gguf`);
  await writeGguf(join(folder, names[0]), { ...metadata, "split.count": ["UINT16", 2] }, new Map());
  await writeGguf(join(folder, names[1]), { "split.count": ["UINT16", 2] }, tensors);
  hub.files = Object.fromEntries(names.map((name) => [`Q8_0/${name}`, readFileSync(join(folder, name))]));
  expect(readdirSync(dirname(await pullModel("hf:me/tiny:Q8_0")))).toEqual(names);
});

test("shards are those of the index, whatever their names, and a load fetches one that the cache lacks", async () => {
  const all = [];
  const folder = writeTinyModel("qwen3", undefined, (tensors) => all.push(...tensors));
  const shards = Map.groupBy(
    all,
    ([name]) => `${/layers\.\d/.exec(name)?.[0].replace(".", "-") ?? "outside"}.safetensors`,
  );
  rmSync(join(folder, "model.safetensors"));
  for (const [file, tensors] of shards) writeSafetensors(join(folder, file), tensors);
  const places = [...shards].flatMap(([file, tensors]) => tensors.map(([name]) => [name, file]));
  writeFileSync(
    join(folder, "model.safetensors.index.json"),
    JSON.stringify({ weight_map: Object.fromEntries(places) }),
  );
  hub.files = { ...filesOf(folder), "consolidated.safetensors": tiny };
  const path = await pullModel("hf:me/tiny");
  expect(readdirSync(path)).toEqual(readdirSync(folder));
  rmSync(realpathSync(join(path, "layers-1.safetensors")));
  expect(await cacheFirst("hf:me/tiny")).toBe(path);
  expect(filesOf(path)["layers-1.safetensors"].equals(hub.files["layers-1.safetensors"])).toBe(true);
});

test("a draft is not taken for the model", async () => {
  hub.files = { "dflash-M-Q4_0.gguf": tiny, "M-Q8_0.gguf": tiny };
  await expectModelError(pullModel("hf:me/tiny:Q4_0"), /has no Q4_0 model; .*: M-Q8_0$/);
});

test.each([
  ["hf:me/other", /answered 404 for me\/other/],
  ["hf:me/tiny:Q3_K_S", /has no Q3_K_S model; .*tiny model-Q8_0, tiny model-Q4_K_M/],
  ["hf:tiny", /doesn't name a repository/],
  ["hf:me/..", /doesn't name a repository/],
  ["me/tiny", /no model at "me\/tiny"; .*hf:owner\/repo/],
])("the source %s is refused", (source, message) => expectModelError(pullModel(source), message));

describe("quantising a folder", () => {
  test.each(["hybrid", "qwen3"])("to F32 changes nothing of the %s model", async (kind) => {
    const folder = writeTinyModel(kind);
    const { description, ...rest } = await openModel(await pullModel(`${folder}:F32`));
    const { description: original, ...originalRest } = await openModel(folder);
    expect(await contents(description)).toEqual(await contents(original));
    expect(rest).toEqual({ ...originalRest, name: `tiny-${kind}-F32`, files: [expect.stringMatching(/-F32\.gguf$/)] });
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
