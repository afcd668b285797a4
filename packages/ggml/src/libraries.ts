// Where a back end's libraries are: beside the addon, or in that back end's own package.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { libraryFolder } from "./native.ts";

/** The back ends that have a package, and what each needs of the machine. */
export const GPU_RUNTIMES: ReadonlyMap<string, string> = new Map([
  ["cuda", "NVIDIA's driver, and CUDA's runtime with cuBLAS (CUDA 13 for the prebuilt package)"],
  [
    "hip",
    "the amdgpu driver with access to /dev/kfd, and ROCm's HIP runtime with hipBLAS (ROCm 7 for the prebuilt package)",
  ],
  ["vulkan", "the Vulkan loader and your card's Vulkan driver"],
]);

interface GpuPackage {
  readonly folder: string;
  /** Set if it was built for another version of the addon, whose structures may be laid out differently. */
  readonly mismatch?: string;
}

const require = createRequire(import.meta.url);

/** The installed package for a back end, unless this build has that back end itself. */
export function gpuPackage(backend: string): GpuPackage | undefined {
  if (existsSync(join(libraryFolder, `libggml-${backend}.so`))) return undefined;
  const name = `@luce/ggml-${backend}`;
  let manifest: string;
  try {
    manifest = require.resolve(`${name}/package.json`);
  } catch {
    return undefined;
  }
  const folder = join(dirname(manifest), "prebuilds", `${process.platform}-${process.arch}`);
  if (!existsSync(folder)) return undefined;
  const wanted: string = require(manifest).peerDependencies["@luce/ggml"];
  const { version }: { version: string } = require("../package.json");
  if (wanted === version) return { folder };
  return { folder, mismatch: `${name} is built for @luce/ggml ${wanted}, not ${version}; update both together` };
}

/** The path of ggml's back end, or of Luce's kernels for it. */
export function findLibrary(owner: "ggml" | "luce", backend: string): string | undefined {
  const path = join(gpuPackage(backend)?.folder ?? libraryFolder, `lib${owner}-${backend}.so`);
  return existsSync(path) ? path : undefined;
}
