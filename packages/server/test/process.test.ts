// `luce serve` as a process of its own, through a SIGTERM and a lost device.
import { once } from "node:events";
import { join } from "node:path";
import { writeSyntheticModel } from "@luce/bench";
import { expect, test } from "vitest";
import { libraryFolder } from "../../ggml/src/native.ts";
import { clientOf } from "./fake-model.ts";
import { luce, scratch } from "./luce.ts";

async function serve(flags, env) {
  const path = join(await scratch(), "my model (1).gguf");
  await writeSyntheticModel({ path, shape: "tiny-moe", quant: "Q8_0" });
  const running = luce(["serve", "-m", path, "--port", "0", "--threads", "1", "--kv-tokens", "8192", ...flags], {
    env: { ...process.env, ...env },
  });
  const ended = running.then(
    (printed) => ({ code: 0, ...printed }),
    (error) => error,
  );
  const [line] = await once(running.child.stdout, "data");
  const url = line.trim().split(" ").at(-1);
  const health = async () => (await (await fetch(`${url}/health`)).json()).status;
  const stream = (prompt, max_tokens) =>
    clientOf(url).completions.create({ prompt, max_tokens, stream: true, ignore_eos: true });
  return { child: running.child, ended, health, stream };
}

test("SIGTERM lets a stream end, and takes no new one", async () => {
  const { child, ended, health, stream } = await serve(["--device", "cpu"]);
  const running = await stream("a", 1000);
  child.kill("SIGTERM");
  await expect.poll(health).toBe("draining");
  await expect(stream("b", 1)).rejects.toMatchObject({ status: 503 });
  expect(await Array.fromAsync(running)).toHaveLength(1001);
  expect((await ended).code).toBe(0);
});

test("a lost device fails the requests, turns health red, and ends the process with 1", async () => {
  const picky = join(libraryFolder, "libpicky-backend.so");
  const { ended, health, stream } = await serve(["--device", picky], { LUCE_PICKY_ABORTS_FROM: "300" });
  const bystander = Array.fromAsync(await stream("a", 4000)).catch(String);
  await expect(Array.fromAsync(await stream(new Array(400).fill(5), 1))).rejects.toThrow(/Picky0 is lost/);
  expect(await bystander).toMatch(/Picky0 is lost/);
  expect(await health()).toBe("lost");
  expect(await ended).toMatchObject({ code: 1, stderr: expect.stringMatching(/error: device Picky0 is lost.*\n$/) });
});

test("Ctrl-C cancels the requests in flight, and prints no stack trace", async () => {
  const { child, ended, stream } = await serve(["--device", "cpu"]);
  const streams = await Promise.all(["a", "b"].map((prompt) => stream(prompt, 4000)));
  for (const one of streams) Array.fromAsync(one).catch(() => {});
  child.kill("SIGINT");
  const { code, stderr } = await ended;
  expect([code, stderr.match(/failed: .*/g)]).toEqual([0, ["failed: disconnected", "failed: disconnected"]]);
  expect(stderr).not.toMatch(/^\s+at /m);
});
