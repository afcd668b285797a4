import { addAbortListener } from "node:events";
import { availableParallelism } from "node:os";
import { Channel } from "./channel.ts";
import { type DeviceInfo, findDevice, ggmlName } from "./discovery.ts";
import { DeviceError, ensure, ensureInteger } from "./errors.ts";
import { arithmeticOf, whyNotExact } from "./exact.ts";
import { type IntegratedMemory, integratedMemory } from "./integrated-memory.ts";
import { findLibrary } from "./libraries.ts";
import { native } from "./native.ts";
import {
  type ByteRange,
  type Copy,
  encodeCopy,
  encodeRanges,
  Store,
  type StoredTensor,
  type TensorSpec,
} from "./store.ts";
import { readTuning } from "./tuning/file.ts";
import type { ProductTuning } from "./tuning/table.ts";
import { byteSize, type TensorType, tensorTypeId } from "./types.ts";

const productChoices = ["luce", "f16", "ggml", "fp8"] as const;
type Products = (typeof productChoices)[number];

export interface DeviceOptions {
  /** "auto" (the first GPU, or else the CPU), a back end, a device's name, or the path of a back end's library. */
  device?: string;
  /** CPU threads. Default: the available cores, up to 16, past which memory bandwidth is the limit. */
  threads?: number;
  /** With `false`, Luce's GPU kernels are not loaded, and all products are ggml's. */
  kernels?: boolean;
  /**
   * With "luce", the default, an NVIDIA GPU or gfx906 multiplies quantised weights by more than a few rows in 8-bit
   * integers. "f16" keeps those products in F16. With "ggml", products stay with ggml's own kernels, and the rest with
   * Luce's. "fp8", which needs Hopper and is lossy, takes wide products of quantised weights in 8-bit floats. It uses no
   * tiled products, in integers or in F16.
   */
  products?: Products;
  /**
   * Takes only routes that give a row the same bits whatever shares its step, and at any number of threads. That holds
   * for products, and for batches that are not unfused. On a GPU it leaves out the products for which `productRoute`
   * gives "ggml" at one row. The CPU and NVIDIA's GPUs have such routes, and other devices are refused.
   */
  exact?: boolean;
}

/** The GPU, as Luce's kernel library found it. */
export interface GpuKernels {
  readonly multiprocessors: number;
  /** 90 for compute capability 9.0, and 1151 for gfx1151. */
  readonly capability: number;
  /** @internal "hopper" is the `ampere` family, with Hopper's matrix instructions where they help. */
  readonly family: "generic" | "ampere" | "hopper";
}

export async function openDevice(options: DeviceOptions = {}): Promise<Device> {
  const {
    device = "auto",
    threads = Math.min(availableParallelism(), 16),
    kernels = true,
    products = "luce",
    exact = false,
  } = options;
  ensure(productChoices.includes(products), () => `products is ${products}; it must be one of ${productChoices}`);
  ensureInteger("threads", threads, 1, 512);
  const info = findDevice(device);
  const library = (kernels && findLibrary("luce", info.backend)) || "";
  const channel = new Channel(info.name);
  try {
    const [properties] = await channel.call((worker, job) => worker.open(job, ggmlName(info), threads, library, exact));
    const [multiprocessors, capability, generic, warpgroups] = new Float64Array(properties ?? new ArrayBuffer());
    const family: GpuKernels["family"] = generic ? "generic" : warpgroups ? "hopper" : "ampere";
    const gpu = multiprocessors ? { multiprocessors, capability: capability!, family } : undefined;
    const inexact = exact && whyNotExact(info, { fused: kernels, products, family: gpu?.family });
    if (inexact) throw new DeviceError(`${info.name} can't give exact results, because ${inexact}`);
    if (products === "fp8" && capability !== 90 && info.backend !== "emulator") {
      throw new DeviceError(`FP8 products need Luce's kernels on a Hopper GPU, and ${info.name} doesn't run those`);
    }
    const ownOnCpu = kernels && info.backend === "cpu";
    if (!gpu || products === "ggml") return new Device(info, channel, gpu, ownOnCpu ? products : "ggml", [], exact);
    // Exact products are all in F16, so such a device keeps no rounded copy either.
    return new Device(info, channel, gpu, exact ? "f16" : products, await readTuning(info.description), exact);
  } catch (error) {
    await channel.close();
    throw error;
  }
}

/** One ggml back end with a thread of its own. Work runs in the order in which it is asked for. */
export class Device implements AsyncDisposable {
  readonly info: DeviceInfo;
  /** Absent on the CPU, and on a GPU that runs stock ggml only. */
  readonly kernels: GpuKernels | undefined;
  /** @internal */
  readonly channel: Channel;
  /** @internal "ggml" wherever Luce has no kernels, or they are off. */
  readonly products: Products;
  /** @internal */
  readonly tuning: readonly ProductTuning[];
  /** @internal As in `DeviceOptions`. */
  readonly exact: boolean;

  /** @internal */
  constructor(
    info: DeviceInfo,
    channel: Channel,
    kernels: GpuKernels | undefined,
    products: Products,
    tuning: readonly ProductTuning[],
    exact: boolean,
  ) {
    this.exact = exact;
    this.products = products;
    this.tuning = tuning;
    this.info = info;
    this.channel = channel;
    this.kernels = kernels;
  }

  /** Makes tensors that outlive a graph. They are uninitialised until they are written. */
  allocate<Name extends string>(specs: Record<Name, TensorSpec>): Promise<Store<Name>> {
    return Store.allocate(this, specs);
  }

  /**
   * Fills each tensor from the file's bytes at its offset. This is several times faster than reading and writing them.
   * `signal` takes effect until the device starts on this call.
   */
  async load(
    path: string,
    ranges: readonly { readonly tensor: StoredTensor; readonly offset: number }[],
    signal?: AbortSignal,
  ): Promise<void> {
    for (const { tensor, offset } of ranges) {
      tensor.ensureLive();
      ensure(tensor.device === this, () => "a tensor to load is stored on another device");
      ensureInteger("an offset in a file", offset, 0, Number.MAX_SAFE_INTEGER);
    }
    const words = Float64Array.from(ranges.flatMap(({ tensor, offset }) => [tensor.id, offset]));
    signal?.throwIfAborted();
    const cancelled = new Int32Array(1);
    using _listener = signal && addAbortListener(signal, () => cancelled.fill(1));
    await this.channel.call((worker, job) => worker.load(job, path, words, cancelled));
    signal?.throwIfAborted();
  }

  /** Queues copies between stored tensors, behind the runs so far and ahead of later ones. */
  async copy(copies: readonly Copy[]): Promise<void> {
    const words = Float64Array.from(copies.flatMap((copy) => encodeCopy(this, copy)));
    await this.channel.call((worker, job) => worker.copy(job, words));
  }

  /** Queued like `copy`: fills `data` from the ranges, one after another. Leave it alone until this resolves. */
  download(ranges: readonly ByteRange[], data: Uint8Array): Promise<void> {
    return this.#transfer(ranges, data, false);
  }

  /** The reverse of `download`. */
  upload(ranges: readonly ByteRange[], data: Uint8Array): Promise<void> {
    return this.#transfer(ranges, data, true);
  }

  async #transfer(ranges: readonly ByteRange[], data: Uint8Array, toDevice: boolean): Promise<void> {
    const words = encodeRanges(this, ranges, data.length);
    if (data.length > 0) await this.channel.call((worker, job) => worker.transfer(job, words, data, toDevice));
  }

  /** Whether a matrix with rows of this type and length can be multiplied by, and whether its rows can be looked up. */
  supports(type: TensorType, rowLength: number): { product: boolean; lookup: boolean } {
    byteSize(type, [rowLength]);
    return native.supports(ggmlName(this.info), tensorTypeId(type), rowLength);
  }

  /** @internal Whether Luce's GPU kernels take over products. */
  get gpuProducts(): boolean {
    return this.kernels !== undefined && this.products !== "ggml";
  }

  /** @internal Whether matrices of this type are best left in ggml's plain layout, for its tiled CPU kernels. */
  tiles(type: TensorType): boolean {
    return !this.kernels && /^Q[456]_K$/.test(type) && native.tilesProducts(ggmlName(this.info));
  }

  /** @internal For an exact device, a name for all besides the inputs that its results depend on. */
  async arithmetic(): Promise<string | undefined> {
    return this.exact ? arithmeticOf(this.info, this.kernels?.multiprocessors) : undefined;
  }

  /** In bytes. `arena` is what the intermediate results of the largest graph so far take. */
  async memory(): Promise<{ free: number; total: number; arena: number }> {
    const [bytes] = await this.channel.call((worker, job) => worker.memory(job));
    const [free, total, arena] = new Float64Array(bytes!);
    return { free: free!, total: total!, arena: arena! };
  }

  /** @internal For a GPU with `unifiedMemory`, whose back end may report more than it can have. */
  async integratedMemory(): Promise<IntegratedMemory> {
    const [address] = await this.channel.call((worker, job) => worker.busAddress(job));
    return integratedMemory(await this.memory(), new TextDecoder().decode(address), process.availableMemory());
  }

  /** The bytes of `onHost` tensors for which the GPU's driver refused page-locked memory, so that copies are slower. */
  async pageableBytes(): Promise<number> {
    const [bytes] = await this.channel.call((worker, job) => worker.memory(job));
    return new Float64Array(bytes!)[3]!;
  }

  /** The operations of the runs so far that the back end doesn't support, and that fell back to the CPU. */
  async declined(): Promise<string[]> {
    const names = await this.channel.call((worker, job) => worker.declined(job));
    return names.map((name) => new TextDecoder().decode(name));
  }

  /** Opens a named range in the GPU's profiler (NVTX), which costs next to nothing when none is attached. */
  range(name: string): Disposable {
    const { channel } = this;
    const range = this.kernels && channel.open ? channel.worker.beginRange(name) : undefined;
    return {
      [Symbol.dispose]: () => {
        if (range !== undefined && channel.open) channel.worker.endRange(range);
      },
    };
  }

  /** Waits for work in flight, then frees everything on the device. */
  close(): Promise<void> {
    return this.channel.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
