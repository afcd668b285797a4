// Builds ggml, the addon and Luce's GPU kernels into packages/ggml/build/Release.
// LUCE_CUDA=0 or 1 overrides the search for nvcc; LUCE_HIP=1 and LUCE_VULKAN=1 add those back ends.
// LUCE_CMAKE_OPTIONS="A=1 B=2" sets CMake variables.
import { execFileSync, spawnSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { fetchPinnedSource } from "../vendor/fetch.ts";

const { LUCE_CUDA, LUCE_HIP, LUCE_VULKAN, LUCE_CMAKE_OPTIONS = "" } = process.env;
const packageFolder = join(import.meta.dirname, "../packages/ggml");
const backends = {
  CUDA: LUCE_CUDA ? LUCE_CUDA === "1" : spawnSync("nvcc", ["--version"]).status === 0,
  HIP: LUCE_HIP === "1",
  VULKAN: LUCE_VULKAN === "1",
};
const variables = [
  ...Object.entries(backends).map(([name, wanted]) => `GGML_${name}=${wanted ? "ON" : "OFF"}`),
  ...LUCE_CMAKE_OPTIONS.split(" ").filter(Boolean),
];

fetchPinnedSource();
for (const command of ["configure", "build"]) {
  execFileSync(
    process.execPath,
    [
      join(packageFolder, "node_modules/cmake-js/bin/cmake-js"),
      command,
      `--directory=${import.meta.dirname}`,
      `--out=${join(packageFolder, "build")}`,
      `--parallel=${availableParallelism()}`,
      "--log-level=warn",
      ...variables.map((variable) => `--CD${variable}`),
    ],
    { cwd: packageFolder, stdio: "inherit" },
  );
}
