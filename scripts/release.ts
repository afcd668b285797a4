// Makes a release in .release/tarballs: prebuilds, the packed packages, and their checks. See docs/releasing.md.
//   node scripts/release.ts [--prebuild BACKEND]... [--no-build] [--no-pack] [--test] [--publish]
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { packAll, type Tarball } from "./release/pack.ts";
import { checkSize } from "./release/portability.ts";
import { BACKENDS, prebuild } from "./release/prebuild.ts";
import { checkPromises } from "./release/promises.ts";
import { pnpm, releaseFolder, root, run } from "./release/workspace.ts";

function check({ path, hasCode }: Tarball): void {
  const tool = (name: string, ...args: string[]): void => run(root, join(root, "node_modules/.bin", name), ...args);
  checkSize(path);
  tool("publint", "--strict", path);
  if (hasCode) tool("attw", "--profile", "esm-only", "--format", "ascii", path);
}

function publish({ name, version, path }: Tarball): void {
  const known = spawnSync("npm", ["view", `${name}@${version}`, "version"], { encoding: "utf8" }).stdout.trim();
  if (known !== version) run(root, "npm", "publish", "--access", "public", path);
}

const { values } = parseArgs({
  allowNegative: true,
  options: {
    prebuild: { type: "string", multiple: true, default: [] },
    build: { type: "boolean", default: true },
    pack: { type: "boolean", default: true },
    test: { type: "boolean", default: false },
    publish: { type: "boolean", default: false },
  },
});

for (const backend of values.prebuild) {
  if (!Object.hasOwn(BACKENDS, backend)) throw new Error(`--prebuild is ${backend}; use ${Object.keys(BACKENDS)}`);
  await prebuild(backend);
}
if (values.pack) {
  if (values.build) pnpm("--recursive", "--filter=./packages/*", "run", "build");
  const tarballs = packAll(join(releaseFolder, "tarballs"));
  tarballs.forEach(check);
  checkPromises(tarballs);
  if (values.test || values.publish) run(root, process.execPath, "--test", "scripts/release/install.test.ts");
  if (values.publish) tarballs.forEach(publish);
}
