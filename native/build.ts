// Builds ggml, the addon and Luce's GPU kernels into packages/ggml/build/Release.
// LUCE_CUDA, LUCE_HIP and LUCE_VULKAN, as 0 or 1, override the search for each one's compiler.
// LUCE_CMAKE_OPTIONS="A=1 B=2" sets CMake variables.
import { execFileSync, spawnSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { fetchPinnedSource } from "../vendor/fetch.ts";

const COMPILERS = { CUDA: "nvcc", HIP: "hipcc", VULKAN: "glslc" };

const packageFolder = join(import.meta.dirname, "../packages/ggml");
const backends = Object.entries(COMPILERS).map(([name, compiler]) => {
  const chosen = process.env[`LUCE_${name}`];
  return `GGML_${name}=${(chosen ? chosen === "1" : spawnSync(compiler, ["--version"]).status === 0) ? "ON" : "OFF"}`;
});
const variables = [...backends, ...(process.env.LUCE_CMAKE_OPTIONS ?? "").split(" ").filter(Boolean)];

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
