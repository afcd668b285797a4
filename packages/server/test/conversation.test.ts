// `luce run` without a prompt.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { loadModel } from "@luce/qwen";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { runCommand } from "../src/cli/commands/run.ts";
import { FakeModel } from "./fake-model.ts";
import { scratch } from "./luce.ts";

vi.mock("@luce/qwen", async (original) => ({ ...(await original()), loadModel: vi.fn() }));

let model = new FakeModel();
let stdin = new PassThrough();
const printed = { stdout: "", stderr: "" };

beforeEach(() => {
  model = new FakeModel();
  stdin = new PassThrough();
  loadModel.mockReset().mockResolvedValue(model);
  vi.spyOn(process, "stdin", "get").mockReturnValue(stdin);
  for (const name of ["stdout", "stderr"]) {
    printed[name] = "";
    const stream = Object.assign(new PassThrough(), { isTTY: name === "stderr" });
    vi.spyOn(process, name, "get").mockReturnValue(stream.on("data", (text) => (printed[name] += text)));
  }
  vi.spyOn(console, "error").mockImplementation((...words) => process.stderr.write(`${words.join(" ")}\n`));
});
afterEach(() => vi.restoreAllMocks());

const run = (...words) => runCommand().parseAsync(["-m", "a", ...words], { from: "user" });
const asked = () => model.requests.map(({ messages }) => messages.map(({ content }) => content));

function converse(keys, ...words) {
  stdin.isTTY = true;
  stdin.write(keys);
  return run(...words);
}

test("a piped prompt is one question, however many lines it has", async () => {
  stdin.end("say yes\nand more\n");
  await run();
  expect(asked()).toEqual([["say yes\nand more"]]);
});

test("an empty pipe is refused before the model loads", async () => {
  stdin.end("\n");
  await expect(run()).rejects.toThrow("there is no prompt");
  expect(loadModel).not.toHaveBeenCalled();
});

test("a conversation keeps its history until /new, and its system text after", async () => {
  await converse("say one\r\rsay two\r/new\rsay three\r/exit\r", "--system", "S");
  expect(asked()).toEqual([
    ["S", "say one"],
    ["S", "say one", "one", "say two"],
    ["S", "say three"],
  ]);
  expect(printed.stdout).toBe("one\ntwo\nthree\n");
  expect(model.closed).toBe(true);
});

test("pasted and continued lines are one message, and Ctrl-C drops a half-typed one", async () => {
  await converse("never\\\rsent\x03say \x1b[200~a\\\rb\x1b[201~\\\rc\r\x04");
  expect(asked()).toEqual([["say a\\\nb\nc"]]);
});

test("Ctrl-C stops an answer, and the conversation goes on", async () => {
  const chat = model.chat.bind(model);
  vi.spyOn(model, "chat").mockImplementationOnce(async function* (request) {
    for await (const event of chat(request)) {
      yield event;
      if (event.type === "text" && !request.signal.aborted) stdin.write("\x03say again\r\x04");
    }
  });
  await converse(`say ${"x".repeat(500)}\r`);
  expect(printed.stderr).toContain("Stopped.");
  expect(printed.stdout).toMatch(/^x{1,99}\nagain\n$/);
  expect(asked().at(-1)).toEqual(["say again"]);
});

test("--image goes with the first message, and /image with the next one", async () => {
  const path = join(await scratch(), "a shot.png");
  await writeFile(path, "pixels");
  await converse(
    `one\ntwo\n/image gone.png\n/image '${path}'\n/image ${path.replace(" ", "\\ ")}\nthree\n/exit\n`,
    "--image",
    path,
  );
  const questions = model.requests.at(-1).messages.filter(({ role }) => role === "user");
  expect(questions.map(({ images }) => images.map(({ data }) => String(data)))).toEqual([
    ["pixels"],
    [],
    ["pixels", "pixels"],
  ]);
  expect(printed.stderr).toMatch(/error: ENOENT.*gone\.png/);
});
