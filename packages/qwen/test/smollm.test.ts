// Real weights. The first run downloads 270 MB into the Hugging Face cache.
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { ChatTemplate } from "../src/frontend/chat/template.ts";
import { Tokenizer } from "../src/frontend/text/tokenizer.ts";
import { loadModel, pullModel } from "../src/index.ts";
import { openModel } from "../src/models/open.ts";
import { readReference } from "../src/tools/qualify/reference.ts";
import { standardRequests } from "../src/tools/qualify/workload.ts";
import { answerLogits } from "./support/logits.ts";
import { gather } from "./support/models.ts";
import { expected } from "./support/tiny-gguf.ts";

const SOURCE = "hf:HuggingFaceTB/SmolLM2-135M-Instruct";
/** In logits. The reference computes in F32, while ggml rounds the inputs of BF16 products to 8 significant bits. */
const NEAR_TIE = 0.1;

const { chats, texts, maxTokens } = expected("smollm");
const paths = {};

beforeAll(async () => {
  paths.safetensors = await pullModel(SOURCE);
  paths.gguf = await pullModel(`${SOURCE}:Q8_0`);
});

test.each(["safetensors", "gguf"])("the tokenizer and template from %s give Transformers' ids", async (format) => {
  const { vocabulary, chatTemplate } = await openModel(paths[format]);
  const tokenizer = new Tokenizer(vocabulary);
  const template = new ChatTemplate(chatTemplate, tokenizer.addedTokens);
  for (const { text, tokens } of texts) expect(await tokenizer.encode(text), text).toEqual(tokens);
  for (const { messages, prompt } of chats)
    expect(await tokenizer.encode(template.render({ messages }).text)).toEqual(prompt);
});

test("the reference saved from Transformers holds today's requests of a qualification", async () => {
  const { description, vocabulary } = await openModel(paths.safetensors);
  const saved = await readReference(join(import.meta.dirname, "expected/smollm-reference.json"), description.config);
  const requests = saved.requests.map(({ prompt, answer }) => ({ prompt, answerLength: answer.length }));
  expect(requests).toEqual(await standardRequests(new Tokenizer(vocabulary)));
});

test("16 chats at once get Transformers' greedy tokens, up to near-ties", async () => {
  await using model = await loadModel(SOURCE, { device: "cpu", threads: 1, kvTokens: 4096, maxSequences: 16 });
  expect(model.info).toMatchObject({ name: "SmolLM2-135M-Instruct", architecture: "llama", vocabulary: 49152 });
  const answers = await Promise.all(
    chats.map(({ messages }) => gather(model.chat({ messages, maxTokens, temperature: 0 }))),
  );
  let whole = 0;
  chats.forEach(({ tokens, text, margins, runnersUp }, i) => {
    const parting = tokens.findIndex((token, at) => token !== answers[i].tokens[at]);
    if (parting < 0) {
      expect(answers[i].text).toBe(text);
      whole++;
    } else {
      expect(margins[parting], `chat ${i}, token ${parting}`).toBeLessThan(NEAR_TIE);
      expect(answers[i].tokens[parting]).toBe(runnersUp[parting]);
    }
  });
  expect(whole).toBeGreaterThanOrEqual(10);
});

const sum = (values) => values.reduce((a, b) => a + b);
const withRest = (probabilities) => [...probabilities, Math.max(1 - sum(probabilities), 1e-9)];

test("as a Q8_0 GGUF, its KL from Transformers is within 1.1 times llama.cpp's", async () => {
  const { texts, positions, overTop } = expected("smollm-kl");
  const rows = (await answerLogits(paths.gguf, texts)).flat();
  const divergences = positions.map(({ tokens, logprobs }, at) => {
    const total = rows[at].reduce((soFar, logit) => soFar + Math.exp(logit), 0);
    const q = withRest(tokens.map((token) => Math.exp(rows[at][token]) / total));
    return sum(withRest(logprobs.map(Math.exp)).map((p, i) => p * Math.log(p / q[i])));
  });
  expect(sum(divergences) / positions.length).toBeLessThan(1.1 * overTop.llamaCpp);
});
