import { createHash } from "node:crypto";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { readEvidence, workloadResults } from "../src/index.ts";
import { parseCommand } from "../src/servers/command.ts";
import { benchmark, mock, SMALL, scratch } from "./support/setup.ts";

const prompts = ({ seen }) => seen.bodies.map(({ prompt }) => prompt.join());

/** Makes commands for mock servers, and reads the log that they share. */
async function commands() {
  const folder = await scratch();
  const log = join(folder, "log");
  const script = join(import.meta.dirname, "support/mock-command.mjs");
  return {
    folder,
    command: (name, flags = "") =>
      `NAME=${name} '${process.execPath}' '${script}' --port {port} --log '${log}' ${flags}`,
    events: async () => (await readFile(log, "utf8")).trim().split("\n").join(", "),
  };
}

test.each([
  ["abba", "ABBAAB"],
  ["interleaved", "ABABAB"],
])("%s runs as %s", async (order, expected) => {
  const arrivals = [];
  const noting = (name) => mock({ intercept: () => void arrivals.push(name) });
  const workloads = [{ ...SMALL, conversations: 1 }];
  const { evidence } = await benchmark([await noting("A"), await noting("B")], { order, pairs: 3, workloads });
  expect([arrivals.join(""), evidence.runs.map(({ side }) => "AB"[side]).join("")]).toEqual([expected, expected]);
});

test("both sides get the same prompts, and none comes twice unless the seed is given again", async () => {
  const [a, b, later, repeat] = await Promise.all([mock(), mock(), mock(), mock()]);
  const options = { pairs: 2, warmUp: "full" };
  const { evidence } = await benchmark([a, b], options);
  await benchmark([later], options);
  await benchmark([repeat], { ...options, seed: evidence.method.seed });
  expect([prompts(b), prompts(repeat)]).toEqual([prompts(a), prompts(a)]);
  expect(new Set([...prompts(a), ...prompts(later)]).size).toBe(12);
  expect(evidence.runs.map(({ warmUp }) => warmUp)).toEqual([true, false, true, false, false, false]);
});

test("a faster candidate has a ratio above 1", async () => {
  const { evidence } = await benchmark([await mock({ firstMs: 200 }), await mock()], { pairs: 2 });
  const [{ change, outputs }] = workloadResults(evidence);
  expect(change.ratio).toBeGreaterThan(1.5);
  expect(outputs).toEqual({ by: "ids", compared: 4, matched: 4, firstParting: null });
});

test.each([
  ["ids", true],
  ["text", false],
])("outputs that part are found by %s", async (by, ids) => {
  const [{ outputs }] = workloadResults((await benchmark([await mock(), await mock({ ids, partAt: 2 })])).evidence);
  expect(outputs).toEqual({ by, compared: 2, matched: 0, firstParting: { pair: 0, request: 0, token: 2 } });
});

test.each([
  [false, "A start, A stop, B start, B stop, B start, B stop, A start, A stop"],
  [true, expect.stringMatching(/^A start, B start, (A stop, B stop|B stop, A stop)$/)],
])("commands are started and stopped (keepUp: %s)", async (keepUp, expected) => {
  const { command, events } = await commands();
  const { evidence } = await benchmark([command("A"), command("B")], { keepUp, pairs: 2, warmUp: "short" });
  expect(await events()).toEqual(expected);
  expect(evidence.runs.filter(({ warmUp }) => warmUp)).toHaveLength(keepUp ? 2 : 4);
  expect(evidence.starts.map(({ side, pair }) => `${"AB"[side]}${pair}`).join()).toBe(keepUp ? "A0,B0" : "A0,B0,B1,A1");
  expect(Math.min(...evidence.starts.map(({ seconds }) => seconds))).toBeGreaterThan(0.01);
});

test("the evidence has the hashes of what a command used, and follows a change", async () => {
  const { command, folder } = await commands();
  const model = join(folder, "m.gguf");
  for (const contents of ["weights", "other weights"]) {
    await writeFile(model, contents);
    const { files } = (await benchmark([command("A", `--model='${model}'`)], { directory: folder })).evidence;
    const sha256 = createHash("sha256").update(contents).digest("hex");
    expect(files).toContainEqual({ sides: [0], role: "model", name: "m.gguf", bytes: contents.length, sha256 });
    const roles = files.filter((file) => file.sha256).map(({ role }) => role);
    expect(roles).toContain("executable");
    expect(roles.includes("library")).toBe(process.platform === "linux");
  }
});

test("without hashing, the evidence still names the files", async () => {
  const { command, folder } = await commands();
  await writeFile(join(folder, "m.gguf"), "weights");
  const { evidence } = await benchmark([command("A", `--model='${join(folder, "m.gguf")}'`)], { hash: false });
  expect(evidence.files).toContainEqual({ sides: [0], role: "model", name: "m.gguf", bytes: 7, sha256: null });
});

test("a crash is reported with the server's last words, and the runs before it are kept", async () => {
  const { command } = await commands();
  const { failure, path } = await benchmark([command("A", "--crash-at 2")], { pairs: 3, keepUp: true });
  expect(failure.message).toMatch(/^A exited with code 3 during small\n.*out of memory$/s);
  const { incomplete, runs } = (await readEvidence(path)).evidence;
  expect([incomplete, runs.map(({ failed }) => failed)]).toEqual(["A exited with code 3 during small", [0, 2]]);
  expect((await readdir(dirname(path))).filter((name) => name.endsWith(".json"))).toHaveLength(1);
});

test("an abort stops the servers and keeps what is done", async () => {
  const { command, events } = await commands();
  const controller = new AbortController();
  const onLine = (line) => line.startsWith("[2/9]") && controller.abort(new Error("enough"));
  const { evidence } = await benchmark([command("A")], { pairs: 9, keepUp: true, signal: controller.signal, onLine });
  expect([evidence.incomplete, evidence.runs.length, await events()]).toEqual(["enough", 2, "A start, A stop"]);
});

test("a server that can't be measured is refused with the reason", async () => {
  const [up, locked] = [await mock(), await mock({ apiKey: "key" })];
  const idle = `'${process.execPath}' -e 'setTimeout(() => {}, 60000)' {port}`;
  await expect(benchmark(["./no-such-server {port}"])).rejects.toThrow(/A could not be started .*ENOENT/);
  await expect(benchmark([idle], { startSeconds: 0.2 })).rejects.toThrow(/not ready after 0.2 s/);
  await expect(benchmark([up], { healthPath: "ready" })).rejects.toThrow(/answers \/ready with HTTP 404/);
  await expect(benchmark([locked], { warmUp: "short" })).rejects.toThrow(/failed 4 of 4 requests: HTTP 401/);
  await expect(benchmark([up, `${up.url}/v1/`])).rejects.toThrow(/both sides have one URL/);
  await expect(benchmark([up], { pairs: 0 })).rejects.toThrow(/^pairs: /);
  await expect(benchmark([up], { workloads: [] })).rejects.toThrow(/nothing to run/);
});

test("a command is split as a shell would split it", () => {
  expect(parseCommand(`A=1 B='x=y z' serve "a \\"b\\"" c\\ d '' \\\n C=2 --port={port}`)).toEqual({
    environment: { A: "1", B: "x=y z" },
    words: ["serve", 'a "b"', "c d", "", "C=2", "--port={port}"],
  });
  expect(() => parseCommand("serve --port 8080")).toThrow(/with \{port\}/);
  expect(() => parseCommand("serve {port} > log")).toThrow(/no shell/);
  expect(() => parseCommand("serve {port} 'a")).toThrow(/unclosed/);
});
