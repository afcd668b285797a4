#!/usr/bin/env node
// prebuildify calls this in place of node-gyp, and takes what it leaves in build/Release.
import { resolve } from "node:path";
import { buildNative } from "../../packages/ggml/src/compile/cmake.ts";
import { root } from "./workspace.ts";

await buildNative(root, resolve("build"), JSON.parse(process.env.LUCE_PREBUILD!));
