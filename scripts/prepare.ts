// npm runs this when it installs Luce from a git URL, and keeps `dist`: the packed packages, built for this machine.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, lstatSync, mkdirSync, realpathSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BUILT_ADDON, PREBUILT_ADDON } from "../packages/llguidance/src/paths.ts";
import { packAll } from "./release/pack.ts";
import { pnpm, releaseFolder, root, run } from "./release/workspace.ts";

/**
 * npm passes --global on to the install of the clone's dependencies, which then links the temporary clone in Luce's
 * place. The package would be unpacked through that link, and deleted with the clone.
 */
function unlinkClone(): void {
  const installed = join(execFileSync("npm", ["root", "--global"], { encoding: "utf8" }).trim(), "luce");
  if (!existsSync(installed) || !lstatSync(installed).isSymbolicLink() || realpathSync(installed) !== root) return;
  unlinkSync(installed);
  mkdirSync(installed);
}

// pnpm calls it in a checkout too, and npm once more than is needed, while it installs the clone's own dependencies.
// The user agent would not tell them apart, since npm inherits it from a pnpm script that runs it.
if (process.env.npm_execpath?.endsWith("npm-cli.js") && !process.env._PACOTE_NO_PREPARE_) {
  // A link to a checkout of the user's own is meant.
  if (root.startsWith(join(realpathSync(process.env.npm_config_cache!), "_cacache"))) unlinkClone();
  // Settings such as --global are meant for the outer install alone.
  for (const name of ["global", "prefix", "location", "omit"]) delete process.env[`npm_config_${name}`];
  rmSync(join(root, "dist"), { recursive: true, force: true });
  pnpm("install", "--frozen-lockfile", "--config.confirm-modules-purge=false");
  pnpm("--recursive", "--filter=./packages/*", "run", "build");
  // Packed as a prebuild, it is not compiled a second time.
  if (existsSync(BUILT_ADDON)) cpSync(BUILT_ADDON, PREBUILT_ADDON);
  const tarballs = packAll(join(releaseFolder, "tarballs"));
  const dist = join(root, "dist");
  mkdirSync(dist);
  writeFileSync(join(dist, "package.json"), "{}");
  run(dist, "npm", "install", "--no-save", "--no-audit", "--no-fund", ...tarballs.map(({ path }) => path));
}
