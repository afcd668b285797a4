// Which devices can give a row the same bits whatever shares its step, and what those bits still depend on.
import { hash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { DeviceInfo } from "./discovery.ts";
import { findLibrary } from "./libraries.ts";
import { libraryFolder } from "./native.ts";

/** The addon, and the libraries of ggml and Luce that compute on the CPU. */
const cpuLibraries = /\.node$|^lib(ggml-base|ggml-cpu|luce-cpu)/;

interface Routes {
  /** Whether Luce's kernels are turned on. */
  readonly fused: boolean;
  readonly products: string;
  /** Of Luce's GPU kernels, if the device runs any. */
  readonly family: string | undefined;
}

/** What keeps a device from being exact, as a clause that can follow "because". */
export function whyNotExact({ backend }: DeviceInfo, { fused, products, family }: Routes): string | undefined {
  if (!fused) return "unfused operations have no exact routes; leave fusion and Luce's kernels on";
  if (backend === "cpu")
    return process.arch === "x64" ? undefined : `only x86-64 has exact routes, and this processor is ${process.arch}`;
  if (!family || family === "generic")
    return `of GPUs, only NVIDIA's with Luce's kernels for Ampere and later have exact routes; choose the device "cpu"`;
  if (products === "ggml" || products === "fp8") return `products "${products}" has no exact routes on a GPU`;
  return undefined;
}

/** A hash of the processor and of the native build. Exact devices that agree in it round alike. */
export async function arithmeticOf({ backend, description }: DeviceInfo, multiprocessors?: number): Promise<string> {
  const names = (await readdir(libraryFolder)).filter((name) => cpuLibraries.test(name)).sort();
  const ofGpu = multiprocessors ? (findLibrary("luce", backend) ?? []) : [];
  const paths = names.map((name) => join(libraryFolder, name)).concat(ofGpu);
  const hashes = await Promise.all(paths.map(async (path) => hash("sha256", await readFile(path))));
  return hash("sha256", JSON.stringify([description, hashes, multiprocessors]));
}
