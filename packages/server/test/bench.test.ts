import { appendFile, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { loadModel } from "@luce/qwen";
import { expect, test } from "vitest";
import { startServer } from "../src/index.ts";
import { serveFake } from "./fake-model.ts";
import { LUCE, luce, scratch } from "./luce.ts";

/** Runs `luce bench` in a folder of its own. */
async function workplace() {
  const cwd = await scratch();
  const env = { ...process.env, XDG_CACHE_HOME: cwd };
  return {
    cwd,
    bench: (flags, ...rest) => luce(["bench", ...flags.split(" "), ...rest], { cwd, env }),
    evidence: async () => (await readdir(join(cwd, "evidence"))).map((name) => join(cwd, "evidence", name)),
  };
}

test("a synthetic model is served, compared with itself, verified and reported", async () => {
  const { cwd, bench, evidence } = await workplace();
  await bench("synth tiny.gguf --shape tiny");
  await expect(bench("synth tiny.gguf --shape tiny")).rejects.toThrow(/exists.*--force/);
  await writeFile(join(cwd, "mine.jsonl"), '{"prompt": "hello", "max_tokens": 4, "ignore_eos": true}');

  const serve = `${LUCE.map((word) => `'${word}'`).join(" ")} serve -m tiny.gguf --port {port} --device cpu --threads 1 --kv-tokens 256`;
  const flags = "--names first,second --prompts mine.jsonl --pairs 2 --keep-up --warm-up none --seed 1";
  const { stdout, stderr } = await bench(`compare ${flags}`, serve, serve);
  expect(stderr).toMatch(/\[2\/2\] first mine\.jsonl: [\d.,]+ output tokens\/s/);
  expect(stdout).toMatch(/\| first \| second \|.*\| all 2 match \(ids\) \| 2 \|.*tiny\.gguf \(`\w{12}`\)/s);

  const [path] = await evidence();
  expect((await bench("verify", path)).stdout).toBe(`${path}: ok, timed runs: 4\n`);
  expect((await bench("report --svg charts/a.svg", path)).stdout).toBe(stdout);
  expect(await readFile(join(cwd, "charts/a.svg"), "utf8")).toMatch(/^<svg .*second/s);
  await appendFile(path, " ");
  await expect(bench("verify", path)).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error.*edited/),
  });
});

test("a synthetic model writes up to the token limit under the workloads' schema", async () => {
  const { bench, evidence } = await workplace();
  await bench("synth tiny.gguf --shape tiny");
  const serve = `${LUCE.map((word) => `'${word}'`).join(" ")} serve -m tiny.gguf --port {port} --device cpu --threads 1 --kv-tokens 512`;
  await bench("run -w schema --token-range 256-4000 --runs 1 --warm-up none --no-hash --seed 1", serve);
  const { runs } = JSON.parse(await readFile((await evidence())[0], "utf8"));
  expect(runs).toMatchObject([{ failed: 0, outputTokens: 256 }]);
});

test("a synthetic projector serves the image workload, with a new image each time", async () => {
  const { cwd, bench } = await workplace();
  await bench("synth tiny.gguf --shape tiny --mmproj mmproj.gguf");
  const options = { mmproj: join(cwd, "mmproj.gguf"), maxImageTokens: 64, device: "cpu", threads: 1, kvTokens: 512 };
  await using model = await loadModel(join(cwd, "tiny.gguf"), options);
  await using server = await startServer(model, { port: 0 });
  const { stdout } = await bench("run -w image1080 --conversations 2 --runs 1 --warm-up none", server.url);
  expect(stdout).toMatch(/\| image1080 conversations=2 \| ms to the first token \|/);
  const { promptTokens, cachedTokens } = model.activity().totals;
  expect([promptTokens > 2 * 60, cachedTokens]).toEqual([true, 0]);
});

test("flags shape the load, and failed requests give exit code 1", async () => {
  const { cwd, bench } = await workplace();
  const { server, model } = await serveFake();
  const { stdout } = await bench("run -w cpu8 --rate 100 --conversations 3 --runs 1 --warm-up none", server.url);
  expect(stdout).toContain("| cpu8 rate=100 conversations=3 | output tokens/s |");
  expect(model.requests).toHaveLength(3);

  await writeFile(join(cwd, "bad.jsonl"), '"bad"');
  await expect(bench("run --prompts bad.jsonl --no-salt --runs 1", server.url)).rejects.toMatchObject({
    code: 1,
    stdout: expect.stringContaining("0 of 1 (1 request failed)"),
  });
});

test("an interrupted benchmark leaves evidence that says so", async () => {
  const { bench, evidence } = await workplace();
  const running = bench("run -w decode --runs 1000", (await serveFake()).server.url);
  running.child.stderr.on("data", (text) => text.includes("[2/") && running.child.kill("SIGINT"));
  await expect(running).rejects.toMatchObject({ code: 130 });
  expect((await bench("verify", ...(await evidence()))).stdout).toMatch(/ok, .*incomplete: interrupted by SIGINT/);
});
