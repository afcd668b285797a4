import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scanCacheDir } from "@huggingface/hub";
import { expect, test } from "vitest";
import { listModels, pullModel, removeModel } from "../src/index.ts";
import { filesOf, useHub } from "./support/mock-hub.ts";
import { writeTinyGguf } from "./support/tiny-gguf.ts";
import { writeTinyModel } from "./support/tiny-models.ts";

const tiny = readFileSync(await writeTinyGguf("qwen3"));
const variant = (mark) => Buffer.concat([tiny, Buffer.from(mark)]);
const sources = async () => (await listModels()).map(({ source }) => source);

test("an empty cache has no model", async () => {
  await useHub({});
  expect(await listModels()).toEqual([]);
});

test("GGUFs are listed by names that load them, and only the named one is removed, from every commit", async () => {
  const files = { "m-Q4_K_M.gguf": variant("a"), "m-UD-Q4_K_M.gguf": variant("bb"), "sub/m-Q8_0.gguf": variant("ccc") };
  const hub = await useHub(files);
  for (const tag of ["Q4_K_M", "UD-Q4_K_M", "Q8_0"]) await pullModel(`hf:me/tiny:${tag}`);
  hub.commit = "2".repeat(40);
  await pullModel("hf:me/tiny:Q4_K_M");
  const requests = hub.requests;
  expect(await listModels()).toEqual([
    { source: "hf:me/tiny:Q4_K_M", kind: "GGUF", bytes: tiny.length + 1 },
    { source: "hf:me/tiny:Q8_0", kind: "GGUF", bytes: tiny.length + 3 },
    { source: "hf:me/tiny:UD-Q4_K_M", kind: "GGUF", bytes: tiny.length + 2 },
  ]);

  await expect(removeModel("hf:me/tiny")).rejects.toThrow(/could mean .*Q4_K_M or .*Q8_0/);
  await expect(removeModel("hf:me/tiny:Q6_K")).rejects.toMatchObject({ code: "model_not_found" });
  expect(await removeModel("hf:me/tiny:Q4_K_M")).toMatchObject({ bytes: tiny.length + 1 });
  // A second try must not take the file that merely ends in the same tag.
  await expect(removeModel("hf:me/tiny:Q4_K_M")).rejects.toMatchObject({ code: "model_not_found" });
  expect(await sources()).toEqual(["hf:me/tiny:Q8_0", "hf:me/tiny:UD-Q4_K_M"]);
  expect(await scanCacheDir(join(hub.home, "hub"))).toMatchObject({ warnings: [] });
  expect(readdirSync(join(hub.home, "hub/models--me--tiny/blobs"))).toHaveLength(2);

  await removeModel("hf:me/tiny:q8_0");
  await removeModel("hf:me/tiny");
  expect(readdirSync(join(hub.home, "hub"))).toEqual([]);
  expect(hub.requests).toBe(requests);
});

test("a blob stays while another file uses it, and nothing outside the cache is removed", async () => {
  const hub = await useHub({ "m-Q4_0.gguf": tiny, "m-Q8_0.gguf": tiny });
  const own = await pullModel("hf:me/tiny:Q4_0");
  const other = await pullModel("hf:me/tiny:Q8_0");
  const outside = join(hub.home, "mine.gguf");
  writeFileSync(outside, tiny);
  symlinkSync(outside, join(dirname(own), "m-F16.gguf"));

  expect(await removeModel("hf:me/tiny:Q4_0")).toMatchObject({ bytes: 0 });
  await removeModel("hf:me/tiny:F16");
  await expect(removeModel(outside)).rejects.toMatchObject({ code: "model_not_found" });
  expect([own, other, outside].map(existsSync)).toEqual([false, true, true]);
});

test("all parts of a GGUF go, and the side file stays", async () => {
  const hub = await useHub({});
  const snapshot = join(hub.home, "hub/models--me--tiny/snapshots", hub.commit);
  mkdirSync(snapshot, { recursive: true });
  const names = ["m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf", "mtp-m-Q8_0.gguf"];
  for (const name of names) writeFileSync(join(snapshot, name), "12345");
  expect(await removeModel("hf:me/tiny:Q8_0")).toMatchObject({ bytes: 10 });
  expect(await listModels()).toEqual([{ source: "hf:me/tiny:mtp-m-Q8_0", kind: "side file", bytes: 5 }]);
});

test("a copy goes alone or with its safetensors, and other tools' files and other folders' copies stay", async () => {
  const folder = writeTinyModel("qwen3");
  await useHub(filesOf(folder));
  const snapshot = await pullModel("hf:me/tiny");
  writeFileSync(join(snapshot, "README.md"), "#");
  const copies = [await pullModel("hf:me/tiny:Q8_0"), await pullModel("hf:me/tiny:F16")];
  const local = await pullModel(`${folder}:Q8_0`);
  const listed = await listModels();
  expect(listed.map(({ source }) => source)).toEqual(["hf:me/tiny", "hf:me/tiny:F16", "hf:me/tiny:Q8_0", local]);

  expect(await removeModel("hf:me/tiny:Q8_0")).toEqual(listed[2]);
  expect(copies.map(existsSync)).toEqual([false, true]);
  expect(await removeModel("hf:me/tiny")).toMatchObject({ bytes: listed[0].bytes + listed[1].bytes });
  expect(readdirSync(snapshot)).toEqual(["README.md"]);
  expect(await sources()).toEqual([local]);
  await removeModel(local);
  expect([local, folder].map(existsSync)).toEqual([false, true]);
});
