import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { promptFileWorkload, standardWorkload } from "../src/index.ts";
import { arrivalTimes } from "../src/load/drive.ts";
import { planConversations } from "../src/load/workloads.ts";
import { Random } from "../src/random.ts";
import { scratch } from "./support/setup.ts";

const plan = (workload, salt = 1) => planConversations(workload, [1000, 41_000], new Random(salt));

async function promptFile(contents, options) {
  const path = join(await scratch(), "mine.jsonl");
  await writeFile(path, contents);
  return promptFileWorkload(path, options);
}

// Figures of different dates can be compared only while these stay as they are.
test.each([
  ["prefill256", "prompt", 1, 10, 2560, 10],
  ["decode8", "output", 8, 8, 512, 2048],
  ["decode128", "output", 128, 128, 8192, 16_384],
  ["prefill1k", "prompt", 1, 5, 5120, 5],
  ["prefill8k", "prompt", 1, 2, 16_384, 2],
  ["decode", "output", 1, 1, 128, 256],
  ["burst8", "output", 8, 8, 20744, 512],
  ["decode32", "output", 32, 32, 2048, 8192],
  ["schema", "output", 1, 1, 128, 256],
  ["schema32", "output", 32, 32, 2048, 8192],
  ["chat32", "output", 32, 64, 71286, 8192],
  ["agents8", "output", 8, 32, 232_000, 2048],
  ["cpu8", "output", 8, 16, 3528, 512],
  ["prefill64k", "prompt", 1, 1, 65_536, 1],
  ["long", "output", 1, 1, 65_536, 1024],
])("%s keeps its size", (name, ...expected) => {
  const workload = standardWorkload(name);
  const requests = plan(workload).flat();
  const ids = requests.flatMap(({ prompt }) => prompt);
  const output = requests.reduce((sum, request) => sum + request.max_tokens, 0);
  expect([workload.figure, workload.clients, requests.length, ids.length, output]).toEqual(expected);
  expect(ids.every((id) => Number.isInteger(id) && id >= 1000 && id < 41_000)).toBe(true);
});

test("agents share a beginning, and each turn extends the one before", () => {
  const [first, second] = plan(standardWorkload("agents8")).map((turns) => turns.map(({ prompt }) => prompt));
  expect(first.map(({ length }) => length)).toEqual([6500, 7000, 7500, 8000]);
  expect(first[3].slice(0, 7500)).toEqual(first[2]);
  expect(first[0].findIndex((id, at) => id !== second[0][at])).toBe(6000);
});

test("changed arrivals show in the name, and bad ones are refused", () => {
  const changed = standardWorkload("chat32", { rate: 2.5, conversations: 10 });
  expect(changed).toMatchObject({ name: "chat32 rate=2.5 conversations=10", rate: 2.5, conversations: 10 });
  expect(() => standardWorkload("chat32", { rate: 1, clients: 2 })).toThrow(/one of the two/);
  expect(() => standardWorkload("chat32", { clients: 0 })).toThrow(/clients/);
  expect(() => standardWorkload("constructor")).toThrow(/use prefill256, /);
});

test("open-loop gaps are exponential, with the mean that the rate gives", () => {
  const times = arrivalTimes(20_001, 50, new Random(1));
  const gaps = times.slice(1).map((time, i) => time - times[i]);
  expect(times.at(-1) / gaps.length).toBeCloseTo(20, 0);
  expect(gaps.filter((gap) => gap > 20).length / gaps.length).toBeCloseTo(1 / Math.E, 1.7);
});

const LINES = [
  '{"prompt": "é", "max_tokens": 3, "ignore_eos": true, "id": 1}',
  '{"messages": [{"role": "user", "content": "hi"}]}',
  '{"prompt": [5, 6]}',
  '"bare"',
];

test("a prompt file may have a BOM, CRLF and blank lines", async () => {
  const limits = { max_tokens: 256, ignore_eos: false };
  expect(plan(await promptFile(`\uFEFF${LINES.join("\r\n\r\n")}\r\n`, { salted: false })).flat()).toEqual([
    { prompt: "é", max_tokens: 3, ignore_eos: true },
    { messages: [{ role: "user", content: "hi" }], ...limits },
    { prompt: [5, 6], ...limits },
    { prompt: "bare", ...limits },
  ]);
});

test("each use of a user's prompt has its own salt in front", async () => {
  const requests = plan(await promptFile(LINES.join("\n"), { conversations: 5 })).flat();
  const [text, chat, ids, , again] = requests.map(({ prompt, messages }) => prompt ?? messages[0].content);
  expect([text, chat, again]).toEqual(
    [/^\w{8}\né$/, /^\w{8}\nhi$/, /^\w{8}\né$/].map((form) => expect.stringMatching(form)),
  );
  expect(again).not.toBe(text);
  expect(ids.slice(4)).toEqual([5, 6]);
});

test.each([
  ["\n", /has no prompts/],
  ['"a"\n{"prompt": ', /line 2: .*JSON/],
  ['{"text": "a"}', /line 1: it needs either "prompt" or "messages"/],
  ['{"prompt": "a", "max_tokens": "9"}', /line 1: max_tokens/],
  [Buffer.from('\uFEFF"a"', "utf16le"), /not UTF-8/],
])("a bad prompt file is refused (%#)", async (contents, message) => {
  await expect(promptFile(contents)).rejects.toThrow(message);
});
