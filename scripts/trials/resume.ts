// How quickly a long conversation resumes from `--cache-dir` after a restart, and whether saving it stalls a stream.
//   node scripts/trials/resume.ts TOKENS luce serve --model FILE [FLAG...]
// The folder is made under TMPDIR, which should be on a disk for the cold figure.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { post } from "./serving.ts";

const [tokens, program, ...words] = process.argv.slice(2);
if (!program) throw new Error("give the conversation's tokens, and the command that serves");
const folder = mkdtempSync(join(tmpdir(), "luce-resume-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

const randomPrompt = (length: number): number[] => Array.from({ length }, () => 300 + Math.floor(Math.random() * 3000));
const conversation = randomPrompt(Number(tokens));

async function start(): Promise<{ url: string } & AsyncDisposable> {
  const flags = ["--port", "0", "--cache-dir", folder, "--log-format", "none"];
  const child = spawn(program!, [...words, ...flags], { stdio: ["ignore", "pipe", "inherit"] });
  const [line] = await once(child.stdout, "data");
  return {
    url: `${String(line).trim().split(" ").at(-1)}/v1/completions`,
    async [Symbol.asyncDispose]() {
      child.kill("SIGTERM");
      await once(child, "exit");
    },
  };
}

async function answer(name: string, url: string): Promise<{ seconds: number; logprobs: unknown }> {
  const started = performance.now();
  const response = await post(url, { prompt: conversation, max_tokens: 1, temperature: 0, logprobs: 5 });
  if (!response.ok) throw new Error(await response.text());
  const { choices, usage } = (await response.json()) as {
    choices: { logprobs: unknown }[];
    usage: { prompt_tokens_details: { cached_tokens: number } };
  };
  const seconds = (performance.now() - started) / 1000;
  console.log(`${name}: ${seconds.toFixed(2)} s, ${usage.prompt_tokens_details.cached_tokens} tokens cached`);
  return { seconds, logprobs: choices[0]!.logprobs };
}

async function stream(name: string, url: string): Promise<void> {
  const request = { prompt: randomPrompt(16), max_tokens: 256, ignore_eos: true, temperature: 0, stream: true };
  const times: number[] = [];
  for await (const _ of (await post(url, request)).body!) times.push(performance.now());
  const longest = Math.max(...times.slice(1).map((time, index) => time - times[index]!));
  const seconds = (times.at(-1)! - times[0]!) / 1000;
  console.log(`${name}: 256 tokens in ${seconds.toFixed(2)} s, and a longest gap of ${longest.toFixed(0)} ms`);
}

async function firstRun() {
  await using server = await start();
  await stream("A stream alone", server.url);
  const prefill = await answer("Prefill", server.url);
  await stream("A stream while it is saved", server.url);
  return { prefill, onDevice: await answer("From the device's cache", server.url) };
}

const { prefill, onDevice } = await firstRun();
for (const cold of [false, true]) {
  // With no blocks to copy, dd drops the whole file from the page cache.
  const drop = ["-type", "f", "-exec", "dd", "if={}", "iflag=nocache", "count=0", "status=none", ";"];
  if (cold)
    for (const [name, ...rest] of [
      ["sync", "-f", folder],
      ["find", folder, ...drop],
    ])
      execFileSync(name!, rest);
  await using server = await start();
  const { seconds, logprobs } = await answer(cold ? "After a restart, cold" : "After a restart", server.url);
  const same = isDeepStrictEqual(logprobs, onDevice.logprobs);
  console.log(
    `  ${(seconds / prefill.seconds).toFixed(2)} of the prefill's time; the device's log-probabilities: ${same}`,
  );
  if (!same) process.exitCode = 1;
}
