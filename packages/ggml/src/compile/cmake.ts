// Builds ggml, the addon and Luce's kernels with cmake-js.
// LUCE_CUDA=0 or 1 overrides the search for nvcc; LUCE_HIP=1 and LUCE_VULKAN=1 add those back ends.
// LUCE_CMAKE_OPTIONS="A=1 B=2" sets CMake's variables.
import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";

const require = createRequire(import.meta.url);

export function isInstalled(command: string): boolean {
  return spawnSync(command, ["--version"]).status === 0;
}

/** `root` holds `native` and `vendor`. The libraries go to `folder`/Release, where node-gyp-build looks. */
export async function buildNative(root: string, folder: string, variables: Record<string, string> = {}): Promise<void> {
  const { LUCE_CUDA, LUCE_HIP, LUCE_VULKAN, LUCE_CMAKE_OPTIONS = "", CXXFLAGS = "" } = process.env;
  const { BuildSystem } = require("cmake-js");
  const project = { directory: join(root, "native"), out: folder, preferMake: true, parallel: availableParallelism() };
  const cMakeOptions = {
    NODE_ADDON_API: dirname(require.resolve("node-addon-api")),
    GGML_CUDA: LUCE_CUDA ? LUCE_CUDA === "1" : isInstalled("nvcc"),
    GGML_HIP: LUCE_HIP === "1",
    GGML_VULKAN: LUCE_VULKAN === "1",
    ...variables,
  };
  // These come last, so they win over cmake-js, whose own CMAKE_CXX_FLAGS would hide CXXFLAGS.
  const overrides = [`CMAKE_CXX_FLAGS=${CXXFLAGS}`, ...LUCE_CMAKE_OPTIONS.split(" ").filter(Boolean)];
  const extraCMakeArgs = ["--log-level=WARNING", ...overrides.map((definition) => `-D${definition}`)];
  // cmake-js would configure only a new folder, and so miss a changed setting.
  await new BuildSystem({ ...project, cMakeOptions, extraCMakeArgs }).configure();
  await new BuildSystem(project).build();
}
