// Packs each package as users get it: built files only, with the workspace's own notation resolved.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fetchPinnedSource } from "../../vendor/fetch.ts";
import { releaseFolder, root } from "./workspace.ts";

interface Manifest {
  name: string;
  version: string;
  files: string[];
  scripts?: Record<string, string>;
}

export interface Tarball extends Pick<Manifest, "name" | "version"> {
  path: string;
  /** It holds code, and not only a back end's libraries. */
  hasCode: boolean;
}

/** What @luce/ggml builds from where it has no prebuild. */
const NATIVE_SOURCES = ["native", "vendor/llama.cpp/ggml", "vendor/llama.cpp/LICENSE"];

function publicManifest(manifest: Manifest, all: readonly Manifest[]): Manifest {
  const text = JSON.stringify(manifest, (key: string, value: unknown) => {
    if (["luce-source", "scripts", "devDependencies"].includes(key)) return undefined;
    if (typeof value !== "string" || !value.startsWith("workspace:")) return value;
    return (value.endsWith("^") ? "^" : "") + all.find(({ name }) => name === key)!.version;
  });
  return JSON.parse(text);
}

function stage(folder: string, manifest: Manifest): string {
  const staged = join(releaseFolder, "staged", basename(folder));
  rmSync(staged, { recursive: true, force: true });
  const copy = (from: string, to: string): void => cpSync(from, join(staged, to), { recursive: true });
  for (const file of [...manifest.files, "README.md", "CHANGELOG.md"]) {
    if (existsSync(join(folder, file))) copy(join(folder, file), file);
  }
  copy(join(root, "LICENSE"), "LICENSE");
  // These packages carry ggml's code, and so its licence.
  if (manifest.name.startsWith("@luce/ggml")) copy(join(root, "vendor/llama.cpp/LICENSE"), "LICENSE.ggml");
  if (manifest.name === "@luce/ggml") {
    for (const source of NATIVE_SOURCES) copy(join(root, source), join("source", source));
    // A checkout builds with `build:native`, so only the packed package has this script.
    manifest.scripts = { install: "node dist/compile/install.js" };
  }
  if (manifest.name === "@luce/llguidance") manifest.scripts = { install: "node dist/install.js" };
  const files = readdirSync(staged);
  writeFileSync(join(staged, "package.json"), JSON.stringify({ ...manifest, files }, null, 2));
  return staged;
}

/** A GPU package is left out unless its prebuild has been made. */
export function packAll(destination: string): Tarball[] {
  fetchPinnedSource();
  rmSync(destination, { recursive: true, force: true });
  mkdirSync(destination, { recursive: true });
  const folders = readdirSync(join(root, "packages")).map((name) => join(root, "packages", name));
  const manifests = folders.map((folder): Manifest => JSON.parse(readFileSync(join(folder, "package.json"), "utf8")));
  return manifests.flatMap((manifest, index) => {
    const { name, version, files } = manifest;
    const hasCode = files.includes("dist");
    if (!hasCode && !existsSync(join(folders[index]!, "prebuilds"))) return [];
    const cwd = stage(folders[index]!, publicManifest(manifest, manifests));
    const file = execFileSync("npm", ["pack", "--silent", "--pack-destination", destination], {
      cwd,
      encoding: "utf8",
    });
    return [{ name, version, hasCode, path: join(destination, file.trim()) }];
  });
}
