import type { Device } from "./device.ts";
import { ensure, ensureInteger } from "./errors.ts";
import { whyNotPackable } from "./packing.ts";
import { asBytes, byteSize, type TensorType, tensorTypeId } from "./types.ts";

export interface TensorSpec {
  readonly type: TensorType;
  /** In ggml's order: the fastest dimension first. */
  readonly shape: readonly number[];
  /** Only `project` or `mixtureOfExperts` reads it, so the device may repack it for its fastest kernels. */
  readonly productOnly?: boolean;
  /** It lies in the host's memory, where `Device.copy` reaches it and graphs don't. */
  readonly onHost?: boolean;
  /** It lies in the host's page-locked memory, where `getRows` reaches it on a GPU with Luce's kernels. */
  readonly mapped?: boolean;
  /** @internal It holds a matrix's rotated weights as bytes. */
  readonly holdsRounded?: boolean;
  /** @internal It has no memory of its own, and lies `offset` bytes into a tensor that outlives it. */
  readonly within?: { readonly tensor: StoredTensor; readonly offset: number };
}

/** A copy of `count` entries along the last axis. */
export interface Copy {
  readonly from: StoredTensor;
  readonly fromIndex: number;
  readonly to: StoredTensor;
  readonly toIndex: number;
  readonly count: number;
}

const layouts = ["plain", "reordered", "packed", "host", "mapped"] as const;

/** Whether the device keeps this matrix in the order of Luce's narrow kernel, which ggml can't read. */
export function isPacked(device: Device, { type, shape, productOnly = false }: TensorSpec): boolean {
  return device.gpuProducts && productOnly && !whyNotPackable(type, shape);
}

function layoutOn(device: Device, spec: TensorSpec): (typeof layouts)[number] {
  if (spec.onHost) return "host";
  if (spec.mapped) return "mapped";
  if (spec.holdsRounded) return "packed";
  if (!spec.productOnly) return "plain";
  if (spec.shape.length === 3) return isPacked(device, spec) && spec.shape[1]! % 256 === 0 ? "packed" : "plain";
  ensure(spec.shape.length === 2, () => `a matrix has 2 sizes, and a stack of them 3, not ${spec.shape.length}`);
  // For a reordered matrix, ggml picks a kernel by the number of rows, and those need not round alike.
  if (!device.kernels) return device.exact || device.tiles(spec.type) ? "plain" : "reordered";
  return isPacked(device, spec) ? "packed" : "plain";
}

export function fourSizes(shape: readonly number[]): [number, number, number, number] {
  return [shape[0] ?? 1, shape[1] ?? 1, shape[2] ?? 1, shape[3] ?? 1];
}

/** A tensor that stays on its device until its store is disposed. */
export class StoredTensor {
  readonly type: TensorType;
  readonly shape: readonly number[];
  readonly bytes: number;
  /** @internal */
  readonly id: number;
  /** @internal */
  readonly layout: (typeof layouts)[number];
  /** @internal */
  readonly productOnly: boolean;
  /** @internal */
  readonly device: Device;
  /** @internal The copy that `keepRounded` has made of it. */
  rounded: StoredTensor | undefined;
  readonly #name: string;
  readonly #store: { disposed: boolean };

  /** @internal */
  constructor(device: Device, store: { disposed: boolean }, name: string, spec: TensorSpec) {
    this.type = spec.type;
    this.shape = [...spec.shape];
    this.bytes = byteSize(spec.type, spec.shape);
    this.id = device.channel.newId();
    this.layout = layoutOn(device, spec);
    this.productOnly = spec.productOnly ?? false;
    this.device = device;
    this.#name = name;
    this.#store = store;
  }

  /** @internal */
  ensureLive(): void {
    ensure(!this.#store.disposed, () => `tensor ${this.#name} is disposed`);
  }

  /** @internal */
  ensureReadable(): void {
    this.ensureLive();
    ensure(
      ["plain", "host", "mapped"].includes(this.layout),
      () => `tensor ${this.#name} is productOnly, so it can't be read back`,
    );
  }

  /** Replaces the whole tensor. Don't touch `data` until this resolves. */
  async write(data: ArrayBufferView): Promise<void> {
    this.ensureLive();
    ensure(
      data.byteLength === this.bytes,
      () => `tensor ${this.#name} has ${this.bytes} bytes, not ${data.byteLength}`,
    );
    await this.device.channel.call((worker, job) => worker.write(job, this.id, asBytes(data)));
  }

  async read(): Promise<ArrayBuffer> {
    const bytes = new Uint8Array(this.bytes);
    await this.readStart(bytes);
    return bytes.buffer;
  }

  /** Replaces the tensor's first bytes. Don't touch `data` until this resolves. */
  async writeStart(data: ArrayBufferView): Promise<void> {
    this.#ensureFits(data);
    await this.device.channel.call((worker, job) => worker.write(job, this.id, asBytes(data)));
  }

  /** Fills `data` with the tensor's first bytes. Don't touch it until this resolves. */
  async readStart(data: ArrayBufferView): Promise<void> {
    this.#ensureFits(data);
    await this.device.channel.call((worker, job) => worker.read(job, this.id, asBytes(data)));
  }

  #ensureFits({ byteLength }: ArrayBufferView): void {
    this.ensureReadable();
    ensure(byteLength <= this.bytes, () => `tensor ${this.#name} has ${this.bytes} bytes, not ${byteLength}`);
  }
}

/** Checks a copy, and gives the numbers that the addon takes for it. */
export function encodeCopy(device: Device, { from, fromIndex, to, toIndex, count }: Copy): number[] {
  const entry = ({ type, shape }: StoredTensor): string => `${type} [${shape.slice(0, -1).join(", ")}]`;
  ensure(entry(from) === entry(to), () => `entries of ${entry(from)} can't be copied to entries of ${entry(to)}`);
  ensureInteger("the count of a copy", count, 1, 2 ** 31);
  for (const [tensor, index] of [[from, fromIndex] as const, [to, toIndex] as const]) {
    // An expert is packed on its way to the device.
    if (tensor === to && from.layout === "mapped" && to.layout === "packed") tensor.ensureLive();
    else tensor.ensureReadable();
    ensure(tensor.device === device, () => "a copy's tensor is stored on another device");
    ensureInteger("the index of a copy", index, 0, tensor.shape.at(-1)! - count);
  }
  ensure(from !== to || Math.abs(fromIndex - toIndex) >= count, () => "a copy overlaps itself");
  const bytes = from.bytes / from.shape.at(-1)!;
  return [from.id, to.id, fromIndex * bytes, toIndex * bytes, count * bytes];
}

/** Some bytes of a stored tensor. */
export interface ByteRange {
  readonly tensor: StoredTensor;
  readonly offset: number;
  readonly length: number;
}

/** Checks ranges that together have `bytes`, and gives the numbers that the addon takes for them. */
export function encodeRanges(device: Device, ranges: readonly ByteRange[], bytes: number): Float64Array {
  const total = ranges.reduce((sum, { length }) => sum + length, 0);
  ensure(total === bytes, () => `the ranges have ${total} bytes, and the data ${bytes}`);
  for (const { tensor, offset, length } of ranges) {
    tensor.ensureReadable();
    ensure(tensor.device === device, () => "a range's tensor is stored on another device");
    ensureInteger("the length of a range", length, 1, tensor.bytes);
    ensureInteger("the offset of a range", offset, 0, tensor.bytes - length);
  }
  return Float64Array.from(ranges.flatMap(({ tensor, offset, length }) => [tensor.id, offset, length]));
}

/** Tensors that are allocated and freed together. */
export class Store<Name extends string = string> implements AsyncDisposable {
  readonly tensors: Readonly<Record<Name, StoredTensor>>;
  readonly #device: Device;
  readonly #id: number;
  readonly #state = { disposed: false };

  private constructor(device: Device, specs: Record<Name, TensorSpec>) {
    this.#device = device;
    this.#id = device.channel.newId();
    this.tensors = Object.fromEntries(
      Object.entries<TensorSpec>(specs).map(([name, spec]) => [
        name,
        new StoredTensor(device, this.#state, name, spec),
      ]),
    ) as Record<Name, StoredTensor>;
  }

  /** @internal */
  static async allocate<Name extends string>(device: Device, specs: Record<Name, TensorSpec>): Promise<Store<Name>> {
    const store = new Store(device, specs);
    const words = Object.entries<StoredTensor>(store.tensors).flatMap(([name, { id, type, shape, layout }]) => [
      id,
      tensorTypeId(type),
      ...fourSizes(shape),
      layouts.indexOf(layout),
      specs[name as Name].within?.tensor.id ?? 0,
      specs[name as Name].within?.offset ?? 0,
    ]);
    await device.channel.call((worker, job) => worker.allocate(job, store.#id, Float64Array.from(words)));
    return store;
  }

  /** Waits for work in flight. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#state.disposed = true;
    await this.#device.channel.release(this.#id);
  }
}
