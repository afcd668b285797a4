import { readFileSync } from "node:fs";
import { defineConfig } from "tsup";

interface Manifest {
  exports: Record<string, { "luce-source": string }>;
  imports?: Manifest["exports"];
  bin?: Record<string, string>;
}

// Shared by all packages: the entries are whatever the package in the working directory exports or runs.
const { exports, imports = {}, bin = {} }: Manifest = JSON.parse(readFileSync("package.json", "utf8"));
const libraries = Object.values(exports).map((entry) => entry["luce-source"]);
const workers = Object.values(imports).map((entry) => entry["luce-source"]);
const commands = Object.values(bin).map((path) => path.replace("dist/", "src/").replace(/\.js$/, ".ts"));

export default defineConfig({
  entry: [...libraries, ...workers, ...commands],
  dts: { entry: libraries },
  tsconfig: "../../tsconfig.json",
  format: "esm",
  target: "node22",
  inject: ["../../scripts/release/node22.ts"],
  clean: true,
});
