// The packed package's install script: builds from source where no prebuild loads, or with LUCE_FROM_SOURCE=1.
import { createRequire } from "node:module";
import { join } from "node:path";
import { buildNative, isInstalled } from "./cmake.ts";

const folder = join(import.meta.dirname, "../..");

function reasonToBuild(): string | undefined {
  if (process.env.LUCE_FROM_SOURCE === "1") return "LUCE_FROM_SOURCE is 1";
  try {
    createRequire(import.meta.url)("node-gyp-build")(folder);
    return undefined;
  } catch (error) {
    return `no prebuild loads here: ${(error as Error).message.split("\n")[0]}`;
  }
}

const reason = reasonToBuild();
if (reason) {
  console.error(`@luce/ggml builds from source, because ${reason}`);
  if (isInstalled("cmake") && isInstalled(process.env.CXX ?? "c++")) {
    await buildNative(join(folder, "source"), join(folder, "build"));
  } else {
    console.error("To go on, install CMake and a C++ compiler");
    process.exitCode = 1;
  }
}
