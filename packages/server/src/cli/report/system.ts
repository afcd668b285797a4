// The machine and its GPU drivers, with nothing that identifies its owner.
import { readFile } from "node:fs/promises";
import { cpus, release, totalmem, type } from "node:os";

/** The first line of each gives a version. The kernel's own amdgpu has no file, and the kernel's version. */
const VERSION_FILES = {
  "NVIDIA's driver": "/proc/driver/nvidia/version",
  amdgpu: "/sys/module/amdgpu/version",
  ROCm: `${process.env.ROCM_PATH ?? "/opt/rocm"}/.info/version`,
};

export async function systemLines(): Promise<string[]> {
  const lines = [
    `${type()} ${release()}, Node ${process.version}`,
    `${cpus()[0]?.model ?? "An unknown CPU"}, ${cpus().length} threads, ${Math.round(totalmem() / 2 ** 30)} GiB`,
  ];
  for (const [name, path] of Object.entries(VERSION_FILES)) {
    const [version] = (await readFile(path, "utf8").catch(() => "")).split("\n");
    if (version) lines.push(`${name}: ${version}`);
  }
  return lines;
}
