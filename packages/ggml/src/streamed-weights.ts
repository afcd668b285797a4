// Feed-forward layers that a GPU has no room for. `native/addon/streamer.h` runs them.
import type { Device } from "./device.ts";
import { ensure } from "./errors.ts";
import { byMatrix, type ExpertStacks } from "./expert-cache.ts";
import type { Extent } from "./graph.ts";
import type { Activation } from "./ops/activation.ts";
import { matrices } from "./ops/experts.ts";
import { feedForward } from "./ops/project.ts";
import { isPacked, type Store, type StoredTensor, type TensorSpec } from "./store.ts";
import { Tensor } from "./tensor.ts";
import { byteSize } from "./types.ts";

type Matrices<T> = ExpertStacks<T>;

export interface StreamingOptions {
  /**
   * The share of the layers, from 0 to 1, that the CPU computes in a small step. It rounds differently from the GPU, so
   * only a fixed share gives the same bits each time. Default: it follows the measured speeds of the CPU and the bus.
   * On an exact device it is zero.
   */
  readonly cpuShare?: number | undefined;
}

/** How many layers the bus can fetch ahead of their use. */
const ringSlots = 2;
/** `StreamedLayer::most_cpu_rows` in the addon. With more rows, the bus is faster than any CPU. */
const maxCpuRows = 16;
const alignment = 256;

function paddedBytes({ type, shape }: TensorSpec): number {
  return alignment * Math.ceil(byteSize(type, shape) / alignment);
}

function offsetsOf({ gate, up }: Matrices<TensorSpec>): Matrices<number> {
  return { gate: 0, up: paddedBytes(gate), down: paddedBytes(gate) + paddedBytes(up) };
}

function slotBytes(layers: Iterable<Matrices<TensorSpec>>): number {
  return Math.max(0, ...Array.from(layers, (layer) => offsetsOf(layer).down + paddedBytes(layer.down)));
}

/**
 * The weights lie in page-locked memory, in ggml's layout, which the CPU reads too. The bus fetches them into a ring on
 * the device. From there each layer in turn is packed into one window, where the ordinary products read it.
 */
export class StreamedWeights implements AsyncDisposable {
  readonly #stores: AsyncDisposableStack;
  readonly #tensors: Store["tensors"];
  readonly #cpuShare: number | undefined;

  private constructor(stores: AsyncDisposableStack, tensors: Store["tensors"], cpuShare: number | undefined) {
    this.#stores = stores;
    this.#tensors = tensors;
    this.#cpuShare = cpuShare;
  }

  /** Whether the device can stream a layer with these matrices. */
  static takes(device: Device, layer: Matrices<TensorSpec>): boolean {
    return matrices.every((name) => isPacked(device, { ...layer[name], productOnly: true }));
  }

  /** What streaming these layers, or any of them, takes of the device's memory at most. */
  static deviceBytes(layers: Iterable<Matrices<TensorSpec>>): number {
    return (ringSlots + 1) * slotBytes(layers);
  }

  /** `layers` is by any numbers. Write the `matricesOf` each before it is used. */
  static async allocate(
    device: Device,
    layers: ReadonlyMap<number, Matrices<TensorSpec>>,
    { cpuShare }: StreamingOptions = {},
  ): Promise<StreamedWeights> {
    ensure((cpuShare ?? 0) >= 0 && (cpuShare ?? 0) <= 1, () => `cpuShare is ${cpuShare}; it must be from 0 to 1`);
    const width = layers.values().next().value?.gate.shape[0];
    ensure(width, () => "there is no layer to stream");
    for (const layer of layers.values()) {
      const fits = StreamedWeights.takes(device, layer) && layer.gate.shape[0] === width;
      ensure(fits, () => `${device.info.name} can't stream a layer of ${JSON.stringify(layer)}`);
    }
    const forEachMatrix = (place: string, more: (offset: number) => Partial<TensorSpec>): Record<string, TensorSpec> =>
      Object.fromEntries(
        [...layers].flatMap(([number, layer]) =>
          matrices.map((name) => {
            const { type, shape } = layer[name];
            return [`${place} ${name} ${number}`, { type, shape, ...more(offsetsOf(layer)[name]) }];
          }),
        ),
      );
    await using stores = new AsyncDisposableStack();
    const words = slotBytes(layers.values()) / 4;
    const { tensors } = stores.use(
      await device.allocate<string>({
        ring: { type: "F32", shape: [words, ringSlots] },
        window: { type: "F32", shape: [words] },
        mailbox: { type: "F32", shape: [width, 2 * maxCpuRows], mapped: true },
        ...forEachMatrix("host", () => ({ mapped: true })),
      }),
    );
    const inWindow = forEachMatrix("device", (offset) => ({
      productOnly: true,
      within: { tensor: tensors.window!, offset },
    }));
    const views = stores.use(await device.allocate(inWindow));
    return new StreamedWeights(stores.move(), { ...tensors, ...views.tensors }, device.exact ? 0 : cpuShare);
  }

  has(layer: number): boolean {
    return `host gate ${layer}` in this.#tensors;
  }

  /** A layer's matrices in the host's memory. */
  matricesOf(layer: number): Matrices<StoredTensor> {
    return byMatrix((name) => this.#tensors[`host ${name} ${layer}`]!);
  }

  /** As `feedForward`. A graph can use only one `StreamedWeights`. */
  feedForward(layer: number, input: Activation, options: { residual: Tensor; extent?: Extent | undefined }): Tensor {
    const residual = options.residual.dense();
    const { graph } = residual;
    const use = (name: string): Tensor => graph.use(this.#tensors[name]!);
    const [onHost, onDevice] = ["host", "device"].map((place) => byMatrix((name) => use(`${place} ${name} ${layer}`)));
    const marker = (op: string, sources: (Tensor | undefined)[], ...params: number[]): Tensor =>
      new Tensor(graph, "F32", [1], { op, sources, params, effect: true });

    // The addon skips all nodes between the markers when the CPU computes the layer, so only the result may leave them.
    const forCpu = input.rows <= maxCpuRows ? [input.compute().dense(), residual] : [undefined, undefined];
    const weights = [onHost!, onDevice!].flatMap((named) => matrices.map((name) => named[name]));
    marker("beginStreamed", [...forCpu, ...weights, use("ring")], this.#cpuShare ?? -1);
    const result = feedForward(input, onDevice!, { residual, extent: options.extent });
    marker("endStreamed", [result, use("mailbox")]);
    return result;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#stores.disposeAsync();
  }
}
