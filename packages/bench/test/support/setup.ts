import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { runBenchmark } from "../../src/index.ts";
import { startMock } from "./mock-server.ts";

/** A folder that lasts for the test, and also takes the cache of hashes. */
export async function scratch() {
  const folder = await mkdtemp(join(tmpdir(), "luce bench "));
  vi.stubEnv("XDG_CACHE_HOME", join(folder, "cache"));
  onTestFinished(() => rm(folder, { recursive: true }));
  return folder;
}

export async function mock(options) {
  const server = await startMock(options);
  onTestFinished(server.close);
  return server;
}

/** Two requests of 10 → 4 tokens, one after the other. */
export const SMALL = {
  name: "small",
  figure: "output",
  clients: 1,
  conversations: 2,
  source: { promptTokens: [10, 10], outputTokens: 4, turns: 1, sharedTokens: 0 },
};

/** A quick benchmark of mocks or commands, which are named A and B. */
export async function benchmark(servers, options = {}) {
  const sides = servers.map((server, index) => ({ name: "AB"[index], server: server.url ?? server }));
  return runBenchmark({ sides, workloads: [SMALL], pairs: 1, warmUp: "none", directory: await scratch(), ...options });
}
