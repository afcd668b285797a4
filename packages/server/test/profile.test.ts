import { join } from "node:path";
import { writeSyntheticModel } from "@luce/bench";
import { expect, test } from "vitest";
import { luce, scratch } from "./luce.ts";

test("profile lists a step's operations, slowest first, with shares that add up", async () => {
  const path = join(await scratch(), "tiny.gguf");
  await writeSyntheticModel({ shape: "tiny", quant: "Q8_0", path });
  const profile = (flags) => luce(["profile", "-m", path, ...`--device cpu --threads 1 ${flags}`.split(" ")]);

  const { stdout } = await profile("--kv-tokens 256 --prompt-tokens 5 --decodes 2 --position 3");
  const [heading, ...lines] = stdout.trimEnd().split("\n");
  const rows = lines.map((line) => line.trim().split(/\s+/).slice(0, 3).map(Number.parseFloat));
  const [share, milliseconds, calls] = rows.pop();
  expect(heading).toMatch(/share +ms +calls .* operation$/);
  expect(stdout).toMatch(/mulMat .*\b7\b/);
  expect(rows).toEqual(rows.toSorted((a, b) => b[1] - a[1]));
  expect([share, calls]).toEqual([100, rows.reduce((sum, row) => sum + row[2], 0)]);
  expect(rows[0][0]).toBeCloseTo((100 * rows[0][1]) / milliseconds, 0);

  await expect(profile("--kv-tokens 256 --decodes 0")).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: there is nothing to profile/m),
  });
});
