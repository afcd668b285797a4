// Which devices there are, and why one that is asked for is not there.
import { resolve } from "node:path";
import { DeviceError } from "./errors.ts";
import { findLibrary, GPU_RUNTIMES, gpuPackage } from "./libraries.ts";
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

let found: readonly DeviceInfo[] | undefined;
/** The devices of back ends that don't lie beside the addon, by the path of their library. */
const foreign = new Map<string, readonly DeviceInfo[]>();

function infoOf({ name, description, backend, unifiedMemory }: NativeDevice): DeviceInfo {
  return { name, description, backend: backend.toLowerCase().replace("rocm", "hip"), unifiedMemory };
}

/** The devices of this build and of the installed GPU packages, GPUs first. */
export function listDevices(): readonly DeviceInfo[] {
  found ??= [
    ...native
      .loadBackends(libraryFolder)
      .filter(({ partial }) => !partial)
      .map(infoOf),
    ...[...GPU_RUNTIMES.keys()].flatMap((backend) => (gpuPackage(backend) ? probe(backend).devices : [])),
  ].sort((a, b) => rank(a) - rank(b));
  return found;
}

/** A card that two back ends reach is best served by the one with Luce's kernels. */
function rank({ backend }: DeviceInfo): number {
  return ["vulkan", "cpu"].indexOf(backend);
}

function devicesIn(library: string): readonly DeviceInfo[] {
  try {
    if (!foreign.has(library)) foreign.set(library, native.loadBackend(library).map(infoOf));
  } catch (cause) {
    throw new DeviceError(`the back end ${library} did not load: ${(cause as Error).message}`, { cause });
  }
  return foreign.get(library)!;
}

/** A GPU back end's devices, and what to tell a user if there are none. */
function probe(backend: string): { devices: readonly DeviceInfo[]; remedy: string } {
  const runtime = `install ${GPU_RUNTIMES.get(backend)}`;
  const mismatch = gpuPackage(backend)?.mismatch;
  if (mismatch) return { devices: [], remedy: mismatch };
  const library = findLibrary("ggml", backend);
  if (!library) {
    const build = `build with LUCE_${backend.toUpperCase()}=1`;
    return { devices: [], remedy: `run \`npm install @luce/ggml-${backend}\`, or ${build}` };
  }
  try {
    return { devices: devicesIn(library), remedy: `its back end found no device; ${runtime}` };
  } catch (error) {
    return { devices: [], remedy: `${((error as Error).cause as Error).message}; ${runtime}` };
  }
}

const warned = new Set<string>();

/** A user who installed a GPU package doesn't expect to run on the CPU. */
function warnOfUnusedPackages(): void {
  for (const backend of GPU_RUNTIMES.keys()) {
    if (!gpuPackage(backend) || warned.has(backend)) continue;
    warned.add(backend);
    process.emitWarning(`Luce runs on the CPU, although @luce/ggml-${backend} is installed: ${probe(backend).remedy}`);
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
  const emulators = findLibrary("luce", "emulator") ? [emulator] : [];
  const info = [...devices, ...[...foreign.values()].flat(), ...emulators].find(({ name, backend }) =>
    ["auto", name.toLowerCase(), backend].includes(wanted.toLowerCase()),
  );
  if (wanted === "auto" && info?.backend === "cpu") warnOfUnusedPackages();
  if (info) return info;
  const backend = wanted.toLowerCase().replace(/\d+$/, "").replace("rocm", "hip");
  const lacking = GPU_RUNTIMES.has(backend) && !devices.some((device) => device.backend === backend);
  const names = devices.map(({ name }) => name).join(", ");
  throw new DeviceError(
    `there is no device "${wanted}"; this build and machine have ${names}${lacking ? `. For ${backend}: ${probe(backend).remedy}` : ""}`,
  );
}

export function ggmlName(info: DeviceInfo): string {
  return info === emulator ? "CPU" : info.name;
}
