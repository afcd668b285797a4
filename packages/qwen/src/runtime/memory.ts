// How much memory a device has to give.
import type { Device } from "@luce/ggml";

/** Of memory that a GPU shares with the host, the rest is left to the host's other users. */
const UNIFIED_SHARE = 0.85;
/** What other programs on the same card may still come to need, such as a desktop and its browser. */
const DESKTOP_SHARE = 1 / 24;
const MAX_DESKTOP_BYTES = 2 ** 30;

export const isCpu = ({ info }: Device): boolean => info.backend === "cpu";

/** Whether it computes with the host's own cores and memory. */
export const onHost = ({ info }: Device): boolean => ["cpu", "emulator"].includes(info.backend);

/** Left for the driver's context, the BLAS library's kernels, and captured graphs. */
export function driverBytes(device: Device): number {
  return onHost(device) ? 0 : 768 * 2 ** 20;
}

export async function freeBytes(device: Device): Promise<number> {
  if (onHost(device)) return process.availableMemory();
  if (!device.info.unifiedMemory) return (await device.memory()).free;
  const { free, shared } = await device.integratedMemory();
  return shared ? free * UNIFIED_SHARE : free;
}

/** The most bytes to use on a device. `limit` is the user's. */
export async function budgetOf(device: Device, limit: number | undefined): Promise<number> {
  const free = await freeBytes(device);
  if (limit !== undefined) return Math.min(limit, free);
  if (onHost(device) || (device.info.unifiedMemory && (await device.integratedMemory()).shared)) return free;
  return Math.max(0, free - Math.min(DESKTOP_SHARE * (await device.memory()).total, MAX_DESKTOP_BYTES));
}

/** Whether it has memory of its own, and kernels that reach the host's too. Unified memory would gain nothing from that. */
export function reachesHost({ kernels, info }: Device): boolean {
  return kernels !== undefined && !info.unifiedMemory;
}
