// How much memory a device has to give.
import type { Device } from "@luce/ggml";

/** Of memory that a GPU shares with the host, the rest is left to the host's other users. */
const UNIFIED_SHARE = 0.85;

export const isCpu = ({ info }: Device): boolean => info.backend === "cpu";

/** Whether it computes with the host's own cores and memory. */
export const onHost = ({ info }: Device): boolean => ["cpu", "emulator"].includes(info.backend);

/** Left for the driver's context, the BLAS library's kernels, and captured graphs. */
export function driverBytes(device: Device): number {
  return onHost(device) ? 0 : 768 * 2 ** 20;
}

export async function freeBytes(device: Device): Promise<number> {
  if (onHost(device)) return process.availableMemory();
  const { free } = await device.memory();
  return device.info.unifiedMemory ? free * UNIFIED_SHARE : free;
}
