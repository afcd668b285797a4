// The real command on real weights. The first run downloads 270 MB into the Hugging Face cache.
import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { clientOf } from "./fake-model.ts";
import { luce, scratch } from "./luce.ts";

const SOURCE = "hf:HuggingFaceTB/SmolLM2-135M-Instruct";
const MODEL = ["--model", SOURCE, "--device", "cpu", "--threads", "1", "--kv-tokens", "8192"];
const QUESTION = "What is the capital of France?";

test("pull prints where the weights are", { timeout: 600_000 }, async () => {
  const { stdout } = await luce(["pull", SOURCE]);
  expect(await readdir(stdout.trim())).toContain("model.safetensors");
});

test("run answers two prompts in shared steps, as its trace shows", async () => {
  const trace = join(await scratch(), "trace.json");
  const flags = ["--temperature", "0", "--max-tokens", "10", "--trace", trace];
  const { stdout } = await luce(["run", ...MODEL, ...flags, QUESTION, "What is the capital of Italy?"]);
  expect(stdout).toMatch(/France\?\n.*Paris.*\n\n.*Italy\?\n.*Rome/);
  expect(JSON.parse(await readFile(trace, "utf8")).some(({ args }) => args?.decodes === 2)).toBe(true);
});

test("serve answers the official client, and a disconnect frees the only slot", async () => {
  const serving = luce(["serve", ...MODEL, "--port", "0", "--max-sequences", "1"]);
  const [line] = await Promise.race([once(serving.child.stdout, "data"), serving]);
  const client = clientOf(line.trim().split(" ").at(-1));

  const chat = { messages: [{ role: "user", content: QUESTION }], temperature: 0, max_tokens: 10 };
  const whole = await client.chat.completions.create(chat);
  expect(whole.choices[0]).toMatchObject({
    message: { content: expect.stringMatching("Paris") },
    finish_reason: "stop",
  });
  const streamed = await client.chat.completions.stream(chat).finalChatCompletion();
  expect(streamed.choices[0].message.content).toBe(whole.choices[0].message.content);

  const schema = {
    type: "object",
    properties: { city: { type: "string" }, inEurope: { type: "boolean" } },
    required: ["city", "inEurope"],
  };
  const response_format = { type: "json_schema", json_schema: { name: "capital", schema } };
  const filled = await client.chat.completions.parse({ ...chat, max_tokens: 60, response_format });
  expect(filled.choices[0].message.parsed).toEqual({ city: "Paris", inEurope: expect.any(Boolean) });
  expect(filled.usage.prompt_tokens_details.cached_tokens).toBeGreaterThan(0.8 * filled.usage.prompt_tokens);

  // Left running, this would hold the slot for minutes.
  const endless = await client.completions.create({ prompt: [1], max_tokens: 8000, ignore_eos: true, stream: true });
  for await (const _chunk of endless) break;
  const counting = { prompt: "one, two, three,", temperature: 0, max_tokens: 1, logprobs: 2 };
  const [next] = (await client.completions.create(counting, { timeout: 20_000 })).choices;
  expect([next.text, Object.keys(next.logprobs.top_logprobs[0]).length]).toEqual([" four", 2]);

  await expect(client.completions.create({ prompt: [49_152] })).rejects.toMatchObject({ status: 400, param: "prompt" });
  serving.child.kill("SIGTERM");
  expect((await serving).stderr).toContain("SmolLM2-135M-Instruct on CPU");
});

test("a missing model is one line and exit code 1", async () => {
  await expect(luce(["run", "--model", "no-such.gguf", "hi"])).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: .*no-such\.gguf.*\n$/),
  });
});
