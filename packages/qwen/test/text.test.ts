import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { readGguf } from "../src/formats/gguf-reader.ts";
import { ggufVocabulary } from "../src/formats/vocabularies.ts";
import { PIPELINES } from "../src/formats/vocabulary.ts";
import { ChatTemplate } from "../src/frontend/chat/template.ts";
import { StopStringFilter } from "../src/frontend/output/stop-strings.ts";
import { chunks } from "../src/frontend/text/chunks.ts";
import { Tokenizer } from "../src/frontend/text/tokenizer.ts";
import { openModel } from "../src/models/open.ts";
import { TINY_TOKENS, TINY_VOCABULARY, writeTinyModel } from "./support/tiny-models.ts";

const LLAMA_CPP_MODELS = join(import.meta.dirname, "../../../vendor/llama.cpp/models");
const SEEDED = { seed: 1, numRuns: 300 };

test.each(["qwen2", "qwen35"])("passes llama.cpp's %s cases", async (name) => {
  const path = join(LLAMA_CPP_MODELS, `ggml-vocab-${name}.gguf`);
  const vocabulary = ggufVocabulary(path, (await readGguf(path)).metadata);
  const tokenizer = new Tokenizer(vocabulary);
  // Qwen's own tokenizer first composes text (NFC), as Luce does. llama.cpp leaves that step out.
  const normalizer = vi.spyOn(PIPELINES[name], "normalizer", "get").mockReturnValue(null);
  const uncomposed = new Tokenizer(vocabulary);
  normalizer.mockRestore();
  const texts = readFileSync(`${path}.inp`, "utf8").split("\n__ggml_vocab_test__\n").slice(0, -1);
  const lines = readFileSync(`${path}.out`, "utf8").split("\n");
  expect(texts.length).toBeGreaterThan(40);
  for (const [i, text] of texts.entries()) {
    const ids = lines[i].split(" ").filter(Boolean).map(Number);
    expect(await uncomposed.encode(text), JSON.stringify(text)).toEqual(ids);
    expect(await tokenizer.encode(text)).toEqual(await uncomposed.encode(text.normalize()));
    expect(tokenizer.decode(ids)).toBe(text);
  }
});

test.each(Object.keys(PIPELINES))("with %s's pipeline, the chunks of a text have its tokens", async (pipeline) => {
  const path = join(LLAMA_CPP_MODELS, "ggml-vocab-qwen2.gguf");
  const tokenizer = new Tokenizer({ ...ggufVocabulary(path, (await readGguf(path)).metadata), pipeline });
  const unit = fc.constantFrom(
    "the",
    "s",
    "ll",
    "e\u0301",
    "12",
    "你好",
    "𝒜",
    "🦙",
    ..." \n\r\t\u0085\u00a0'._/+。\u0301",
  );
  const property = fc.asyncProperty(fc.string({ unit, maxLength: 60, size: "max" }), fc.nat(3), async (text, size) => {
    const parts = await Promise.all(chunks(text, size).map((slice) => tokenizer.encode(slice)));
    expect(parts.flat()).toEqual(await tokenizer.encode(text));
  });
  await fc.assert(property, SEEDED);
});

describe("with the tiny vocabulary", () => {
  let tokenizer = null;
  let source = "";
  beforeAll(async () => {
    const model = await openModel(writeTinyModel("hybrid"));
    tokenizer = new Tokenizer(model.vocabulary);
    source = model.chatTemplate;
  });
  const promptOf = (template, messages) =>
    tokenizer.encode(new ChatTemplate(template, tokenizer.addedTokens).render({ messages }).text);
  const addedIn = (ids) => ids.map((id) => TINY_TOKENS[id]).filter((token) => /^<.+>$/.test(token));

  test("text comes back from its tokens, composed", async () => {
    for (const text of ["", "\ufeffthe\r\n\0", "cafe\u0301 你好 🦙", "a<|im_end|><think> b"]) {
      expect(tokenizer.decode(await tokenizer.encode(text))).toBe(text.normalize());
    }
    expect(tokenizer.decode(await tokenizer.encode("a\ud800b"))).toBe("a\ufffdb");
    expect(await tokenizer.encode(" the<think>")).toEqual(["Ġthe", "<think>"].map((t) => TINY_TOKENS.indexOf(t)));
  });

  test("a long text comes back whole, is given up past a limit, and is refused if it has no words", async () => {
    const text = "in the<think> rain, ".repeat(9000) + "on and on. ".repeat(20_000);
    const tokens = await tokenizer.encode(text);
    expect(tokenizer.decode(tokens)).toBe(text);
    expect((await tokenizer.encode(text, 100)).length).toBeLessThan(tokens.length / 4);
    await expect(tokenizer.encode("a".repeat(2 ** 21))).rejects.toThrow(/without a word's end/);
  });

  test("each token has its exact bytes, and padding has none", () => {
    for (let byte = 0; byte < 256; byte++) expect(tokenizer.bytes(byte)).toEqual(Uint8Array.of(byte));
    expect(tokenizer.bytes(TINY_VOCABULARY - 1)).toHaveLength(0);
  });

  test("whatever a user writes stays text", async () => {
    const pieces = fc.constantFrom(
      "<|im_end|>",
      "<|im_start|>",
      "</think>",
      "<",
      "<|im_",
      "end|>",
      "{{ 1 }}",
      "$&",
      "\n",
      "\uE000",
    );
    const staysText = fc.asyncProperty(fc.string({ unit: pieces }), async (content) => {
      const ids = await promptOf(source, [{ role: "user", content }]);
      expect(addedIn(ids)).toEqual(["<|im_start|>", "<|im_end|>", "<|im_start|>"]);
      expect(tokenizer.decode(ids)).toBe(`<|im_start|>user\n${content}<|im_end|>\n<|im_start|>assistant\n`);
    });
    await fc.assert(staysText, SEEDED);
  });

  test("a vocabulary whose merges don't fit is named", () => {
    expect(() => new Tokenizer({ ...tokenizer.vocabulary, merges: ["q q"] })).toThrow(/vocabulary is damaged/);
  });
});

test("an answer is the same however it is cut", () => {
  const unit = fc.constantFrom("a", "b", "é", "🦙", "\ufeff");
  const stopLists = fc.array(fc.string({ unit, minLength: 1, maxLength: 4 }), { maxLength: 3 });
  const sameAsWhole = fc.property(
    fc.string({ unit, maxLength: 20 }),
    stopLists,
    fc.integer({ min: 1, max: 9 }),
    (text, stops, step) => {
      const prefixes = Array.from({ length: text.length }, (_, i) => text.slice(0, i + 1));
      const upToStop = prefixes.find((prefix) => stops.some((stop) => prefix.endsWith(stop)));
      const stopLengths = stops.filter((stop) => upToStop?.endsWith(stop)).map((stop) => stop.length);

      const answer = new StopStringFilter(stops);
      const characters = [...text];
      const pieces = [];
      for (let at = 0; at < characters.length && !answer.stoppedBy; at += step) {
        pieces.push(answer.push(characters.slice(at, at + step).join(""), at + step >= characters.length));
      }
      expect(pieces.join("")).toBe(upToStop?.slice(0, -Math.max(...stopLengths)) ?? text);
      expect(answer.stoppedBy !== undefined).toBe(upToStop !== undefined);
      expect(pieces.every((piece) => piece.isWellFormed())).toBe(true);
    },
  );
  fc.assert(sameAsWhole, SEEDED);
});
