import type { Device } from "./device.ts";
import { ensure, ensureInteger } from "./errors.ts";
import { Program } from "./program.ts";
import type { StoredTensor } from "./store.ts";
import { Tensor } from "./tensor.ts";

/** The values that an input, an extent, a batch or a sampler takes in one run. */
export interface Feed {
  /** @internal */
  readonly data: readonly (readonly [Tensor, Float32Array | Int32Array])[];
  /** @internal */
  readonly counts: readonly (readonly [Extent, number])[];
}

export class Input extends Tensor {
  feed(data: Float32Array | Int32Array): Feed {
    const kind = this.type === "I32" ? Int32Array : Float32Array;
    const length = this.shape.reduce((product, size) => product * size);
    ensure(
      data instanceof kind && data.length === length,
      () => `input ${this} takes a ${kind.name} of ${length} values`,
    );
    return { data: [[this, data]], counts: [] };
  }

  /** Feeds only the first values of an F32 input, and leaves the others unspecified. */
  feedStart(data: Float32Array): Feed {
    const length = this.shape.reduce((product, size) => product * size);
    ensure(
      this.type === "F32" && data instanceof Float32Array && data.length <= length,
      () => `input ${this} can't start with these ${data.length} values`,
    );
    return { data: [[this, data]], counts: [] };
  }
}

/**
 * How many of `limit` rows a run uses, so that one program serves many sizes at the cost of each. An operation that is
 * given an extent may skip the other rows; its results there are then unspecified.
 */
export class Extent {
  readonly limit: number;
  /** @internal */
  readonly index: number;

  /** @internal */
  constructor(index: number, limit: number) {
    this.index = index;
    this.limit = limit;
  }

  feed(count: number): Feed {
    ensureInteger("an extent's count", count, 0, this.limit);
    return { data: [], counts: [[this, count]] };
  }
}

export interface CompileOptions {
  /** With Luce's GPU kernels, the first run is captured as a CUDA graph. Runs replay it, with extents at their limits. */
  replayed?: boolean;
}

/** Describes a computation. Operations run in the order in which they were written; unused ones are dropped. */
export class Graph {
  readonly device: Device;
  /** @internal */
  readonly nodes: Tensor[] = [];
  /** @internal */
  readonly extents: Extent[] = [];
  /** @internal */
  readonly constants = new Map<Tensor, Float32Array | Int32Array>();
  /** @internal The bound that the values of an I32 input must stay under. */
  readonly indexLimits = new Map<Tensor, number>();
  /** @internal The inputs through which kernels read an extent's count. */
  readonly counters = new Map<Extent, Tensor>();
  readonly #used = new Map<StoredTensor, Tensor>();

  constructor(device: Device) {
    this.device = device;
  }

  use(stored: StoredTensor): Tensor {
    stored.ensureLive();
    ensure(stored.device === this.device, () => "the tensor is stored on another device than the graph's");
    ensure(stored.layout !== "host", () => "the tensor is onHost, so copy it to the device first");
    const tensor =
      this.#used.get(stored) ??
      new Tensor(this, stored.type, stored.shape, { op: "stored", sources: [], params: [stored.id], stored });
    this.#used.set(stored, tensor);
    return tensor;
  }

  input(type: "F32" | "I32", shape: readonly number[]): Input {
    ensure(type === "F32" || type === "I32", () => `an input is F32 or I32, not ${type}`);
    return new Input(this, type, shape, { op: "input", sources: [] });
  }

  constant(data: Float32Array | Int32Array, shape: readonly number[] = [data.length]): Tensor {
    const input = this.input(data instanceof Int32Array ? "I32" : "F32", shape);
    input.feed(data);
    this.constants.set(input, data);
    return input;
  }

  extent(limit: number): Extent {
    ensureInteger("an extent's limit", limit, 0, 2 ** 24);
    this.extents.push(new Extent(this.extents.length, limit));
    return this.extents.at(-1)!;
  }

  /** @internal The number by which a node names an extent of `rows` rows. */
  extentIndex(extent: Extent | undefined, rows: number): number {
    if (!extent) return -1;
    ensure(this.extents[extent.index] === extent, () => "the extent belongs to another graph");
    ensure(extent.limit === rows, () => `the extent is for ${extent.limit} rows, but the tensor has ${rows}`);
    return extent.index;
  }

  /** @internal I32 [1]: the count that a run feeds, even in a replayed program. */
  countOf(extent: Extent): Tensor {
    if (!this.counters.has(extent)) this.counters.set(extent, this.input("I32", [1]));
    return this.counters.get(extent)!;
  }

  /** @internal Memory for a kernel's own use. */
  scratch(bytes: number): Tensor {
    return new Tensor(this, "F32", [256, Math.ceil(bytes / 1024) || 1], { op: "scratch", sources: [] });
  }

  /** @internal */
  limitIndices(indices: Tensor, limit: number): void {
    let origin = indices.expect("a vector of indices", "I32", [indices.shape[0]]);
    while (origin.node.op === "view") origin = origin.node.sources[0]!;
    this.indexLimits.set(origin, Math.min(limit, this.indexLimits.get(origin) ?? limit));
  }

  compile(outputs: readonly Tensor[], options: CompileOptions = {}): Program {
    return new Program(this, outputs, options.replayed ?? false);
  }
}
