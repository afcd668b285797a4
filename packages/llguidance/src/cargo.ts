// Builds the addon with the machine's cargo if it is recent enough, or else with a pinned one that it fetches.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, renameSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { packageFolder } from "./paths.ts";

/** Rust 1.88, as in Cargo.toml. */
const MIN_RUST_MINOR = 88;
export const crateFolder = join(packageFolder, "crate");

/** An environment whose PATH has a cargo that can build the crate. */
export function cargoEnvironment(): NodeJS.ProcessEnv {
  const version = spawnSync("cargo", ["--version"], { encoding: "utf8" }).stdout;
  if (Number(/^cargo 1\.(\d+)/.exec(version)?.[1]) >= MIN_RUST_MINOR) return process.env;
  const toolchain = join(packageFolder, "build/rust");
  if (!existsSync(toolchain)) {
    if (`${process.platform}-${process.arch}` !== "linux-x64") throw new Error("no Rust is pinned for this platform");
    console.error(`There is no cargo 1.${MIN_RUST_MINOR} or later, so Rust is fetched into ${toolchain} (210 MB)`);
    execFileSync("cmake", [`-DFOLDER=${toolchain}`, "-P", join(crateFolder, "toolchain.cmake")], { stdio: "inherit" });
  }
  return { ...process.env, PATH: join(toolchain, "bin") + delimiter + process.env.PATH };
}

export function buildAddon(destination: string): void {
  const target = resolve(process.env.CARGO_TARGET_DIR ?? join(packageFolder, "build/target"));
  execFileSync("cargo", ["build", "--release", "--locked", "--target-dir", target], {
    cwd: crateFolder,
    env: cargoEnvironment(),
    stdio: "inherit",
  });
  const library = `libluce_llguidance.${process.platform === "darwin" ? "dylib" : "so"}`;
  // A running server has the old file mapped, so it is replaced rather than overwritten.
  cpSync(join(target, "release", library), `${destination}.partial`);
  renameSync(`${destination}.partial`, destination);
}
