import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";

export const LUCE = [process.execPath, "--conditions=luce-source", join(import.meta.dirname, "../src/cli.ts")];

/** Runs the real command. It gives a promise of stdout and stderr, which also has the `child`. */
export function luce(words, options = {}) {
  const running = promisify(execFile)(LUCE[0], [...LUCE.slice(1), ...words], options);
  onTestFinished(() => running.child.kill());
  return running;
}

export async function scratch() {
  const folder = await mkdtemp(join(tmpdir(), "luce-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  return folder;
}
