// Chats with images, through the whole library, against Transformers.

import { KvLedger } from "@luce/kv";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { promptWithImages } from "../../src/frontend/images/prompt.ts";
import { ContextError, collect, loadModel } from "../../src/index.ts";
import { ImageEncoder } from "../../src/runtime/image-encoder.ts";
import { Archive } from "../../src/scheduler/archive/archive.ts";
import { fixCosts } from "../support/costs.ts";
import { scratchFolder } from "../support/tiny-models.ts";
import { png, writeSeeingModel } from "../support/tiny-vision.ts";
import { files, largestDifference, mmprojParts, reference, writeMmproj } from "./support.ts";

vi.mock("../../src/frontend/images/prompt.ts", { spy: true });
const real = ImageEncoder.prototype.encode;
const encode = vi.spyOn(ImageEncoder.prototype, "encode");
afterEach(() => encode.mockClear());

const folder = writeSeeingModel();
const asking = (content, ...images) => [{ role: "user", content, images: images.map((data) => ({ data })) }];
const CHATS = [
  asking("What is on the screen?", files[0]),
  [
    { role: "user", content: "Here is one:  and then?", images: [{ data: files[1].toString("base64"), at: 13 }] },
    { role: "assistant", content: "Another." },
    { role: "tool", content: "Taken.", images: [{ data: files[2], at: 6 }] },
  ],
];
const GREEDY = { temperature: 0, presencePenalty: 0, ignoreEos: true, logprobs: 8, maxTokens: 6 };
const steps = (size) => ({ mixedPrefillTokens: size, longMixedPrefillTokens: size, idlePrefillTokens: size });

async function load(options = {}, source = folder) {
  const sizes = { device: "cpu", threads: 1, kvType: "F32", kvTokens: 1024, maxSequences: 4 };
  const model = await loadModel(source, { ...sizes, maxImageTokens: reference.budget, ...options });
  onTestFinished(() => model.close());
  return model;
}

const answer = (model, messages, more = {}) => collect(model.chat({ ...GREEDY, messages, ...more }));
const logprobsOf = ({ logprobs }) => logprobs.flatMap(({ top }) => top.map(({ logprob }) => logprob));
const errorOf = (given, number) =>
  largestDifference(
    reference.chats[number].answer.flatMap(({ logprobs }) => logprobs),
    logprobsOf(given),
  );

test.each([
  {},
  { fusion: false },
  { planner: steps(29) },
  { device: "cpu,cpu" },
  { prefixCache: false },
  { exact: true },
])("chats with images have Transformers' prompts and log-probabilities beside each other, %j", async (options) => {
  const model = await load(options);
  const answers = await Promise.all([...CHATS, asking("Only text.")].map((messages) => answer(model, messages)));
  for (const [number, messages] of CHATS.entries()) {
    expect(await model.tokenizeChat({ messages })).toEqual(reference.chats[number].prompt);
    expect(answers[number].usage.promptTokens).toBe(reference.chats[number].prompt.length);
    expect(errorOf(answers[number], number)).toBeLessThan(1e-3);
  }
  await model.audit();
});

test("an exact model gives chats with images the same bits alone, together, in slices and from the cache", async () => {
  const plain = await load({ exact: true, prefixCache: false, speculation: false });
  const alone = [];
  for (const messages of CHATS) alone.push((await answer(plain, messages)).logprobs);
  const model = await load({ exact: true, threads: 2, planner: steps(29) });
  for (const cached of [false, true]) {
    const answers = await Promise.all(CHATS.map((messages) => answer(model, messages)));
    expect(answers.map(({ logprobs }) => logprobs)).toEqual(alone);
    if (cached) for (const { usage } of answers) expect(usage.cachedTokens).toBeGreaterThan(usage.promptTokens / 2);
  }
});

test("with the text after an image one position late, they don't", async () => {
  const right = await vi.importActual("../../src/frontend/images/prompt.ts");
  promptWithImages.mockImplementationOnce((...given) => {
    const prompt = right.promptWithImages(...given);
    const end = prompt.deferred[0].start + prompt.deferred[0].count;
    const late = (position, at) => position + Number(at % prompt.tokens.length >= end);
    return { ...prompt, ropePositions: prompt.ropePositions.map(late) };
  });
  expect(errorOf(await answer(await load(), CHATS[0]), 0)).toBeGreaterThan(5e-3);
});

test("a cached image is not encoded again, and another of its size never hits", async () => {
  const [model, cold] = [await load(), await load({ prefixCache: false })];
  await answer(model, CHATS[0]);
  const later = [...CHATS[0], { role: "assistant", content: "Squares." }, { role: "user", content: "How many?" }];
  const chats = [later, asking("And its colour?", files[0]), CHATS[0]];
  const warm = [];
  for (const messages of chats) warm.push(await answer(model, messages));
  expect(encode).toHaveBeenCalledOnce();
  for (const [index, messages] of chats.entries()) {
    expect(warm[index].usage.cachedTokens).toBeGreaterThan(6 * 13);
    expect(largestDifference(logprobsOf(await answer(cold, messages)), logprobsOf(warm[index]))).toBeLessThan(1e-3);
  }
  const other = await answer(model, asking("What is on the screen?", await png(...reference.drawings[0].size, 9)));
  expect(other.usage).toMatchObject({ promptTokens: warm[2].usage.promptTokens, cachedTokens: 0 });
  expect(errorOf(other, 0)).toBeGreaterThan(0.01);
});

test("a chat that comes back from disk is not encoded again, unless the image or the projector differs", async () => {
  const cacheDir = scratchFolder();
  const about = (file) => asking("What is on the screen? ".repeat(24), file);
  const once = async (mmproj, messages) => {
    encode.mockClear();
    await using model = await load({ cacheDir, mmproj, speculation: false });
    const given = await answer(model, messages);
    await model.audit();
    return { cached: given.usage.cachedTokens > 0, encoded: encode.mock.calls.length, logprobs: logprobsOf(given) };
  };
  const other = mmprojParts();
  other.tensors.set("v.post_ln.bias", other.tensors.get("v.blk.0.ln1.bias"));
  const [mmproj, otherMmproj] = [await writeMmproj(), await writeMmproj(other)];
  const first = await once(mmproj, about(files[0]));
  const again = await once(mmproj, about(files[0]));
  expect(again).toMatchObject({ cached: true, encoded: 0 });
  expect(largestDifference(first.logprobs, again.logprobs)).toBeLessThan(1e-3);

  const cold = { cached: false, encoded: 1 };
  expect(await once(mmproj, about(await png(...reference.drawings[0].size, 9)))).toMatchObject(cold);
  expect(await once(otherMmproj, about(files[0]))).toMatchObject(cold);
  // A read that fails, and a pool that refuses the pages, both leave the image to be encoded after all.
  const restore = vi.spyOn(Archive.prototype, "restore").mockResolvedValueOnce(false);
  expect(await once(mmproj, about(files[0]))).toEqual(first);
  const reserve = vi.spyOn(KvLedger.prototype, "reserve").mockReturnValueOnce(false);
  expect(await once(mmproj, about(files[0]))).toEqual(first);
  for (const spy of [restore, reserve]) spy.mockRestore();
});

test("a model that closes in the tower fails the request, and nothing else", async () => {
  const model = await load();
  encode.mockImplementationOnce(function (image) {
    return real.call(this, image, () => Boolean(model.close()));
  });
  await expect(answer(model, CHATS[0])).rejects.toThrow(/closed/);
  await model.close();
});

test("several answers to one prompt encode its image once", async () => {
  const events = await Array.fromAsync((await load()).chat({ ...GREEDY, messages: CHATS[0], n: 3 }));
  expect(events.filter(({ type }) => type === "finish")).toHaveLength(3);
  expect(encode).toHaveBeenCalledOnce();
});

test.each([true, false])("a preempted chat is recomputed rightly, with prefixCache %s", async (prefixCache) => {
  const chats = [CHATS[0], asking("And here?", files[3]), asking("Or here?", files[4])];
  const together = (model) => Promise.all(chats.map((messages) => answer(model, messages, { maxTokens: 160 })));
  const tight = await load({ prefixCache, kvTokens: 448 });
  const [preempted, roomy] = [await together(tight), await together(await load())];
  expect(tight.activity().totals.preemptions).toBeGreaterThan(0);
  expect(largestDifference(preempted.flatMap(logprobsOf), roomy.flatMap(logprobsOf))).toBeLessThan(1e-3);
});

test("drafts change no token after an image", async () => {
  const source = writeSeeingModel("moe");
  fixCosts();
  const [drafting, plain] = [await load({}, source), await load({ speculation: false }, source)];
  // The bias makes the answer repeat itself, so that drafts are worth making.
  const more = { maxTokens: 48, logitBias: { 70: 100 } };
  const [drafted, wanted] = [await answer(drafting, CHATS[1], more), await answer(plain, CHATS[1], more)];
  expect(drafting.activity().totals.acceptedTokens).toBeGreaterThan(0);
  expect(largestDifference(logprobsOf(drafted), logprobsOf(wanted))).toBeLessThan(1e-3);
});

test("a stream goes on while the tower runs", async () => {
  const model = await load({ planner: { maxDecodeStallMs: 1 }, speculation: false });
  const progress = [];
  const stream = model.chat({ ...GREEDY, messages: asking("Go on."), maxTokens: 800 });
  const reading = Array.fromAsync(stream);
  encode.mockImplementationOnce(function (image, isWanted) {
    return real.call(this, image, () => progress.push(model.activity().totals.outputTokens) && isWanted());
  });
  expect(errorOf(await answer(model, CHATS[0]), 0)).toBeLessThan(1e-3);
  await reading;
  expect(new Set(progress).size).toBeGreaterThan(3);
});

test("a request that is cancelled or fails in the tower harms no other", async () => {
  const model = await load();
  const controller = new AbortController();
  encode.mockImplementationOnce(async (_, isWanted) => {
    controller.abort(new Error("enough"));
    expect(isWanted()).toBe(false);
    throw new Error("given up");
  });
  await expect(answer(model, CHATS[0], { signal: controller.signal })).rejects.toThrow("enough");
  encode.mockRejectedValueOnce(new Error("no room"));
  await expect(answer(model, CHATS[0])).rejects.toThrow("no room");
  expect(errorOf(await answer(model, CHATS[0]), 0)).toBeLessThan(1e-3);
  await model.audit();
});

test("images follow their tool results when those are put in the order of the calls", async () => {
  const model = await load();
  const toolCalls = ["a", "b"].map((id) => ({ id, name: "look", arguments: "{}" }));
  const [a, b] = toolCalls.map(({ id }, at) => ({ ...asking(id, files[at])[0], role: "tool", toolCallId: id }));
  const before = [...asking("Look."), { role: "assistant", content: "", toolCalls }];
  const [ordered, swapped] = [await answer(model, [...before, a, b]), await answer(model, [...before, b, a])];
  expect(swapped.usage.cachedTokens).toBeGreaterThan(ordered.usage.promptTokens - 20);
  expect(encode).toHaveBeenCalledTimes(2);
});

test("the placeholder's text in a message stays text", async () => {
  const model = await load();
  const messages = [{ role: "user", content: "<|image_pad|>ab", images: [{ data: files[3], at: 14 }] }];
  const tokens = await model.tokenizeChat({ messages });
  expect(model.detokenize(tokens)).toMatch(/<\|image_pad\|>a<\|vision_start\|>.*<\|vision_end\|>b/);
  expect(tokens.filter((token) => token === 270)).toHaveLength(9 * 8);
});

test("a bad request is refused before it starts", async () => {
  const model = await load();
  const start = (messages, on = model) => on.chat({ messages }).next();
  await expect(start(asking("?", files[0], files[1].subarray(0, 4000)))).rejects.toThrow(/^image 2 of 2 is damaged/);
  await expect(start(asking("?", ...Array(257).fill(files[0])))).rejects.toThrow(/257 images; send at most 256/);
  await expect(start(asking("?", ...Array(14).fill(files[0])))).rejects.toBeInstanceOf(ContextError);
  await expect(start([{ ...CHATS[0][0], role: "system" }])).rejects.toThrow(/a user's or a tool's/);
  await expect(start(asking("?", 5))).rejects.toThrow(/images\[0\]\.data must be/);
  const blind = await load({ mmproj: false });
  expect([model.info.maxImageTokens, blind.info.maxImageTokens]).toEqual([reference.budget, undefined]);
  await expect(start(CHATS[0], blind)).rejects.toThrow(/reads only text/);
  const plain = await load({ chatTemplate: "{% for message in messages %}{{ message.role }}{% endfor %}" });
  await expect(start(CHATS[0], plain)).rejects.toThrow(/placed 0 of the 1 images/);
  await expect(load({ maxImageTokens: 8 })).rejects.toThrow(/from 64 to 16384/);
  expect(encode).not.toHaveBeenCalled();
});

test("the pools leave room for the tower", async () => {
  const sizes = { memory: 200 * 2 ** 20, kvTokens: undefined, maxSequences: 16, maxImageTokens: 1024 };
  const [seeing, blind] = [await load(sizes), await load({ ...sizes, mmproj: false })];
  expect(seeing.info.kvTokens).toBeLessThan(blind.info.kvTokens);
  const onNotice = vi.fn();
  const small = await load({ memory: 40 * 2 ** 20, maxImageTokens: 4096, onNotice });
  expect(small.info.maxImageTokens).toBeUndefined();
  expect(onNotice).toHaveBeenCalledWith(expect.stringMatching(/left out/));
});
