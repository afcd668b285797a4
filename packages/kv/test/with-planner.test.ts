import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

const readme = readFileSync(new URL("../README.md", import.meta.url), "utf8").replaceAll("\r", "");
const [, example, printed] = /## With the planner.*?```ts\n(.*?)```.*?```text\n(.*?)```/s.exec(readme);

function run(input) {
  const options = { cwd: new URL("..", import.meta.url), input, encoding: "utf8", timeout: 20_000 };
  return execFileSync(process.execPath, ["--conditions=luce-source", "--input-type=module-typescript"], options);
}

function edited(code, ...edits) {
  for (const [from] of edits) expect(code).toContain(from);
  return edits.reduce((text, [from, to]) => text.replace(from, to), code);
}

test("the README's example prints what the README says", () => {
  expect(run(example)).toBe(printed);
});

// The prompt sums to 23, and each token adds the sum's last digit: 26, 32, 34, 38.
const UNCACHED = "0 says 36248\n1 says 36248\n";
const WHOLE_PROMPTS = [
  ["prefix(s.id, -1)", "prefix(s.id, Infinity)"],
  ["=== promptLength - 1", "=== promptLength"],
];

test("a server that stores and looks up whole prompts gets the same answers", () => {
  expect(run(edited(example, ...WHOLE_PROMPTS))).toBe(UNCACHED);
});

test("so does one that resumes from whatever matched", () => {
  const eager = [
    ["from > live.get(id)!.computed", "sequences.find((s) => s.id === id).cached > 0"],
    ["prefix(id, from)", "prefix(id, Infinity)"],
  ];
  expect(run(edited(example, ...WHOLE_PROMPTS, ...eager)).replace(/.*resumes.*\n/, "")).toBe(UNCACHED);
});
