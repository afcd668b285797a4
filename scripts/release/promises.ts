// Installs the packed packages outside the checkout, and there compiles and runs the programs of `promises` on Node 22.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Tarball } from "./pack.ts";
import { root, run } from "./workspace.ts";

export function checkPromises(tarballs: readonly Tarball[]): void {
  const project = mkdtempSync(join(tmpdir(), "luce-promises-"));
  try {
    cpSync(join(root, "promises"), project, { recursive: true });
    writeFileSync(join(project, "package.json"), '{ "type": "module" }');
    const paths = tarballs.filter(({ hasCode }) => hasCode).map(({ path }) => path);
    run(project, "npm", "install", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund", ...paths);
    // The checkout's libraries save a build from source. Only they have the emulator.
    const ggml = join(project, "node_modules/@luce/ggml");
    const isPrebuilt = existsSync(join(ggml, "prebuilds"));
    if (!isPrebuilt)
      cpSync(join(root, "packages/ggml/build/Release"), join(ggml, "build/Release"), { recursive: true });
    const addon = "llguidance/build/llguidance.node";
    if (!existsSync(join(project, "node_modules/@luce/llguidance/prebuilds")))
      cpSync(join(root, "packages", addon), join(project, "node_modules/@luce", addon));

    run(project, join(root, "node_modules/.bin/tsc"), "--typeRoots", join(root, "node_modules/@types"));
    const node22 = execFileSync("npx", ["-y", "node@22", "-p", "process.execPath"], { cwd: project, encoding: "utf8" });
    const skip = isPrebuilt ? ["--test-skip-pattern=on the emulator"] : [];
    run(project, node22.trim(), "--test", "--test-reporter=spec", "--test-concurrency=1", ...skip, "build/*.test.js");
  } finally {
    rmSync(project, { recursive: true });
  }
}
