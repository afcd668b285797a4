// The device memory behind the ledger's page and slot numbers, and the graph parts that use it.
import {
  type AttentionInputs,
  attentionPrepare,
  type Batch,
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
} from "@luce/ggml";

/** What one layer caches for a sequence: KV, or recurrent state. */
export type LayerMemory =
  | {
      readonly kind: "attention";
      readonly headSize: number;
      readonly kvHeads: number;
      readonly type: "F16" | "Q8_0" | "F32";
    }
  | { readonly kind: "delta"; readonly headSize: number; readonly keyHeads: number; readonly valueHeads: number };

export interface PoolSize {
  readonly pages: number;
  readonly pageSize: number;
  readonly slots: number;
  /** More slots, numbered after the others, in the host's memory. Only copies reach them. */
  readonly hostSlots?: number;
  /** Rows of the journals, in which recurrent layers keep the inputs of drafts. */
  readonly journalRows?: number;
}

function specsOf(
  layer: LayerMemory,
  { pages, pageSize, slots, hostSlots, journalRows }: PoolSize,
): Record<string, TensorSpec> {
  const { headSize } = layer;
  if (layer.kind === "attention") {
    const spec = { type: layer.type, shape: [headSize, layer.kvHeads, pages * pageSize] };
    return { keys: spec, values: spec };
  }
  const channels = (2 * layer.keyHeads + layer.valueHeads) * headSize;
  const history = [channels, 3];
  const state = [headSize, headSize, layer.valueHeads];
  const spec = (shape: number[], count: number, onHost: boolean): TensorSpec => ({
    type: "F32",
    shape: [...shape, count],
    onHost,
  });
  return {
    history: spec(history, slots, false),
    state: spec(state, slots, false),
    ...(hostSlots && { "host history": spec(history, hostSlots, true), "host state": spec(state, hostSlots, true) }),
    ...(journalRows && {
      "conv journal": spec([channels], journalRows, false),
      "delta journal": spec([deltaJournalWidth(channels, layer.valueHeads)], journalRows, false),
    }),
  };
}

/** The pages and state slots of some layers, on one device. A layer is addressed by its index in the list. */
export class Pools implements AsyncDisposable {
  readonly size: PoolSize;
  readonly #device: Device;
  readonly #store: Store;

  private constructor(device: Device, store: Store, size: PoolSize) {
    this.#device = device;
    this.#store = store;
    this.size = size;
  }

  static async allocate(device: Device, layers: readonly LayerMemory[], size: PoolSize): Promise<Pools> {
    const specs = layers.flatMap((layer, index) =>
      Object.entries(specsOf(layer, size)).map(([name, spec]) => [`${name} of layer ${index}`, spec]),
    );
    return new Pools(device, await device.allocate(Object.fromEntries(specs)), size);
  }

  /** The bytes that one token of KV, one slot of state and one row of the journals take, over all layers. */
  static costs(layers: readonly LayerMemory[]): { token: number; slot: number; journalRow: number } {
    const total = (kind: LayerMemory["kind"], journalRows = 0): number =>
      layers
        .filter((layer) => layer.kind === kind)
        .flatMap((layer) => Object.values(specsOf(layer, { pages: 1, pageSize: 1, slots: 1, journalRows })))
        .reduce((sum, { type, shape }) => sum + byteSize(type, shape), 0);
    return { token: total("attention"), slot: total("delta"), journalRow: total("delta", 1) - total("delta") };
  }

  /** Stores the batch's keys and values in their pages, and attends over each sequence's own. */
  attend(batch: Batch, layer: number, inputs: AttentionInputs): Tensor {
    const pools = { keys: this.#use(batch, "keys", layer), values: this.#use(batch, "values", layer) };
    return pagedAttention(batch, pools, attentionPrepare(batch, pools, inputs));
  }

  /** Convolves `qkv` and applies the gated delta rule, each from the sequence's slot and back into it. */
  recur(batch: Batch, layer: number, inputs: DeltaInputs & { readonly convWeight: Tensor }): Tensor {
    const journal = (name: string): Tensor | undefined =>
      this.size.journalRows ? this.#use(batch, name, layer) : undefined;
    const history = this.#use(batch, "history", layer);
    const qkv = causalConv(batch, history, inputs.qkv, inputs.convWeight, journal("conv journal"));
    return gatedDelta(batch, this.#use(batch, "state", layer), { ...inputs, qkv, journal: journal("delta journal") });
  }

  /** Queues a copy of a page, in all layers. */
  copyPage(from: number, to: number): Promise<void> {
    const count = this.size.pageSize;
    const pools = Object.entries(this.#store.tensors).filter(([name]) => /^(keys|values)/.test(name));
    return this.#device.copy(
      pools.map(([, pool]) => ({ from: pool, fromIndex: from * count, to: pool, toIndex: to * count, count })),
    );
  }

  /** Queues a copy of a slot's recurrent and convolution state, in all layers. */
  copyState(from: number, to: number): Promise<void> {
    const { tensors } = this.#store;
    const { slots, hostSlots } = this.size;
    const locate = (slot: number): { prefix: string; index: number } =>
      hostSlots && slot >= slots ? { prefix: "host ", index: slot - slots } : { prefix: "", index: slot };
    const [source, target] = [locate(from), locate(to)];
    const names = Object.keys(tensors).filter((name) => /^(history|state)/.test(name));
    return this.#device.copy(
      names.map((name) => ({
        from: tensors[source.prefix + name]!,
        fromIndex: source.index,
        to: tensors[target.prefix + name]!,
        toIndex: target.index,
        count: 1,
      })),
    );
  }

  #use(batch: Batch, name: string, layer: number): Tensor {
    const stored = this.#store.tensors[`${name} of layer ${layer}`];
    if (!stored) throw new RangeError(`layer ${layer} has no ${name} in these pools`);
    if (batch.size.pageSize !== this.size.pageSize) {
      throw new RangeError(`the batch has pages of ${batch.size.pageSize} tokens, the pools of ${this.size.pageSize}`);
    }
    return batch.graph.use(stored);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#store[Symbol.asyncDispose]();
  }
}
