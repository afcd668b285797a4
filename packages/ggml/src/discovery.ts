// Which devices there are, and why one that is asked for is not there.
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { DeviceError } from "./errors.ts";
import { libraryFolder, type NativeDevice, native } from "./native.ts";

export interface DeviceInfo {
  /** ggml's name for it, such as "CPU" or "CUDA0". */
  readonly name: string;
  readonly description: string;
  /** "cpu", "cuda", "hip", "vulkan", or another back end's name in lower case. */
  readonly backend: string;
  /** It is a GPU whose memory is the host's. */
  readonly unifiedMemory: boolean;
}

/** Runs the GPU kernels on the CPU, very slowly, so that they are tested where there is no GPU. */
const emulator: DeviceInfo = {
  name: "emulator",
  description: "GPU kernels on the CPU",
  backend: "emulator",
  unifiedMemory: false,
};

/** What each back end needs of the machine. */
const RUNTIMES = new Map([
  ["cuda", "NVIDIA's driver, and CUDA's runtime with cuBLAS"],
  ["hip", "the amdgpu driver with access to /dev/kfd, and ROCm's HIP runtime with hipBLAS and ROCTX"],
  ["vulkan", "the Vulkan loader and your card's Vulkan driver"],
]);

let found: readonly DeviceInfo[] | undefined;
/** By the path of their library. */
const foreign = new Map<string, readonly DeviceInfo[]>();

function infoOf({ name, description, backend, unifiedMemory }: NativeDevice): DeviceInfo {
  return { name, description, backend: backend.toLowerCase().replace("rocm", "hip"), unifiedMemory };
}

/** Those of this build, GPUs first. */
export function listDevices(): readonly DeviceInfo[] {
  found ??= native
    .loadBackends(libraryFolder)
    .filter(({ partial }) => !partial)
    .map(infoOf)
    .sort((a, b) => Number(a.backend === "cpu") - Number(b.backend === "cpu"));
  return found;
}

function devicesIn(library: string): readonly DeviceInfo[] {
  try {
    if (!foreign.has(library)) foreign.set(library, native.loadBackend(library).map(infoOf));
  } catch (cause) {
    throw new DeviceError(`the back end ${library} did not load: ${(cause as Error).message}`, { cause });
  }
  return foreign.get(library)!;
}

function whyNot(backend: string): string {
  const library = join(libraryFolder, `libggml-${backend}.so`);
  if (!existsSync(library)) return `build with LUCE_${backend.toUpperCase()}=1`;
  try {
    devicesIn(library);
    return `its back end found no device; install ${RUNTIMES.get(backend)}`;
  } catch (error) {
    return `${((error as Error).cause as Error).message}; install ${RUNTIMES.get(backend)}`;
  }
}

/** A path stands for the first device of that library. */
export function findDevice(wanted: string): DeviceInfo {
  const devices = listDevices();
  if (wanted.includes("/")) {
    const [first] = devicesIn(resolve(wanted));
    if (!first) throw new DeviceError(`the back end ${wanted} found no device`);
    return first;
  }
  const info = [...devices, ...[...foreign.values()].flat(), emulator].find(({ name, backend }) =>
    ["auto", name.toLowerCase(), backend].includes(wanted.toLowerCase()),
  );
  if (info) return info;
  const backend = wanted.toLowerCase().replace(/\d+$/, "").replace("rocm", "hip");
  const lacking = RUNTIMES.has(backend) && !devices.some((device) => device.backend === backend);
  const names = devices.map(({ name }) => name).join(", ");
  throw new DeviceError(
    `there is no device "${wanted}"; this build and machine have ${names}${lacking ? `. For ${backend}: ${whyNot(backend)}` : ""}`,
  );
}

export function ggmlName(info: DeviceInfo): string {
  return info === emulator ? "CPU" : info.name;
}
