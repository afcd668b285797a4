// The device memory behind the ledger's page and slot numbers, and the graph parts that use it.
import {
  type AttentionInputs,
  attentionPrepare,
  type Batch,
  type ByteRange,
  byteSize,
  causalConv,
  type DeltaInputs,
  type Device,
  deltaJournalWidth,
  gatedDelta,
  pagedAttention,
  type Store,
  type Tensor,
  type TensorSpec,
  type Visibility,
} from "@luce/ggml";
import {
  blockLayout,
  canShare,
  channelsOf,
  type LayerMemory,
  type Layout,
  type PoolSize,
  separateLayout,
} from "./layouts.ts";

export type { LayerMemory, PoolSize };

function journalSpecs(layers: readonly LayerMemory[], rows: number | undefined): Record<string, TensorSpec> {
  const specs: Record<string, TensorSpec> = {};
  for (const [index, layer] of layers.entries()) {
    if (layer.kind !== "delta" || !rows) continue;
    const channels = channelsOf(layer);
    specs[`conv journal ${index}`] = { type: "F32", shape: [channels, rows] };
    specs[`delta journal ${index}`] = { type: "F32", shape: [deltaJournalWidth(channels, layer.valueHeads), rows] };
  }
  return specs;
}

function bytesOf(specs: Record<string, TensorSpec>): number {
  return Object.values(specs).reduce((sum, { type, shape }) => sum + byteSize(type, shape), 0);
}

/** The pages and state slots of some layers, on one device. A layer is addressed by its index in the list. */
export class Pools implements AsyncDisposable {
  readonly size: PoolSize;
  readonly #device: Device;
  readonly #store: Store;
  readonly #layers: readonly LayerMemory[];
  readonly #layout: Layout;

  private constructor(device: Device, store: Store, size: PoolSize, layers: readonly LayerMemory[], layout: Layout) {
    this.size = size;
    this.#device = device;
    this.#store = store;
    this.#layers = layers;
    this.#layout = layout;
  }

  static async allocate(device: Device, layers: readonly LayerMemory[], size: PoolSize): Promise<Pools> {
    const layout = size.pagesPerSlot ? blockLayout(layers, size, size.pagesPerSlot) : separateLayout(layers, size);
    const store = await device.allocate({ ...layout.specs, ...journalSpecs(layers, size.journalRows) });
    return new Pools(device, store, size, layers, layout);
  }

  /** The bytes that one token of KV, one slot of state and one row of the journals take, over all layers. */
  static costs(layers: readonly LayerMemory[]): { token: number; slot: number; journalRow: number } {
    const unit = (kind: LayerMemory["kind"]): number => {
      const ofKind = layers.filter((layer) => layer.kind === kind);
      return bytesOf(separateLayout(ofKind, { pages: 1, pageSize: 1, slots: 1 }).specs);
    };
    return { token: unit("attention"), slot: unit("delta"), journalRow: bytesOf(journalSpecs(layers, 1)) };
  }

  /** Whether these layers can have a pool with `pagesPerSlot`. */
  static canShare(layers: readonly LayerMemory[]): boolean {
    return canShare(layers);
  }

  /**
   * What a segment's `pages` must be for a sequence with these pages, by default in the first attention layer. They
   * differ only with `pagesPerSlot`.
   */
  pageTable(pages: readonly number[], layer?: number): readonly number[] {
    const { pagesPerSlot } = this.size;
    if (!pagesPerSlot) return pages;
    const gap = this.#layout.pagesBetweenRuns(layer);
    return pages.map((page) => page + Math.floor(page / pagesPerSlot) * gap);
  }

  /** Whether a layer's page tables differ from the first attention layer's, as its pages do in size. */
  hasOwnPageTables(layer: number): boolean {
    return this.#layout.pagesBetweenRuns(layer) !== this.#layout.pagesBetweenRuns();
  }

  /** Stores the batch's keys and values in their pages, and attends over each sequence's own. */
  attend(batch: Batch, layer: number, inputs: AttentionInputs & Visibility): Tensor {
    this.#check(batch, layer, "attention", "keys");
    const pools = this.#layout.kv(batch.graph, this.#store.tensors, layer);
    return pagedAttention(batch, pools, attentionPrepare(batch, pools, inputs), inputs);
  }

  /** Convolves `qkv` and applies the gated delta rule, each from the sequence's slot and back into it. */
  recur(batch: Batch, layer: number, inputs: DeltaInputs & { readonly convWeight: Tensor }): Tensor {
    this.#check(batch, layer, "delta", "history");
    const { tensors } = this.#store;
    const journal = (name: string): Tensor | undefined =>
      this.size.journalRows ? batch.graph.use(tensors[`${name} journal ${layer}`]!) : undefined;
    const { history, state } = this.#layout.recurrent(batch.graph, tensors, layer);
    const qkv = causalConv(batch, history, inputs.qkv, inputs.convWeight, journal("conv"));
    return gatedDelta(batch, state, { ...inputs, qkv, journal: journal("delta") });
  }

  /** Queues a copy of a page, in all layers. */
  copyPage(from: number, to: number): Promise<void> {
    return this.#device.copy(this.#layout.pageCopies(this.#store.tensors, from, to));
  }

  /** Queues a copy of a slot's recurrent and convolution state, in all layers. */
  copyState(from: number, to: number): Promise<void> {
    return this.#device.copy(this.#layout.stateCopies(this.#store.tensors, from, to));
  }

  /** Where a page lies, for `Device.download` and `upload`: each layer's keys, then its values. */
  pageRanges(page: number): ByteRange[] {
    return this.#layout.pageCopies(this.#store.tensors, page, page).map(({ from: tensor, fromIndex, count }) => {
      const cellBytes = tensor.bytes / tensor.shape.at(-1)!;
      return { tensor, offset: fromIndex * cellBytes, length: count * cellBytes };
    });
  }

  /** The same for a slot, in one recurrent layer: its convolution history, then its state. */
  stateRanges(slot: number, layer: number): ByteRange[] {
    if (this.#layers[layer]?.kind !== "delta") throw new RangeError(`layer ${layer} has no state in these pools`);
    return this.#layout.stateRanges(this.#store.tensors, slot, layer);
  }

  #check(batch: Batch, layer: number, kind: LayerMemory["kind"], contents: string): void {
    if (this.#layers[layer]?.kind !== kind) throw new RangeError(`layer ${layer} has no ${contents} in these pools`);
    if (batch.size.pageSize !== this.size.pageSize) {
      throw new RangeError(`the batch has pages of ${batch.size.pageSize} tokens, the pools of ${this.size.pageSize}`);
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#store[Symbol.asyncDispose]();
  }
}
