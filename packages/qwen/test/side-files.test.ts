import { readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { ModelError } from "../src/errors.ts";
import { openSource, pullModel } from "../src/hub/locate.ts";
import { loadModel } from "../src/load.ts";
import { startEngine } from "../src/scheduler/start.ts";
import { useHub } from "./support/mock-hub.ts";
import { expectModelError } from "./support/models.ts";
import { f32Weight, writeTinyGguf } from "./support/tiny-gguf.ts";

vi.mock("../src/scheduler/start.ts", { spy: true });

const keeping = (keep) => (parts) => {
  parts.tensors = new Map([...parts.tensors].filter(([name]) => keep(name)));
};
const headOnly = keeping((name) => !/^blk\.[012]\./.test(name));
const misfit = (parts) => {
  headOnly(parts);
  parts.tensors.set("blk.3.nextn.eh_proj.weight", f32Weight([128, 64]));
};
const localModel = await writeTinyGguf(
  "moe",
  keeping((name) => !name.startsWith("blk.3.")),
);
const headless = readFileSync(localModel);
const whole = readFileSync(await writeTinyGguf("moe"));
const head = readFileSync(await writeTinyGguf("moe", headOnly));
const otherHead = readFileSync(await writeTinyGguf("moe", misfit));

const SOURCE = "hf:me/tiny:Q4_K_M";
const SIDE = "MTP/mtp-m-Q4_0.gguf";
const SMALL = { device: "cpu", threads: 1, kvTokens: 256, maxSequences: 1 };
const onNotice = vi.fn();
let hub = null;

const hasHead = async (source, options) =>
  Boolean((await openSource(source, { onNotice, ...options })).model.description.draftHead);
const transferred = () => [...new Set(hub.transfers.map(({ path }) => path))];
const expectNotice = (text) => expect(onNotice).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(text));

beforeEach(async () => {
  onNotice.mockClear();
  hub = await useHub({ "m-Q4_K_M.gguf": headless, [SIDE]: head, "MTP/mtp-m-BF16.gguf": otherHead });
});

test("a repository's MTP head is pulled with its model, and drafts offline", async () => {
  await pullModel(SOURCE, { onNotice });
  expect(transferred()).toEqual(["m-Q4_K_M.gguf", SIDE]);
  hub.close();
  await using model = await loadModel(SOURCE, { ...SMALL, onNotice });
  expect(model.info.drafts).toContain("head");
  expect(onNotice).not.toHaveBeenCalled();
});

test.each([
  ["has its own", whole, {}],
  ["doesn't speculate", headless, { speculation: false }],
])("it is not fetched for a model that %s", async (_, bytes, options) => {
  hub.files["m-Q4_K_M.gguf"] = bytes;
  expect(await hasHead(SOURCE, options)).toBe(bytes === whole);
  expect(transferred()).toEqual(["m-Q4_K_M.gguf"]);
});

test("a cached model loads without it and without the hub, and a pull fetches it", async () => {
  rmSync(join(dirname(await pullModel(SOURCE)), SIDE));
  hub.requests = 0;
  expect(await hasHead(SOURCE)).toBe(false);
  expect(hub.requests).toBe(0);
  expectNotice(/MTP head of me\/tiny is left out: .*pull/);
  await pullModel(SOURCE);
  expect(await hasHead(SOURCE)).toBe(true);
});

test.each([
  [/eh_proj.weight has the shape/, () => Object.assign(hub.files, { [SIDE]: otherHead })],
  [/answered 404/, () => Object.assign(hub, { failing: /mtp-/, failures: [[404]] })],
])("one that nobody asked for is left out with a notice: %s", async (message, spoil) => {
  spoil();
  expect(await hasHead(SOURCE)).toBe(false);
  expectNotice(message);
});

test("one that nobody asked for is left out if the engine has no room for it", async () => {
  startEngine.mockRejectedValueOnce(new ModelError("no room"));
  await using model = await loadModel(SOURCE, { ...SMALL, onNotice });
  expect(model.info.drafts).not.toContain("head");
  expect(onNotice).toHaveBeenCalledWith(expect.stringMatching(/side files .* left out: no room/));
  startEngine.mockRejectedValueOnce(new ModelError("no room"));
  await expectModelError(loadModel(SOURCE, { ...SMALL, mtp: "hf:me/tiny" }), /no room/);
});

test("the option takes a repository, with or without a suffix", async () => {
  expect(await hasHead(SOURCE, { mtp: "hf:me/tiny" })).toBe(true);
  expect(await hasHead(localModel, { mtp: "hf:me/tiny:Q4_0" })).toBe(true);
  await expectModelError(hasHead(localModel, { mtp: "hf:me/tiny:BF16" }), /eh_proj.weight has the shape/);
  await expectModelError(hasHead(localModel, { mtp: "hf:me/tiny:Q6_K" }), /no Q6_K MTP head; it has MTP\/mtp-m-/);
  Object.assign(hub, { commit: "2".repeat(40), files: { "m-draft-Q8_0.gguf": head } });
  expect(await hasHead(localModel, { mtp: "hf:me/tiny:Q8_0" })).toBe(true);
});
