// How much memory an integrated GPU can really have. AMD's have two kinds: a carve-out that the firmware keeps from the
// host, and GTT, which is the host's own memory up to the kernel's limit. The driver gives HIP one of them, and Vulkan
// both. Neither reports what the host's programs have taken of the second.
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** In bytes. */
interface Reported {
  readonly free: number;
  readonly total: number;
}

export interface IntegratedMemory {
  /** In bytes. */
  readonly free: number;
  /** Whether the host's programs draw on it too. */
  readonly shared: boolean;
}

function amdPool(folder: string, kind: "vram" | "gtt"): Reported | undefined {
  try {
    const read = (name: string): number => Number(readFileSync(join(folder, `mem_info_${kind}_${name}`), "utf8"));
    const [total, used] = [read("total"), read("used")];
    return total > 0 && used >= 0 ? { total, free: Math.max(0, total - used) } : undefined;
  } catch {
    // Only AMD's driver has these files.
    return undefined;
  }
}

/** `address` is the GPU's on the PCI bus, and `root` is where the file system starts. */
export function integratedMemory(reported: Reported, address: string, hostFree: number, root = "/"): IntegratedMemory {
  const folder = join(root, "sys/bus/pci/devices", address.toLowerCase());
  const [carveOut, gtt] = [amdPool(folder, "vram"), amdPool(folder, "gtt")];
  if (!carveOut || !gtt) return { free: reported.free, shared: true };
  const distance = (bytes: number): number => Math.abs(reported.total - bytes);
  if (distance(carveOut.total) <= Math.min(distance(gtt.total), distance(carveOut.total + gtt.total)))
    return { free: Math.min(reported.free, carveOut.free), shared: false };
  const hasBoth = distance(carveOut.total + gtt.total) < distance(gtt.total);
  return { free: Math.min(reported.free, Math.min(gtt.free, hostFree) + (hasBoth ? carveOut.free : 0)), shared: true };
}
