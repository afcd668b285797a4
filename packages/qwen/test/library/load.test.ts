import { expect, test } from "vitest";
import { loadModel, ModelError } from "../../src/index.ts";
import { load } from "./support.ts";

test.each([
  ["{% if messages %}", "doesn't parse"],
  ["{{ messages", "doesn't parse"],
  [" \n", "it is empty"],
])("the chat template %j is refused before the model is looked for", async (chatTemplate, message) => {
  const error = await loadModel("missing.gguf", { chatTemplate }).catch((error) => error);
  expect(error).toBeInstanceOf(ModelError);
  expect(error.message).toContain(message);
});

test("a given name and chat template replace the model's own", async () => {
  const named = [];
  const onProgress = ({ name }) => named.push(name);
  const model = await load([["Hi"]], { name: "acme/helper", chatTemplate: "Q: {{ messages[0].content }}", onProgress });
  expect(new Set([model.info.name, ...named])).toEqual(new Set(["acme/helper"]));
  expect(model.detokenize(await model.tokenizeChat({ messages: [{ role: "user", content: "a" }] }))).toBe("Q: a");
  expect((await load([["Hi"]])).info.name).toBe("scripted");
});
