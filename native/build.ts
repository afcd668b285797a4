// Builds ggml, the addon and Luce's GPU kernels into packages/ggml/build/Release.
// LUCE_CUDA=0 or 1 overrides the search for nvcc; LUCE_CMAKE_OPTIONS="A=1 B=2" sets CMake variables.
import { execFileSync, spawnSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { fetchPinnedSource } from "../vendor/fetch.ts";

const { LUCE_CUDA, LUCE_CMAKE_OPTIONS = "" } = process.env;
const packageFolder = join(import.meta.dirname, "../packages/ggml");
const cuda = LUCE_CUDA ? LUCE_CUDA === "1" : spawnSync("nvcc", ["--version"]).status === 0;
const variables = [`GGML_CUDA=${cuda ? "ON" : "OFF"}`, ...LUCE_CMAKE_OPTIONS.split(" ").filter(Boolean)];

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
