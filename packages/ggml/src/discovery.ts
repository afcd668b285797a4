// Which devices there are, and why one that is asked for is not there.
import { resolve } from "node:path";
import { findCards } from "./cards.ts";
import { DeviceError } from "./errors.ts";
import { findLibrary, GPU_RUNTIMES, gpuPackage } from "./libraries.ts";
import { libraryFolder, type NativeDevice, native } from "./native.ts";
import { rocmRemedy } from "./rocm.ts";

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
/** Devices that their back end finds, but was not built for. Its first kernel there would fail. */
const withoutCode: DeviceInfo[] = [];

function infoOf({ name, description, backend, unifiedMemory }: NativeDevice): DeviceInfo {
  return { name, description, backend: backend.toLowerCase().replace("rocm", "hip"), unifiedMemory };
}

function hasCode(info: DeviceInfo): boolean {
  const library = findLibrary("luce", info.backend);
  // ggml names a device by its back end and its index there.
  if (!library || native.hasCode(library, Number(info.name.replace(/^\D+/, "")))) return true;
  withoutCode.push(info);
  return false;
}

/** The devices that this build and the installed GPU packages can use: discrete GPUs, integrated ones, then the CPU. */
export function listDevices(): readonly DeviceInfo[] {
  found ??= [
    ...native
      .loadBackends(libraryFolder)
      .filter(({ partial }) => !partial)
      .map(infoOf),
    ...[...GPU_RUNTIMES.keys()].flatMap((backend) => (gpuPackage(backend) ? probe(backend).devices : [])),
  ]
    .filter(hasCode)
    .sort((a, b) => rank(a) - rank(b));
  return found;
}

/** A card that two back ends reach is best served by the one with Luce's kernels. */
function rank({ backend, unifiedMemory }: DeviceInfo): number {
  if (backend === "cpu") return 4;
  return (unifiedMemory ? 2 : 0) + (backend === "vulkan" ? 1 : 0);
}

function devicesIn(library: string): readonly DeviceInfo[] {
  try {
    if (!foreign.has(library)) foreign.set(library, native.loadBackend(library).map(infoOf));
  } catch (cause) {
    throw new DeviceError(`the back end ${library} did not load: ${(cause as Error).message}`, { cause });
  }
  return foreign.get(library)!;
}

function remedyWithoutCode({ name, description, backend }: DeviceInfo): string {
  const variables = `LUCE_FROM_SOURCE=1${backend === "hip" ? " LUCE_HIP=1" : ""}`;
  return `it has no code for ${name}, ${description}; build for that card with ${variables}, or run \`npm install @luce/ggml-vulkan\``;
}

/** A GPU back end's devices, and what to tell a user if there are none. */
function probe(backend: string): { devices: readonly DeviceInfo[]; remedy: string } {
  const runtime = `install ${GPU_RUNTIMES.get(backend)}`;
  const mismatch = gpuPackage(backend)?.mismatch;
  if (mismatch) return { devices: [], remedy: mismatch };
  const unusable = withoutCode.find((device) => device.backend === backend);
  if (unusable) return { devices: [], remedy: remedyWithoutCode(unusable) };
  const library = findLibrary("ggml", backend);
  if (!library) {
    const build = `build with LUCE_${backend.toUpperCase()}=1`;
    return { devices: [], remedy: `run \`npm install @luce/ggml-${backend}\`, or ${build}` };
  }
  try {
    return { devices: devicesIn(library), remedy: `its back end found no device; ${runtime}` };
  } catch (error) {
    const { message } = (error as Error).cause as Error;
    return { devices: [], remedy: rocmRemedy(message) ?? `${message}; ${runtime}` };
  }
}

let warnedOfCpu = false;

/** A user who has a GPU, or who installed a GPU package, doesn't expect to run on the CPU. */
function warnOfUnusedGpus(): void {
  if (warnedOfCpu) return;
  warnedOfCpu = true;
  const warn = (although: string, backend: string): void =>
    process.emitWarning(`Luce runs on the CPU, although ${although}: ${probe(backend).remedy}`);
  const installed = [...GPU_RUNTIMES.keys()].filter((backend) => gpuPackage(backend));
  for (const backend of installed) warn(`@luce/ggml-${backend} is installed`, backend);
  const [card] = findCards();
  if (card && !installed.includes(card.backend)) warn(`this machine has an ${card.maker} GPU`, card.backend);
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
  const others = [...foreign.values()].flat().filter((device) => !withoutCode.includes(device));
  const info = [...devices, ...others, ...emulators].find(({ name, backend }) =>
    ["auto", name.toLowerCase(), backend].includes(wanted.toLowerCase()),
  );
  if (wanted === "auto" && info?.backend === "cpu") warnOfUnusedGpus();
  if (info) return info;
  const backend = wanted.toLowerCase().replace(/\d+$/, "").replace("rocm", "hip");
  const unusable = withoutCode.find(({ name }) => name.toLowerCase() === wanted.toLowerCase());
  if (unusable) throw new DeviceError(`the ${backend} back end can't be used: ${remedyWithoutCode(unusable)}`);
  const lacking = GPU_RUNTIMES.has(backend) && !devices.some((device) => device.backend === backend);
  const names = devices.map(({ name }) => name).join(", ");
  throw new DeviceError(
    `there is no device "${wanted}"; this build and machine have ${names}${lacking ? `. For ${backend}: ${probe(backend).remedy}` : ""}`,
  );
}

export function ggmlName(info: DeviceInfo): string {
  return info === emulator ? "CPU" : info.name;
}
