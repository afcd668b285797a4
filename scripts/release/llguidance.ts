// Makes the prebuild of @luce/llguidance, with the licences of the crates that are linked into it.
import { execFileSync } from "node:child_process";
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { buildAddon, cargoEnvironment, crateFolder } from "../../packages/llguidance/src/cargo.ts";
import { PREBUILT_ADDON } from "../../packages/llguidance/src/paths.ts";

interface Crate {
  name: string;
  version: string;
  license: string;
  repository: string | null;
  /** Null for Luce's own. */
  source: string | null;
  manifest_path: string;
}

function notice({ name, version, license, repository, manifest_path }: Crate): string {
  const texts = globSync(join(dirname(manifest_path), "LICEN[CS]E*")).map((file) => readFileSync(file, "utf8"));
  return [`==== ${name} ${version} (${license}) ${repository ?? ""}`, ...texts].join("\n\n");
}

export function prebuildLlguidance(): void {
  buildAddon(PREBUILT_ADDON);
  const options = { cwd: crateFolder, env: cargoEnvironment(), encoding: "utf8", maxBuffer: 2 ** 26 } as const;
  const metadata = execFileSync("cargo", ["metadata", "--locked", "--format-version=1"], options);
  const crates = (JSON.parse(metadata).packages as Crate[]).filter(({ source }) => source);
  writeFileSync(join(dirname(PREBUILT_ADDON), "LICENSES.txt"), crates.map(notice).join("\n\n"));
}
