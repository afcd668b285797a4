import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { listDevices } from "@luce/ggml";
import { expect, test } from "vitest";
import { writeScriptedModel } from "../support/scripted-model.ts";

async function run(how) {
  const program = join(import.meta.dirname, "../support/ending-threads.ts");
  const args = ["--conditions=luce-source", program, await writeScriptedModel([["Hi"]]), how];
  return spawnSync(process.execPath, args, { encoding: "utf8", timeout: 100_000 });
}

test("workers that hold a model can be ended in any state, which closes their devices", async () => {
  const { status, signal, stdout, stderr } = await run("terminate");
  expect({ status, signal, stderr }).toEqual({ status: 0, signal: null, stderr: "" });
  const { threadCounts, devices } = JSON.parse(stdout);
  // An open device has threads of its own.
  expect(Math.max(...threadCounts)).toBe(threadCounts[0]);
  expect(devices).toEqual(listDevices());
});

test.each(["exit", "exit beside a worker"])("in mid-step, an %s ends the process with its code", async (how) => {
  const { status, signal, stderr } = await run(how);
  expect({ status, signal, stderr }).toEqual({ status: 7, signal: null, stderr: "" });
});
