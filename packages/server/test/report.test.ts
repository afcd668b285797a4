import { join } from "node:path";
import { writeSyntheticModel } from "@luce/bench";
import { expect, test } from "vitest";
import { luce, scratch } from "./luce.ts";

test("a report has the system, the qualification, slow paths and the workloads that fit", {
  timeout: 300_000,
}, async () => {
  const path = join(await scratch(), "tiny.gguf");
  await writeSyntheticModel({ shape: "tiny", quant: "Q8_0", path });
  const { stdout } = await luce([
    "report",
    "-m",
    path,
    ..."--device cpu --threads 1 --context 300 --no-fusion".split(" "),
  ]);
  const [system, qualification, serving] = stdout.split(/^## .*$/m).slice(1);
  expect(system).toContain(process.version);
  expect(qualification).toMatch(/^ {4}Qualified\.$/m);
  expect(serving).toMatch(/tiny on CPU: context 300.*\n.*because fusion is turned off/);
  expect(serving).toMatch(/^\| prefill256 \| prompt tokens\/s \| [1-9].*\| 3 \|/m);
  expect(serving).not.toContain("| decode");
  expect(stdout).not.toContain(path);
});

test("a part that fails is reported, and so are the others", async () => {
  const missing = join(await scratch(), "missing.gguf");
  const { code, stdout } = await luce(["report", "-m", missing]).catch((error) => error);
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /## System\n[\s\S]*## Qualification\n\n {4}FAILED .*missing\.gguf[\s\S]*## Serving\n\n {4}FAILED/,
  );
});
