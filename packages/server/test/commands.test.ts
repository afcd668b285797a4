import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { loadModel, pullModel } from "@luce/qwen";
import { Command } from "commander";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { addModelFlags, forgiveFlags } from "../src/cli/commands/flags.ts";
import { pullCommand } from "../src/cli/commands/pull.ts";
import { runCommand } from "../src/cli/commands/run.ts";
import { serveCommand } from "../src/cli/commands/serve.ts";
import { clientOf, FakeModel } from "./fake-model.ts";
import { scratch } from "./luce.ts";

vi.mock("@luce/qwen", async (original) => ({ ...(await original()), loadModel: vi.fn(), pullModel: vi.fn() }));

let model = new FakeModel();
const printed = { stdout: "", stderr: "" };

beforeEach(() => {
  model = new FakeModel();
  loadModel.mockReset().mockResolvedValue(model);
  vi.stubEnv("NO_COLOR", "1");
  for (const [stream, method] of Object.entries({ stdout: "log", stderr: "error" })) {
    printed[stream] = "";
    const write = (text) => {
      printed[stream] += text;
    };
    vi.spyOn(process[stream], "write").mockImplementation(write);
    vi.spyOn(console, method).mockImplementation((...words) => write(`${words.join(" ")}\n`));
  }
});

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  process.exitCode = 0;
});

const luce = (command, flags, ...rest) =>
  forgiveFlags(command())
    .exitOverride()
    .parseAsync([...flags.split(" "), ...rest], { from: "user" });

function onTerminal() {
  vi.stubEnv("FORCE_COLOR", "0");
  for (const stream of [process.stdout, process.stderr]) {
    const { isTTY } = stream;
    stream.isTTY = true;
    onTestFinished(() => {
      stream.isTTY = isTTY;
    });
  }
}

const modelFlags = addModelFlags(new Command()).options.filter(({ long }) => long !== "--model");

test.each(modelFlags.map((option) => [option.long, option]))("%s reaches the model", async (flag, option) => {
  const value =
    option.argChoices?.at(-1) ?? (option.flags.endsWith("<size>") ? "1GiB" : flag.includes("image") ? "64" : "1");
  await luce(runCommand, "-m a", "say no");
  await luce(runCommand, option.required ? `-m a ${flag} ${value}` : `-m a ${flag}`, "say no");
  const [without, given] = loadModel.mock.calls.map(([, options]) => JSON.stringify(options));
  expect(given).not.toBe(without);
});

test("run answers its prompts at once, and prints them in order", async () => {
  await luce(runCommand, "-m a --temperature 0 --max-tokens 5 --system Hello", "say a long one", "say no");
  expect(printed.stdout).toBe("> say a long one\na lon\n\n> say no\nno\n");
  expect(printed.stderr).toMatch(/^\n20 tokens read and 7 written in .* on CPU: [\d.]+ tokens\/s \(1 of 2 stopped/);
  expect(model.requests[1]).toMatchObject({ temperature: 0, messages: [{ content: "Hello" }, { content: "say no" }] });
  expect(model).toMatchObject({ mostRunning: 2, closed: true });
});

test("one answer is all that a pipe gets", async () => {
  await luce(runCommand, "-m a", "say \x1b[2Jhi");
  expect(printed.stdout).toBe("\x1b[2Jhi\n");
});

test("a terminal gets a preview that is erased, and none of an answer's control characters", async () => {
  onTerminal();
  await luce(runCommand, "-m a", "say \x07hi", "say no");
  expect(printed.stderr).toContain("\x1b[?7l1:  \n2: \n\x1b[?7h\x1b[2A\r\x1b[J");
  expect(printed.stdout).toContain("\nhi\n");
  expect(printed.stdout + printed.stderr).not.toContain("\x07");
});

test("an interrupted run prints what it has, and closes the model", async () => {
  const running = luce(runCommand, "-m a hang");
  await expect.poll(() => printed.stdout).toBe("Hi");
  process.emit("SIGINT", "SIGINT");
  await running;
  expect([process.exitCode, printed.stdout, model.running, model.closed]).toEqual([130, "Hi\n", 0, true]);
});

test("flags and the environment reach the model", async () => {
  vi.stubEnv("LUCE_MIXED_PREFILL_TOKENS", "64");
  const sizes = "--context 1 --kv-tokens 2 --max-sequences 3 --threads 4";
  await luce(
    runCommand,
    `${sizes} --device cuda --kv-type Q8_0 --no-fusion --exact --trace t.json hi --model`,
    "my models/a.gguf",
  );
  expect(loadModel.mock.lastCall).toMatchObject([
    "my models/a.gguf",
    {
      ...{ contextLength: 1, kvTokens: 2, maxSequences: 3, threads: 4 },
      ...{
        device: "cuda",
        kvType: "Q8_0",
        fusion: false,
        exact: true,
        trace: "t.json",
        planner: { mixedPrefillTokens: 64 },
      },
    },
  ]);
});

test.each([
  ["23GiB", 23 * 2 ** 30],
  ["1.5 gb", 1.5e9],
  ["512MiB", 2 ** 29],
  ["4096B", 4096],
])("--memory %s", async (size, bytes) => {
  await luce(runCommand, "-m a hi --memory", size);
  expect(loadModel.mock.lastCall[1].memory).toBe(bytes);
});

test.each([
  ["--memory 23", /with its unit/],
  ["--memory 0GiB", /with its unit/],
  ["--context 8k", /whole number from 1/],
  ["--port 65536", /from 0 to 65535/],
  ["--kv-type Q3", /F16, Q8_0, F32/],
  ["--top-p 2", /default of topP/],
  ["--chat-template-kwargs [1]", /a JSON object/],
  ["--chat-template-file /no/such.jinja", /ENOENT/],
  ["--api-key-file /dev/null", /holds no key/],
])("%s is refused before anything is loaded", async (flag, message) => {
  await expect(luce(serveCommand, `-m a ${flag}`)).rejects.toThrow(message);
  expect(loadModel).not.toHaveBeenCalled();
});

test.each(["SIGINT", "SIGTERM"])("serve answers until %s, then closes everything", async (signal) => {
  vi.stubEnv("LUCE_API_KEY", "secret");
  const serving = luce(serveCommand, "-m a --port 0 --drain-seconds 1");
  await expect.poll(() => printed.stdout).toMatch(/^Listening on /);
  const url = printed.stdout.trim().split(" ").at(-1);
  await expect(clientOf(url).models.list()).rejects.toMatchObject({ status: 401 });
  await clientOf(url, "secret").completions.create({ prompt: "hang", stream: true });
  process.emit(signal, signal);
  await serving;
  await expect.poll(() => model).toMatchObject({ running: 0, closed: true });
  await expect(fetch(`${url}/health`)).rejects.toThrow();
});

/** Runs `luce serve` until the test ends, and gives its address. */
async function serving(flags, ...rest) {
  const running = luce(serveCommand, `-m a --port 0 ${flags}`, ...rest);
  onTestFinished(() => {
    process.emit("SIGINT", "SIGINT");
    return running;
  });
  await expect.poll(() => printed.stdout).toMatch(/^Listening on /);
  return printed.stdout.trim().split(" ").at(-1);
}

test("serve takes defaults, a template, a name and keys, and says what is in force", async () => {
  const [keys, template] = await scratch().then((folder) => ["keys", "chat.jinja"].map((name) => join(folder, name)));
  await writeFile(keys, "\uFEFFone\r\n# three\r\n\r\n two \r\n");
  await writeFile(template, "{{ messages }}");
  loadModel.mockImplementation(async (_, { onNotice }) => {
    onNotice("the MTP head is left out");
    return model;
  });
  const defaults = '--temperature 0.9 --temperature 0.2 --reasoning-effort LOW --chat-template-kwargs {"a":1}';
  const url = await serving(
    `${defaults} --kv-type q8_0 --name mine --api-key-file`,
    keys,
    "--chat-template-file",
    template,
  );
  expect(loadModel.mock.lastCall[1]).toMatchObject({ name: "mine", chatTemplate: "{{ messages }}", kvType: "Q8_0" });
  const messages = [{ role: "user", content: "abc" }];
  for (const key of ["one", "two"]) await clientOf(url, key).chat.completions.create({ messages });
  await expect(clientOf(url, "# three").models.list()).rejects.toMatchObject({ status: 401 });
  expect(model.requests[1]).toMatchObject({ temperature: 0.2, thinking: "low", templateVariables: { a: 1 } });
  for (const line of [
    "warning: --temperature is given more than once; its last value is used",
    "note: the MTP head is left out",
    'Defaults for requests: temperature 0.2, effort low, template-variables {"a":1}; otherwise',
    "one of 2 API keys",
  ]) {
    expect(printed.stderr).toContain(line);
  }
  expect(printed.stderr).toMatch(
    /Z POST \/v1\/chat\/completions 200 in [\d.]+ s, 3 tokens read \(1 cached\), 4 written, first/,
  );
});

test("the log can be JSON", async () => {
  const url = await serving("--log-format JSON");
  await clientOf(url).completions.create({ prompt: "abc", novel: 1 });
  await expect
    .poll(() => printed.stderr.match(/^\{.*/gm).map((line) => JSON.parse(line)))
    .toMatchObject([
      { version: 1, type: "notice", message: expect.stringContaining('"novel"') },
      { version: 1, type: "request", route: "/v1/completions", status: 200, completionTokens: 4 },
    ]);
});

function downloadInTenths() {
  pullModel.mockImplementation(async (source, { onProgress }) => {
    for (let i = 4; i <= 10; i++)
      onProgress({ stage: "download", name: "a.gguf", doneBytes: i * 2e8, totalBytes: 2e9 });
    return `/cache/${source}`;
  });
}

test.each(["b", "--model b"])("pull %s prints the path, and logs each quarter", async (flags) => {
  downloadInTenths();
  await luce(pullCommand, flags);
  expect(printed).toEqual({
    stdout: "/cache/b\n",
    stderr: [40, 50, 80, 100].map((percent) => `Downloading a.gguf: ${percent}% of 2.0 GB\n`).join(""),
  });
});

test("a terminal gets a bar", async () => {
  downloadInTenths();
  onTerminal();
  await luce(pullCommand, "b");
  expect(printed.stderr).toContain(`${"█".repeat(9)}${"░".repeat(15)} 40% of 2.0 GB  Downloading a.gguf`);
});
