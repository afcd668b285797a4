// Which devices can give a row the same bits whatever shares its step, and what those bits still depend on.
import { hash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { DeviceInfo } from "./discovery.ts";
import { libraryFolder } from "./native.ts";

/** The addon, and the libraries of ggml and Luce that compute on the CPU. */
const cpuLibraries = /\.node$|^lib(ggml-base|ggml-cpu|luce-cpu)/;

/**
 * What keeps a device from being exact, as a clause that can follow "because". A back end is let through here once its
 * products have an exact route in `ops/route.ts`, and its attention and delta rule heed their nodes' `exact` parameter.
 */
export function whyNotExact({ backend }: DeviceInfo, kernels: boolean): string | undefined {
  if (backend !== "cpu") return 'only the CPU has exact routes; choose the device "cpu"';
  if (process.arch !== "x64") return `only x86-64 has exact routes, and this processor is ${process.arch}`;
  return kernels ? undefined : "unfused operations have no exact routes; leave fusion and Luce's kernels on";
}

/** A hash of the processor's name and of the native build. Exact devices that agree in it round alike. */
export async function arithmeticOf({ description }: DeviceInfo): Promise<string> {
  const names = (await readdir(libraryFolder)).filter((name) => cpuLibraries.test(name)).sort();
  const hashes = await Promise.all(
    names.map(async (name) => hash("sha256", await readFile(join(libraryFolder, name)))),
  );
  return hash("sha256", JSON.stringify([description, hashes]));
}
