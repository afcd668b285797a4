// Makes one back end's binaries with prebuildify, and puts them in the package that ships them.
import { cpSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { promisify } from "node:util";
import { fetchPinnedSource } from "../../vendor/fetch.ts";
import { prebuildLlguidance } from "./llguidance.ts";
import { checkSymbolVersions } from "./portability.ts";
import { releaseFolder, root } from "./workspace.ts";

const prebuildify = createRequire(import.meta.url)("prebuildify");
const GPU_ONLY = { GGML_CPU: "OFF" };

/** CMake's variables for each. LUCE_CMAKE_OPTIONS overrides them, as for fewer architectures. */
export const BACKENDS: Record<string, Record<string, string>> = {
  cpu: {},
  // Ada runs the code for sm_86. Hopper's comes with PTX, which the driver compiles for the cards that aren't listed.
  cuda: { ...GPU_ONLY, GGML_CUDA: "ON", CMAKE_CUDA_ARCHITECTURES: "80-real;86-real;90;120a-real" },
  hip: {
    ...GPU_ONLY,
    GGML_HIP: "ON",
    CMAKE_HIP_ARCHITECTURES: "gfx1151;gfx1100;gfx1201;gfx906",
    CMAKE_HIP_FLAGS: "--offload-compress",
  },
  vulkan: { ...GPU_ONLY, GGML_VULKAN: "ON" },
};

export async function prebuild(backend: string): Promise<void> {
  if (backend === "cpu") prebuildLlguidance();
  fetchPinnedSource();
  const cwd = join(releaseFolder, backend);
  const platform = join("prebuilds", `${process.platform}-${process.arch}`);
  mkdirSync(cwd, { recursive: true });
  rmSync(join(cwd, "prebuilds"), { recursive: true, force: true });
  const off = { GGML_CUDA: "OFF", GGML_HIP: "OFF", GGML_VULKAN: "OFF" };
  process.env.LUCE_PREBUILD = JSON.stringify({ LUCE_PORTABLE: "ON", ...off, ...BACKENDS[backend] });
  const nodeGyp = join(import.meta.dirname, "gyp-shim.ts");
  await promisify(prebuildify)({ cwd, name: "luce", napi: true, strip: true, tagLibc: true, nodeGyp });

  const target = join(root, "packages", backend === "cpu" ? "ggml" : `ggml-${backend}`, platform);
  rmSync(target, { recursive: true, force: true });
  for (const file of readdirSync(join(cwd, platform))) {
    if (backend === "cpu" || file.endsWith(`-${backend}.so`)) cpSync(join(cwd, platform, file), join(target, file));
  }
  checkSymbolVersions(target, backend);
}
