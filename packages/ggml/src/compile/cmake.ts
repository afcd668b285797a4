// Builds ggml, the addon and Luce's kernels with CMake.
// LUCE_CUDA=0 or 1 overrides the search for nvcc; LUCE_HIP=1 and LUCE_VULKAN=1 add those back ends.
// LUCE_CMAKE_OPTIONS="A=1 B=2" sets CMake's variables.
import { execFileSync, spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";

const require = createRequire(import.meta.url);

export function isInstalled(command: string): boolean {
  return spawnSync(command, ["--version"]).status === 0;
}

/** `root` holds `native` and `vendor`. The libraries go to `folder`/Release, where node-gyp-build looks. */
export function buildNative(root: string, folder: string, variables: Record<string, string> = {}): void {
  const { LUCE_CUDA, LUCE_HIP, LUCE_VULKAN, LUCE_CMAKE_OPTIONS = "" } = process.env;
  const settings = {
    CMAKE_BUILD_TYPE: "Release",
    CMAKE_LIBRARY_OUTPUT_DIRECTORY: join(folder, "Release"),
    NODE_API_HEADERS: require("node-api-headers").include_dir,
    NODE_ADDON_API: dirname(require.resolve("node-addon-api")),
    GGML_CUDA: LUCE_CUDA ? LUCE_CUDA === "1" : isInstalled("nvcc"),
    GGML_HIP: LUCE_HIP === "1",
    GGML_VULKAN: LUCE_VULKAN === "1",
    ...variables,
  };
  const definitions = [
    ...Object.entries(settings).map(([name, value]) => `${name}=${value}`),
    ...LUCE_CMAKE_OPTIONS.split(" ").filter(Boolean),
  ].map((definition) => `-D${definition}`);
  const cmake = (...args: string[]): unknown => execFileSync("cmake", args, { stdio: "inherit" });
  cmake("-S", join(root, "native"), "-B", folder, "--log-level=WARNING", "--no-warn-unused-cli", ...definitions);
  cmake("--build", folder, "--config", "Release", "--parallel", `${availableParallelism()}`);
}
