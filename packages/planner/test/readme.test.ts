import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

test("the README's code prints what the README says", () => {
  const readme = readFileSync(new URL("../README.md", import.meta.url), "utf8");
  const blocks = (language) =>
    [...readme.matchAll(new RegExp(`\`\`\`${language}\r?\n(.*?)\`\`\``, "gs"))].map((m) => m[1]);
  const printed = execFileSync(process.execPath, ["--conditions=luce-source", "--input-type=module-typescript"], {
    cwd: new URL("..", import.meta.url),
    input: blocks("ts").join("\n"),
    encoding: "utf8",
  });
  expect(printed).toBe(blocks("text").join("").replaceAll("\r", ""));
});
