import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { TextModel } from "../../src/frontend/model.ts";
import { Tokenizer } from "../../src/frontend/text/tokenizer.ts";
import { Conversation } from "../../src/index.ts";
import { openModel } from "../../src/models/open.ts";
import { writeScriptedModel } from "../support/scripted-model.ts";

const messages = [{ role: "user", content: "Go." }];

test.each([
  ["one answer", (model) => model.chat({ messages })],
  ["four answers", (model) => model.chat({ messages, n: 4 })],
  ["a conversation", (model) => new Conversation(model).stream("Go.")],
])("the frontend takes no more of the engine's tokens for %s than its reader asks for", async (_, start) => {
  const counts = { taken: 0, open: 0 };
  async function* generate() {
    counts.open++;
    try {
      while (++counts.taken < 1000) yield { token: 65, logprob: 0, top: [], cachedTokens: 0 };
    } finally {
      counts.open--;
    }
  }
  const opened = await openModel(await writeScriptedModel([["Hi"]]));
  const engine = { info: { contextLength: 8192, maxSequences: 4 }, generate, close: async () => {} };
  await using model = new TextModel(opened, new Tokenizer(opened.vocabulary), engine);
  const events = start(model);
  for (let read = 0; read < 8; read++) await events.next();
  await setTimeout(50);
  expect(counts.open).toBeGreaterThan(0);
  expect(counts.taken).toBeLessThanOrEqual(8 + counts.open);
  await events.return();
  expect(counts.open).toBe(0);
});
