import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** Called once for each job. `error` is empty on success. Job 0 means that the device is lost. */
type Listener = (job: number, error: string, results: ArrayBuffer[]) => void;

export interface NativeWorker {
  /** Gives the multiprocessor count and compute capability as doubles, if the library has kernels for the device. */
  open(job: number, device: string, threads: number, kernelLibrary: string, exact: boolean): void;
  /** Nine numbers for each tensor: id, type, four sizes, layout, and the tensor that it lies in, or 0, with its offset. */
  allocate(job: number, store: number, specs: Float64Array): void;
  write(job: number, tensor: number, bytes: Uint8Array): void;
  read(job: number, tensor: number, bytes: Uint8Array): void;
  /** Two numbers for each tensor: its id, and where in the file its bytes start. The job is skipped if `cancelled[0]` is set by its turn. */
  load(job: number, path: string, ranges: Float64Array, cancelled: Int32Array): void;
  /** Five numbers for each copy: the two tensors, the offset into each, and the size, in bytes. */
  copy(job: number, copies: Float64Array): void;
  /** Three numbers for each range: the tensor, and the offset and the length in bytes. */
  transfer(job: number, ranges: Float64Array, bytes: Uint8Array, toDevice: boolean): void;
  define(job: number, program: number, code: Float64Array, replayed: boolean): void;
  run(job: number, program: number, inputs: ArrayBufferView[], extents: Int32Array, timed: boolean): void;
  release(job: number, storeOrProgram: number): void;
  /** Gives the free, total, arena and pageable bytes as doubles. */
  memory(job: number): void;
  /** Gives the device's address on the PCI bus as text, which is empty if the back end doesn't know it. */
  busAddress(job: number): void;
  /** Gives the name of each operation that has been left to the CPU. */
  declined(job: number): void;
  close(job: number): void;
  stop(): void;
  /** Drops the jobs that have not started, and blocks until the others have ended. */
  abandon(): void;
  keepAlive(alive: boolean): void;
  beginRange(name: string): bigint;
  endRange(range: bigint): void;
}

export interface NativeDevice {
  name: string;
  description: string;
  backend: string;
  /** It is an accelerator, such as BLAS, that runs only some operations for the CPU. */
  partial: boolean;
  unifiedMemory: boolean;
}

interface Addon {
  readonly operations: string[];
  readonly types: { id: number; name: string; blockSize: number; blockBytes: number }[];
  readonly Worker: new (listener: Listener) => NativeWorker;
  loadBackends(folder: string): NativeDevice[];
  /** Gives the devices that the library adds. */
  loadBackend(path: string): NativeDevice[];
  /** Asks a library of Luce's kernels whether its back end has code for the device with this index. */
  hasCode(kernelLibrary: string, device: number): boolean;
  supports(device: string, type: number, columns: number): { product: boolean; lookup: boolean };
  tilesProducts(device: string): boolean;
  quantize(type: number, values: Float32Array, columns: number, out: Uint8Array, done: (error?: Error) => void): void;
  /** `sides` has the width and height before, and then after. */
  resize(rgb: Uint8Array, sides: Int32Array, out: Uint8Array, threads: number, done: (error?: Error) => void): void;
  dequantize(type: number, bytes: Uint8Array, out: Float32Array): void;
}

const require = createRequire(import.meta.url);

function findAddon(): string {
  try {
    return require("node-gyp-build").path(join(import.meta.dirname, ".."));
  } catch (cause) {
    const remedy = "`npm rebuild @luce/ggml` builds it, with CMake and a C++ compiler";
    throw new Error(`@luce/ggml has no build for ${process.platform}-${process.arch}; ${remedy}`, { cause });
  }
}

const addonPath = findAddon();

export const native: Addon = require(addonPath);

/** Holds the CPU's back end, and those that were built from source with it. */
export const libraryFolder: string = dirname(addonPath);
