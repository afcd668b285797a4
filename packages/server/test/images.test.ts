// Images through the official clients, against the prompts and log-probabilities that Transformers gives.
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import Anthropic from "@anthropic-ai/sdk";
import { loadModel } from "@luce/qwen";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { files, largestDifference, reference } from "../../qwen/test/images/support.ts";
import { writeSeeingModel } from "../../qwen/test/support/tiny-vision.ts";
import { startServer } from "../src/index.ts";
import { clientOf } from "./fake-model.ts";
import { luce, scratch } from "./luce.ts";

const folder = writeSeeingModel();
const model = await loadModel(folder, {
  device: "cpu",
  threads: 1,
  kvType: "F32",
  kvTokens: 2048,
  maxImageTokens: reference.budget,
});
const chat = vi.spyOn(model, "chat");
afterAll(() => model.close());

async function serve(options) {
  const server = await startServer(model, { port: 0, onNotice() {}, ...options });
  onTestFinished(server.close);
  const anthropic = new Anthropic({ baseURL: server.url, apiKey: "none", maxRetries: 0 });
  return { url: server.url, openai: clientOf(server.url), anthropic };
}

const base64 = files.map((file) => file.toString("base64"));
// The media type is wrong on purpose.
const dataUrl = (number) => `data:image/jpeg;base64,${base64[number]}`;
const text = (words, type = "text") => ({ type, text: words });
const linked = (url) => ({ type: "image_url", image_url: { url, detail: "auto" } });
const about = (...urls) => [{ role: "user", content: [...urls.map(linked), text("What is on the screen?")] }];
const SHORT = { model: "any", temperature: 0, presence_penalty: 0, max_tokens: 1, logprobs: true, top_logprobs: 8 };

const errorOf = (top, number) =>
  largestDifference(
    reference.chats[number].answer[0].logprobs,
    top.map(({ logprob }) => logprob),
  );

/** The model was last given the reference's second chat: an image within a user's text, and one in a tool's result. */
async function expectSecondChat(promptTokens) {
  const { messages } = chat.mock.lastCall[0];
  expect(await model.tokenizeChat({ messages })).toEqual(reference.chats[1].prompt);
  expect(messages.flatMap(({ images = [] }) => images.map(({ data }) => data))).toEqual([base64[1], base64[2]]);
  expect(promptTokens).toBe(reference.chats[1].prompt.length);
}

test("Chat takes images from a user and from a tool, and /tokenize counts them", async () => {
  const { openai, url } = await serve();
  const messages = [
    { role: "user", content: [text("Here is one: "), linked(dataUrl(1)), text(" and then?")] },
    { role: "assistant", content: "Another." },
    { role: "tool", tool_call_id: "a", content: [text("Taken."), linked(dataUrl(2))] },
  ];
  const { choices, usage } = await openai.chat.completions.create({ ...SHORT, messages });
  await expectSecondChat(usage.prompt_tokens);
  expect(errorOf(choices[0].logprobs.content[0].top_logprobs, 1)).toBeLessThan(1e-3);
  const counted = await fetch(`${url}/tokenize`, { method: "POST", body: JSON.stringify({ messages }) });
  expect((await counted.json()).tokens).toEqual(reference.chats[1].prompt);
});

test("so does Responses, whose stored conversations keep their images", async () => {
  const { openai } = await serve();
  const image = (number) => ({ type: "input_image", image_url: dataUrl(number), detail: "auto" });
  const input = [
    { role: "user", content: [text("Here is one: ", "input_text"), image(1), text(" and then?", "input_text")] },
    { role: "assistant", content: "Another." },
    { type: "function_call_output", call_id: "a", output: [text("Taken.", "input_text"), image(2)] },
  ];
  const { id, usage } = await openai.responses.create({ model: "any", input, max_output_tokens: 16 });
  await expectSecondChat(usage.input_tokens);
  await openai.responses.create({ model: "any", previous_response_id: id, input: "More.", max_output_tokens: 16 });
  expect(chat.mock.lastCall[0].messages.flatMap(({ images = [] }) => images)).toHaveLength(2);
});

test("so does Messages", async () => {
  const { anthropic } = await serve();
  const image = (number) => ({
    type: "image",
    source: { type: "base64", media_type: "image/gif", data: base64[number] },
  });
  const messages = [
    { role: "user", content: [text("Here is one: "), image(1), text(" and then?")] },
    { role: "assistant", content: "Another." },
    { role: "user", content: [{ type: "tool_result", tool_use_id: "a", content: [text("Taken."), image(2)] }] },
  ];
  const request = { model: "any", messages, thinking: { type: "adaptive" } };
  const { usage } = await anthropic.messages.create({ ...request, max_tokens: 1 });
  await expectSecondChat(usage.input_tokens + usage.cache_read_input_tokens);
  expect((await anthropic.messages.countTokens(request)).input_tokens).toBe(reference.chats[1].prompt.length);
});

test("a broken image gets a 400 that says which one, even in a stream", async () => {
  const { openai } = await serve();
  const broken = `data:image/png;base64,${base64[1].slice(0, 4000)}`;
  await expect(
    openai.chat.completions.create({ ...SHORT, stream: true, messages: about(dataUrl(0), broken) }),
  ).rejects.toMatchObject({
    status: 400,
    message: expect.stringContaining("image 2 of 2 is damaged"),
  });
});

test("no path is read, and the file of an id is not made up", async () => {
  const { openai } = await serve({ imageHosts: ["127.0.0.1"] });
  const path = join(await scratch(), "a.png");
  await writeFile(path, files[0]);
  for (const url of [path, pathToFileURL(path).href])
    await expect(openai.chat.completions.create({ ...SHORT, messages: about(url) })).rejects.toThrow(
      /400 .*must be a data URL/,
    );
  const input = [{ role: "user", content: [{ type: "input_image", file_id: "file-1" }] }];
  await expect(openai.responses.create({ model: "any", input })).rejects.toThrow(/400 .*has no data/);
});

describe("URLs", () => {
  /** A web server on loopback. It records its paths, and `/to/HOST` redirects to that host's image. */
  async function site() {
    const paths = [];
    const server = createServer(({ url }, response) => {
      paths.push(url);
      if (url === "/a.png") response.end(files[0]);
      else if (url.startsWith("/to/")) response.writeHead(302, { location: `http://${url.slice(4)}/a.png` }).end();
      else if (url === "/loop") response.writeHead(307, { location: "/loop" }).end();
      else if (url === "/large") response.end(Buffer.alloc(33 * 2 ** 20));
      else if (url === "/slow") response.write(files[0].subarray(0, 100));
      else response.writeHead(404).end();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    return { host: `127.0.0.1:${server.address().port}`, paths };
  }

  async function asker(options) {
    const { openai } = await serve(options);
    return (address) => openai.chat.completions.create({ ...SHORT, messages: about(`http://${address}`) });
  }

  test("are not fetched by default", async () => {
    const { host, paths } = await site();
    await expect((await asker())(`${host}/a.png`)).rejects.toThrow(/400 .*--image-host/);
    expect(paths).toEqual([]);
  });

  test("are fetched from listed hosts only, redirects included", async () => {
    const [first, second, other] = [await site(), await site(), await site()];
    const ask = await asker({ imageHosts: [first.host, second.host] });
    for (const path of ["a.png", `to/${second.host}`]) {
      const { choices } = await ask(`${first.host}/${path}`);
      expect(errorOf(choices[0].logprobs.content[0].top_logprobs, 0)).toBeLessThan(1e-3);
    }
    await expect(ask(`${first.host}/to/${other.host}`)).rejects.toThrow(/400 .*not a listed host/);
    await expect(ask(`${other.host}/a.png`)).rejects.toThrow(/400 .*fetches no images/);
    await expect(ask(`${first.host}@${other.host}/a.png`)).rejects.toThrow(/400 .*fetches no images/);
    expect(other.paths).toEqual([]);
  });

  test("have limits on size, time and redirects", async () => {
    const { host } = await site();
    const ask = await asker({ imageHosts: [host], imageFetchSeconds: 2 });
    await expect(ask(`${host}/gone`)).rejects.toThrow(/400 .*image 1 of 1 can't be fetched: .* answered 404/);
    await expect(ask(`${host}/loop`)).rejects.toThrow(/400 .*more than 4 redirects/);
    await expect(ask(`${host}/slow`)).rejects.toThrow(/400 .*within 2 s/);
    await expect((await asker({ imageHosts: [host] }))(`${host}/large`)).rejects.toThrow(/400 .*32 MiB/);
  });

  test("a listed host must be a host", async () => {
    await expect(serve({ imageHosts: ["http://127.0.0.1/"] })).rejects.toThrow(/is no host/);
  });
});

test("`luce run` answers about an image, and loads sharp only for one", async () => {
  const cwd = await scratch();
  await writeFile(join(cwd, "a.png"), files[0]);
  const hook = `import { registerHooks } from "node:module";
    registerHooks({ resolve: (name, context, next) => next(name === "sharp" ? "absent" : name, context) });`;
  await writeFile(join(cwd, "no-sharp.mjs"), hook);
  const env = { ...process.env, NODE_OPTIONS: "--import ./no-sharp.mjs" };
  const words = [
    "run",
    "-m",
    folder,
    ..."--device cpu --threads 1 --kv-tokens 512 --max-tokens 2 --max-image-tokens 128".split(" "),
  ];
  const withImage = [...words, "--image", "a.png", "What is on the screen?"];
  expect((await luce(withImage, { cwd })).stderr).toContain(`${reference.chats[0].prompt.length} tokens read`);
  expect((await luce([...words, "Hello"], { cwd, env })).stderr).toContain("tokens read");
  await expect(luce(withImage, { cwd, env })).rejects.toThrow(/image 1 of 1 can't be read, since the package sharp/);
});
