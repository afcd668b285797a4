// The GPUs that Linux knows of, whether or not a back end for them is installed.
import { existsSync, globSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";

export interface Card {
  readonly maker: "NVIDIA" | "AMD" | "Intel";
  /** The back end whose package serves it best. */
  readonly backend: "cuda" | "hip" | "vulkan";
}

const VENDOR_IDS = { nvidia: "0x10de", amd: "0x1002", intel: "0x8086" };
const DISPLAY_CLASS = "0x03";
/** Intel's integrated graphics always have this address. They are seldom quicker than the CPU beside them. */
const INTEL_INTEGRATED = "0000:00:02.0";
/** gfx1151, gfx1100, gfx1201 and gfx906, which the HIP package has code for, as AMD's driver numbers them. */
const HIP_TARGET = /^gfx_target_version (110501|110000|120001|90006)$/m;

/** One entry for each maker, the likeliest to be quick first. `root` is where the file system starts. */
export function findCards(root = "/"): Card[] {
  const under = (pattern: string): string[] => globSync(pattern, { cwd: root }).map((path) => join(root, path));
  const read = (...path: string[]): string => readFileSync(join(...path), "utf8").trim();
  const vendors = under("sys/bus/pci/devices/*")
    .filter((device) => read(device, "class").startsWith(DISPLAY_CLASS))
    .map((device) => ({ address: basename(device), vendor: read(device, "vendor") }))
    .filter(({ address, vendor }) => !(vendor === VENDOR_IDS.intel && address === INTEL_INTEGRATED))
    .map(({ vendor }) => vendor);

  const cards: Card[] = [];
  // WSL2 shows no card on the bus, only the Windows driver's library.
  if (vendors.includes(VENDOR_IDS.nvidia) || existsSync(join(root, "usr/lib/wsl/lib/libcuda.so.1"))) {
    cards.push({ maker: "NVIDIA", backend: "cuda" });
  }
  if (vendors.includes(VENDOR_IDS.amd)) {
    const hasHipCode = under("sys/class/kfd/kfd/topology/nodes/*/properties").some((path) => {
      try {
        return HIP_TARGET.test(read(path));
      } catch {
        // The driver refuses this file to a container that was not given the card.
        return false;
      }
    });
    cards.push({ maker: "AMD", backend: hasHipCode ? "hip" : "vulkan" });
  }
  if (vendors.includes(VENDOR_IDS.intel)) cards.push({ maker: "Intel", backend: "vulkan" });
  return cards;
}
