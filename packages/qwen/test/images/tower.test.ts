import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openDevice, planeRope } from "@luce/ggml";
import { expect, onTestFinished, test, vi } from "vitest";
import { libraryFolder } from "../../../ggml/src/native.ts";
import { openSource } from "../../src/hub/locate.ts";
import { ImageEncoder } from "../../src/runtime/image-encoder.ts";
import { checkTower } from "../../src/tools/qualify/tower.ts";
import { DEVICES } from "../support/devices.ts";
import { useHub } from "../support/mock-hub.ts";
import { expectModelError, sha256 } from "../support/models.ts";
import { f32Weight, writeTinyGguf } from "../support/tiny-gguf.ts";
import { scratchFolder, writeTinyModel } from "../support/tiny-models.ts";
import { writeSeeingModel } from "../support/tiny-vision.ts";
import { addOllamaTower, mmprojParts, pixelsOf, reference, rowsError, writeMmproj } from "./support.ts";

vi.mock("../../../ggml/src/ops/plane-rope.ts", { spy: true });

const folder = writeSeeingModel();
const textOnly = await writeTinyGguf("hybrid");
const mmproj = await writeMmproj();
const towerOf = async (source, options = {}) => (await openSource(source, options)).model.description.tower;

async function errorOf(tower, number, { device: name = "cpu", ...limits } = {}) {
  await using device = await openDevice({ device: name, threads: 1 });
  return rowsError(await new ImageEncoder(device, tower, limits).encode(await pixelsOf(number)), number);
}

test.each([...reference.drawings.keys()])("the rows of drawing %i are those of Transformers", async (number) => {
  expect(await errorOf(await towerOf(folder), number)).toBeLessThan(1e-3);
});

test("they stay so in short spans, a head at a time", async () => {
  expect(await errorOf(await towerOf(folder), 1, { spanPatches: 52, scoreBytes: 1 })).toBeLessThan(1e-3);
});

test.each([0, undefined])("and on a back end of stock operations, with a memory limit of %s", async (memory) => {
  const device = join(libraryFolder, "libpicky-backend.so");
  expect(await errorOf(await towerOf(folder), 1, { device, memory })).toBeLessThan(1e-3);
});

test("the test's mmproj is the one that llama.cpp's converter makes", async () => {
  const entries = [...mmprojParts().tensors].map(async ([name, { shape, read }]) => [
    name,
    [shape, sha256(await read()).slice(0, 16)],
  ]);
  expect(Object.fromEntries(await Promise.all(entries))).toEqual(reference.mmproj.tensors);
});

test("an mmproj, Ollama's file and a quantised folder give the same rows", async () => {
  await useHub({});
  const ollama = await writeTinyGguf("hybrid", addOllamaTower);
  for (const tower of [await towerOf(textOnly, { mmproj }), await towerOf(ollama), await towerOf(`${folder}:Q8_0`)]) {
    expect(await errorOf(tower, 0)).toBeLessThan(1e-3);
  }
});

test("the files that name a model's saved conversations include its tower's", async () => {
  await useHub({});
  expect((await openSource(textOnly, { mmproj })).model.files).toContain(mmproj);
  expect((await openSource(`${folder}:Q8_0`, {})).model.files).toContain(`${folder}/model.safetensors`);
});

test.each(
  [...DEVICES, "emulator"].flatMap((device) => [
    [device, "F16", 0.02],
    [device, "Q8_0", 0.2],
  ]),
)("on %s, a projector in %s is near them", async (device, type, bound) => {
  const tower = await towerOf(textOnly, { mmproj: await writeMmproj(mmprojParts(), type) });
  expect(await errorOf(tower, 1, { device })).toBeLessThan(bound);
});

test("the device runs other work between the tower's turns, and an unwanted image is given up", async () => {
  await using device = await openDevice({ device: "cpu", threads: 1 });
  const encoder = new ImageEncoder(device, await towerOf(folder), { turnMs: 0.001, spanPatches: 64 });
  let turns = 0;
  await expect(encoder.encode(await pixelsOf(3), () => ++turns < 20)).rejects.toThrow(/no longer wanted/);
  expect(rowsError(await encoder.encode(await pixelsOf(3)), 3)).toBeLessThan(1e-3);
});

test("the tower's check passes on the emulator, and fails where its RoPE is wrong", async () => {
  const tower = await towerOf(textOnly, { mmproj: await writeMmproj(mmprojParts(), "F16") });
  await using device = await openDevice({ device: "emulator", threads: 1 });
  expect(await checkTower(device, tower, { threads: 1 })).toMatchObject({ passed: true, route: "Luce" });
  await using cpu = await openDevice({ device: "cpu", threads: 1 });
  const right = (await vi.importActual("../../../ggml/src/ops/plane-rope.ts")).planeRope;
  planeRope.mockImplementation((x, places, base) =>
    right(x, x.graph.device === cpu ? places.toReversed() : places, base),
  );
  onTestFinished(() => planeRope.mockReset());
  const { passed, error } = await checkTower(cpu, tower, { threads: 1 });
  expect([passed, Number.isFinite(error)]).toEqual([false, true]);
});

const changed = (change) => {
  const parts = mmprojParts();
  change(parts);
  return parts;
};

test.each([
  [/the projector of Tiny Seeing, is not for tiny-hybrid: it writes rows of 64 values/, mmprojParts(64)],
  [/projector of type gemma3/, changed(({ metadata }) => (metadata["clip.projector_type"] = ["STRING", "gemma3"]))],
  [/tensor deepstack\.1\.norm/, changed(({ tensors }) => tensors.set("v.deepstack.1.norm.weight", f32Weight([8])))],
  [/lacks the vision tower's tensor blk\.1\.ln2/, changed(({ tensors }) => tensors.delete("v.blk.1.ln2.bias"))],
  [/has the shape \[8\]/, changed(({ tensors }) => tensors.set("v.post_ln.bias", f32Weight([8])))],
])("a projector is refused: %s", async (message, parts) => {
  await expectModelError(towerOf(textOnly, { mmproj: await writeMmproj(parts) }), message);
});

test("so is a file that is no projector, and one for a model that reads only text", async () => {
  await expectModelError(towerOf(textOnly, { mmproj: textOnly }), /holds no vision tower/);
  await expectModelError(towerOf(writeTinyModel("qwen3"), { mmproj }), /a qwen3 model reads only text/);
});

test("a repository's projector comes with its model, unless it is turned off", async () => {
  const hub = await useHub({ "m-Q4_K_M.gguf": readFileSync(textOnly), "mmproj-F16.gguf": readFileSync(mmproj) });
  expect(await towerOf("hf:me/tiny", { mmproj: false })).toBeUndefined();
  expect(hub.transfers.map(({ path }) => path)).not.toContain("mmproj-F16.gguf");
  expect(await towerOf(textOnly, { mmproj: "hf:me/tiny:F16" })).toBeDefined();
  const onNotice = vi.fn();
  const { model, fallbacks } = await openSource("hf:me/tiny", { onNotice });
  expect([model, ...fallbacks.map((each) => each.model)].map(({ description }) => Boolean(description.tower))).toEqual([
    true,
    false,
  ]);
  expect(onNotice).not.toHaveBeenCalled();
  expect(await towerOf(folder, { mmproj: false })).toBeUndefined();
});

test("a blob of Ollama's gets the projector that its manifest names", async () => {
  const store = scratchFolder();
  const [model, projector] = ["a", "b"].map((digit) => join(store, "blobs", `sha256-${digit.repeat(64)}`));
  cpSync(textOnly, model);
  cpSync(mmproj, projector);
  expect(await towerOf(model)).toBeUndefined();
  const tags = join(store, "manifests/registry/library/tiny");
  const layer = (kind, digit) => ({
    mediaType: `application/vnd.ollama.image.${kind}`,
    digest: `sha256:${digit.repeat(64)}`,
  });
  mkdirSync(tags, { recursive: true });
  writeFileSync(join(tags, "another"), JSON.stringify({ layers: [layer("model", "c"), layer("projector", "d")] }));
  writeFileSync(join(tags, "latest"), JSON.stringify({ layers: [layer("model", "a"), layer("projector", "b")] }));
  expect(await errorOf(await towerOf(model), 0)).toBeLessThan(1e-3);
  expect(await towerOf(model, { mmproj: false })).toBeUndefined();
  rmSync(projector);
  const onNotice = vi.fn();
  expect(await towerOf(model, { onNotice })).toBeUndefined();
  expect(onNotice).toHaveBeenCalledWith(expect.stringMatching(/projector .* is left out/));
});
