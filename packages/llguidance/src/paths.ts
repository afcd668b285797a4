import { join } from "node:path";

/** This file is one folder deep, both as a source and once it is bundled. */
export const packageFolder = join(import.meta.dirname, "..");
export const BUILT_ADDON = join(packageFolder, "build/llguidance.node");
export const PREBUILT_ADDON = join(packageFolder, `prebuilds/${process.platform}-${process.arch}/llguidance.node`);
