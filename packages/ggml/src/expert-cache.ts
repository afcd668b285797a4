// Experts in the host's memory, of which a GPU holds those that are used most.
import type { Device } from "./device.ts";
import { ensure, ensureInteger } from "./errors.ts";
import type { Graph } from "./graph.ts";
import { type Experts, matrices } from "./ops/experts.ts";
import type { FeedForwardWeights } from "./ops/project.ts";
import { hasExpertKernels } from "./ops/route.ts";
import type { Copy, Store, StoredTensor, TensorSpec } from "./store.ts";

export type ExpertStacks<T> = Readonly<Record<keyof FeedForwardWeights, T>>;

export function byMatrix<T>(of: (name: keyof FeedForwardWeights) => T): ExpertStacks<T> {
  return { gate: of("gate"), up: of("up"), down: of("down") };
}

interface Layer {
  readonly all: ExpertStacks<StoredTensor>;
  readonly held: ExpertStacks<StoredTensor>;
  /** The expert in each of the layer's places on the device. A place holds one expert's three matrices. */
  readonly residents: Int32Array;
  /** How often each expert was picked, with exponential decay. */
  readonly heat: Float64Array;
}

interface Swap {
  readonly layer: Layer;
  readonly expert: number;
  readonly place: number;
  readonly gain: number;
}

/** In a step of up to this many rows the CPU computes a share of the missing experts. A larger one fetches them all. */
const hostRows = 128;
const mailboxHeader = 128;
/** Kernels read the share of missing experts that is fetched as a count of 256ths. */
const wholeShare = 256;
/** The CPU always computes some missing experts, or its speed would never be measured again. */
const maxFetchedShare = 0.75;
/** In picks for each expert. One `adapt` counts at most this many, so that a long prompt does not dominate the heat. */
const halfLife = 8;
/** An expert evicts another only if it leads by this many standard deviations, so uniform routing moves nothing. */
const minLead = 3;
/** The limit for one `adapt`: about 25 ms of a PCIe 5 bus, with experts of 2 MB. */
const maxSwaps = 512;

function swapsOf(layer: Layer): Swap[] {
  const { residents, heat } = layer;
  const inside = new Set(residents);
  const hottest = [...heat.keys()].filter((expert) => !inside.has(expert)).sort((a, b) => heat[b]! - heat[a]!);
  const coldest = [...residents.keys()].sort((a, b) => heat[residents[a]!]! - heat[residents[b]!]!);
  return hottest.slice(0, coldest.length).flatMap((expert, rank) => {
    const [incoming, outgoing] = [heat[expert]!, heat[residents[coldest[rank]!]!]!];
    const gain = incoming - outgoing;
    return gain > minLead * Math.sqrt(incoming + outgoing) ? { layer, expert, place: coldest[rank]!, gain } : [];
  });
}

export class ExpertCache implements AsyncDisposable {
  /** The experts that rows picked, and how many of those picks the device held, up to the last `adapt`. */
  readonly totals = { picks: 0, hits: 0 };
  readonly #device: Device;
  readonly #store: Store;
  readonly #layers: readonly Layer[];
  /** The device's counts as last read. They wrap around. */
  #counted: Uint32Array;
  #timed = new Uint32Array(2);
  /** Measured microseconds to fetch an expert, and to compute one. Misses are split so that both finish together. */
  readonly #cost = { bus: 1, cpu: 1 };

  private constructor(device: Device, store: Store, layers: number) {
    const stacks = (kind: string, layer: number) => byMatrix((name) => store.tensors[`${kind} ${name} ${layer}`]!);
    this.#device = device;
    this.#store = store;
    this.#counted = new Uint32Array(store.tensors.uses!.bytes / 4);
    this.#layers = Array.from({ length: layers }, (_, layer) => {
      const [all, held] = [stacks("all", layer), stacks("held", layer)];
      const residents = Int32Array.from({ length: held.gate.shape[2]! }, (_, place) => place);
      return { all, held, residents, heat: new Float64Array(all.gate.shape[2]!) };
    });
  }

  /** The device gets `places` experts of each layer. Write `stacksOf` each layer, and then call `fill`. */
  static async allocate(
    device: Device,
    layers: readonly ExpertStacks<TensorSpec>[],
    places: number,
  ): Promise<ExpertCache> {
    const [width = 0, , experts = 0] = layers[0]?.gate.shape ?? [];
    ensureInteger("the places of an expert cache", places, 1, experts);
    const specs: Record<string, TensorSpec> = {
      places: { type: "I32", shape: [experts + 1, layers.length] },
      uses: { type: "I32", shape: [experts + 1, layers.length] },
      mailbox: { type: "F32", shape: [mailboxHeader + 2 * width, hostRows], mapped: true },
    };
    for (const [layer, stacks] of layers.entries()) {
      for (const name of matrices) {
        const { type, shape } = stacks[name];
        const held = { type, shape: shape.with(2, places), productOnly: true };
        ensure(
          hasExpertKernels(device, [held], 1) && shape[2] === experts && shape[name === "down" ? 1 : 0] === width,
          () => `${device.info.name} can't cache experts of ${type} [${shape.join(", ")}]`,
        );
        specs[`all ${name} ${layer}`] = { type, shape, mapped: true };
        specs[`held ${name} ${layer}`] = held;
      }
    }
    return new ExpertCache(device, await device.allocate(specs), layers.length);
  }

  /** All experts of a layer, in the host's memory. */
  stacksOf(layer: number): ExpertStacks<StoredTensor> {
    return this.#layers[layer]!.all;
  }

  /** Puts the first experts of each layer on the device. */
  async fill(): Promise<void> {
    const { uses, mailbox } = this.#store.tensors;
    for (const tensor of [uses!, mailbox!]) await tensor.write(new Uint8Array(tensor.bytes));
    const all = this.#layers.flatMap((layer) =>
      [...layer.residents].map((expert, place) => ({ layer, expert, place })),
    );
    const start = performance.now();
    await this.#move(all);
    this.#cost.bus = this.#cost.cpu = (1000 * (performance.now() - start)) / all.length;
  }

  use(graph: Graph, layer: number): Experts {
    const { all, held } = this.#layers[layer]!;
    const { places, uses, mailbox } = this.#store.tensors;
    const used = (stacks: Layer["all"]): FeedForwardWeights => byMatrix((name) => graph.use(stacks[name]));
    const own = (table: StoredTensor) => graph.use(table).slice(1, layer, 1);
    return {
      ...used(held),
      missing: { all: used(all), places: own(places!), uses: own(uses!), mailbox: graph.use(mailbox!) },
    };
  }

  /** Counts the picks of the runs so far, and gives hot experts the places of cold ones. Runs may be queued meanwhile. */
  async adapt(): Promise<void> {
    const { uses, mailbox } = this.#store.tensors;
    const [counted, header] = [new Uint32Array(this.#counted.length), new Uint32Array(mailboxHeader)];
    await Promise.all([uses!.readStart(counted), mailbox!.readStart(header)]);
    const [computed, microseconds] = header.slice(-2).map((total, index) => total - this.#timed[index]!);
    this.#timed = header.slice(-2);
    if (computed) this.#cost.cpu = (this.#cost.cpu + microseconds! / computed) / 2;
    const fresh = counted.map((count, index) => count - this.#counted[index]!);
    this.#counted = counted;
    for (const [index, { heat }] of this.#layers.entries()) {
      const own = fresh.subarray(index * (heat.length + 1), (index + 1) * (heat.length + 1));
      const picks = own.subarray(0, -1).reduce((sum, count) => sum + count, 0);
      const weight = Math.min(1, (halfLife * heat.length) / picks);
      const decay = 0.5 ** ((weight * picks) / (halfLife * heat.length));
      heat.set(heat.map((old, expert) => decay * old + weight * own[expert]!));
      this.totals.picks += picks;
      this.totals.hits += own.at(-1)!;
    }
    const swaps = this.#layers.flatMap(swapsOf).sort((a, b) => b.gain - a.gain);
    await this.#move(swaps.slice(0, maxSwaps));
  }

  /** The copies and the table are queued together, so no run sees one without the other. */
  async #move(swaps: readonly Omit<Swap, "gain">[]): Promise<void> {
    const copies = swaps.flatMap(({ layer, expert, place }): Copy[] => {
      layer.residents[place] = expert;
      const entry = { fromIndex: expert, toIndex: place, count: 1 };
      return matrices.map((name) => ({ from: layer.all[name], to: layer.held[name], ...entry }));
    });
    const fetched = Math.min(this.#cost.cpu / (this.#cost.cpu + this.#cost.bus), maxFetchedShare);
    const table = this.#store.tensors.places!;
    const places = new Int32Array(table.bytes / 4).fill(-1);
    for (const [index, { residents, heat }] of this.#layers.entries()) {
      for (const [place, expert] of residents.entries()) places[index * (heat.length + 1) + expert] = place;
      places[index * (heat.length + 1) + heat.length] = Math.round(wholeShare * fetched);
    }
    await Promise.all([this.#device.copy(copies), table.write(places)]);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#store[Symbol.asyncDispose]();
  }
}
