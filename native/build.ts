// The native build of a checkout, into packages/ggml/build/Release.
import { join } from "node:path";
import { buildNative } from "../packages/ggml/src/compile/cmake.ts";
import { fetchPinnedSource } from "../vendor/fetch.ts";

const root = join(import.meta.dirname, "..");
fetchPinnedSource();
await buildNative(root, join(root, "packages/ggml/build"), { LUCE_DEVELOPMENT: "ON" });
