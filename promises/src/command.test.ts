import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { folder, sample, scratch } from "./tiny-model.ts";

const LUCE = join(import.meta.dirname, "../node_modules/.bin/luce");
const luce = async (...args: string[]) => (await promisify(execFile)(process.execPath, [LUCE, ...args])).stdout;

test("every command keeps its flags", async () => {
  const commands: Record<string, string> = JSON.parse(readFileSync(sample("flags.json"), "utf8"));
  for (const [command, flags] of Object.entries(commands)) {
    const listed = new Set((await luce(...command.split(" "), "--help")).match(/(?<= )--?[a-z][a-z-]*/g));
    assert.deepEqual([command, ...flags.split(" ").filter((flag) => !listed.has(flag))], [command]);
  }
});

test("luce run answers", async () => {
  const flags = "--device cpu --threads 1 --kv-tokens 256 --temperature 0 --max-tokens 6".split(" ");
  assert.match(await luce("run", "--model", folder, ...flags, "Tell me about the harbour. ".repeat(3)), /577/);
});

test("luce serve heeds its flags and LUCE_API_KEY, and ends on SIGTERM", async (t) => {
  const trace = join(scratch, "trace.json");
  const flags = `--host 127.0.0.1 --port 0 --device cpu --threads 1 --context 128 --kv-tokens 512 --max-sequences 3
    --kv-type Q8_0 --no-speculation --no-pipeline --no-prefix-cache --no-fusion --snapshot-memory 0
    --host-snapshot-memory 0 --max-queue 4`.split(/\s+/);
  const env = { ...process.env, LUCE_API_KEY: "key" };
  const child = spawn(process.execPath, [LUCE, "serve", "-m", folder, "--trace", trace, ...flags], { env });
  t.after(() => child.kill("SIGKILL"));
  const exit = once(child, "exit");
  let printed = "";
  const url = await new Promise<string>((resolve, reject) => {
    const read = (chunk: Buffer): void => {
      printed += chunk;
      const found = /http:\/\/127\.0\.0\.1:\d+/.exec(printed);
      if (found) resolve(found[0]);
    };
    for (const stream of [child.stdout, child.stderr]) stream.on("data", read);
    exit.then(() => reject(new Error(printed)));
  });
  while (!(await fetch(`${url}/health`)).ok) await new Promise((resolve) => setTimeout(resolve, 100));

  assert.equal((await fetch(`${url}/activity`)).status, 401);
  const activity = await (await fetch(`${url}/activity`, { headers: { authorization: "Bearer key" } })).json();
  assert.partialDeepStrictEqual(activity, { model: { contextLength: 128, kvTokens: 512, maxSequences: 3 } });
  child.kill("SIGTERM");
  assert.deepEqual(await exit, [0, null]);
  assert.ok(existsSync(trace));
});
