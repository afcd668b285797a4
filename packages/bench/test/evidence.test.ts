import { createHash } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { redactor } from "../src/evidence/redact.ts";
import { readEvidence, standardWorkload } from "../src/index.ts";
import { benchmark, mock } from "./support/setup.ts";

const sha256 = (data) => createHash("sha256").update(data).digest("hex");

test("a file is named by its hash, reads back, and stays small", async () => {
  const workloads = [standardWorkload("burst8"), standardWorkload("cpu8")];
  const { path, evidence } = await benchmark([await mock(), await mock({ partAt: 5 })], { workloads, pairs: 4 });
  const bytes = await readFile(path);
  expect(basename(path)).toBe(`${sha256(bytes)}.json`);
  expect((await readEvidence(path)).evidence).toEqual(evidence);
  expect(evidence).toMatchObject({ version: 2, incomplete: null, runs: { length: 16 } });
  expect(bytes.length).toBeLessThan(10_000);
});

test("a changed file is refused, even under its new hash if the runs don't add up", async () => {
  const { path } = await benchmark([await mock()], { pairs: 2 });
  const text = await readFile(path, "utf8");
  const run = /\n\{"workload":"small","pair":0.*/.exec(text)[0];
  async function read(changed, name = `${sha256(changed)}.json`) {
    await writeFile(join(dirname(path), name), changed);
    return readEvidence(join(dirname(path), name));
  }
  await expect(read(text.replace('"failed":0', '"failed":1'), basename(path))).rejects.toThrow(/edited or renamed/);
  await expect(read(text.replaceAll("\n", "\r\n"), basename(path))).rejects.toThrow(/CRLF/);
  await expect(read(text.slice(0, -9))).rejects.toThrow(/cut short/);
  await expect(read(text.replace('"version":2', '"version":3'))).rejects.toThrow(/version 3/);
  const first = text.replace('"version":2', '"version":1').replace('"starts":[\n],\n', "");
  expect((await read(first)).evidence).not.toHaveProperty("starts");
  await expect(read(text.replace('"seconds":', '"seconds":-'))).rejects.toThrow(/malformed at runs.0.seconds/);
  await expect(read(text.replace(run, ""))).rejects.toThrow(/1 of its 2 runs/);
  await expect(read(text.replace(run, run + run))).rejects.toThrow(/a run twice/);
  await expect(read(text.replace('"pair":0', '"pair":2'))).rejects.toThrow(/does not plan/);
  await expect(readEvidence(dirname(path))).rejects.toThrow(/not an evidence file/);
});

test("a key that the server repeats stays out of the file", async () => {
  const server = await mock({ intercept: (_body, response) => response.writeHead(403).end("sk-123 has expired") });
  const { evidence } = await benchmark([server], { apiKey: "sk-123" });
  expect(evidence.runs[0].errors).toEqual(["HTTP 403: <secret> has expired"]);
});

test.each([
  ["HF_TOKEN=hf_1 serve --api-key 'a b' --kv-tokens 9", "HF_TOKEN=<secret> serve --api-key <secret> --kv-tokens 9"],
  ["https://me:pw@gpu.example:8443/v1", "https://<host>:8443/v1"],
  ["http://127.0.0.1:8080", "http://127.0.0.1:8080"],
])("%s is recorded without secrets or hosts", (server, recorded) => {
  expect(redactor([server])(server)).toBe(recorded);
});
