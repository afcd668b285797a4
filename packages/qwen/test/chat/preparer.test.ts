// A template comes with a model, and so from anyone.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ChatPreparer } from "../../src/frontend/chat/preparer.ts";
import { scratchFolder } from "../support/tiny-models.ts";

const addedTokens = { bos: "", eos: "", start: /(?!)/g, separator: "" };
const saying = (content) => ({ messages: [{ role: "user", content }] });

function preparerOf(source, patienceMs) {
  const preparer = new ChatPreparer({ source, addedTokens }, patienceMs);
  onTestFinished(() => preparer.close());
  return preparer;
}

test("a template reaches no file, and nothing of JavaScript", async () => {
  const [secret, made] = ["secret", "made"].map((name) => join(scratchFolder(), name));
  writeFileSync(secret, "hidden");
  const code = `"process.getBuiltinModule('fs').writeFileSync('${made}', '')"`;
  const templates = [
    ...["include", "import", "extends"].map((tag) => `{% ${tag} "${secret}" %}`),
    ...["range", "messages", "messages[0]", "''"].map((start) => `{{ ${start}.constructor.constructor(${code})() }}`),
    "{{ process }}{{ globalThis }}{{ require }}{{ messages.__proto__ }}{{ messages[0]['constructor'] }}{{ ''.__class__ }}",
  ];
  for (const source of templates) {
    const outcome = await preparerOf(source)
      .prepare(saying("hi"))
      .then(({ text }) => text, String);
    expect(outcome).toMatch(/^(RequestError: the model's chat template failed.*)?$/);
  }
  expect(existsSync(made)).toBe(false);
});

test("a template that never ends fails its own request, and holds up no other work", async () => {
  const loops = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
  const preparer = preparerOf(
    `{% if messages[0].content == 'loop' %}${loops}{% endif %}{{ messages[0].content }}`,
    4000,
  );
  const [endless, next] = ["loop", "fine"].map((content) => preparer.prepare(saying(content)));
  await expect(endless).rejects.toThrow("the model's chat template failed: it took over 4 s");
  expect((await next).text).toBe("fine");
});
