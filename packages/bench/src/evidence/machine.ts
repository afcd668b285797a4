import { execFile } from "node:child_process";
import { arch, availableParallelism, cpus, release, totalmem, type } from "node:os";
import { promisify } from "node:util";
import type { Evidence } from "./schema.ts";

async function nvidiaGpus(): Promise<string[]> {
  const query = ["--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"];
  const { stdout } = await promisify(execFile)("nvidia-smi", query, { timeout: 15_000 }).catch(() => ({ stdout: "" }));
  return stdout
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => line.trim().replace(/, ([^,]*)$/, ", driver $1"));
}

/** The machine that the client runs on, with nothing that identifies it. */
export async function describeMachine(): Promise<Evidence["machine"]> {
  return {
    cpu: cpus()[0]?.model.trim() ?? "unknown CPU",
    cores: availableParallelism(),
    memoryGiB: Math.round(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2 ** 30),
    gpus: await nvidiaGpus(),
    system: `${type()} ${release()} ${arch()}`,
    node: process.version,
  };
}
