// The folders of a release, and the commands that make it.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import manifest from "../../package.json" with { type: "json" };

export const root = join(import.meta.dirname, "../..");
/** Ignored by git. Its build folders are kept, so a second release compiles only what changed. */
export const releaseFolder = join(root, ".release");

export function run(cwd: string, command: string, ...args: string[]): void {
  execFileSync(command, args, { cwd, stdio: "inherit" });
}

export function pnpm(...args: string[]): void {
  run(root, "npx", "-y", manifest.packageManager, ...args);
}
