// Where the pages and the states of some layers lie in a device's memory.
import {
  type ByteRange,
  byteSize,
  type Copy,
  type Graph,
  type KvPools,
  type StoredTensor,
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
  /**
   * Makes pages and slots share their memory, as in a `KvLedger` with the same option: slot `s` lies where the pages
   * from `s * pagesPerSlot` do. `pages` must be `slots * pagesPerSlot`, and `Pools.canShare` must hold.
   */
  readonly pagesPerSlot?: number | undefined;
  /** More slots, numbered after the others, in the host's memory. Only copies reach them. */
  readonly hostSlots?: number;
  /** Rows of the journals, in which recurrent layers keep the inputs of drafts. */
  readonly journalRows?: number;
}

export type Tensors = Readonly<Record<string, StoredTensor>>;
type DeltaMemory = LayerMemory & { kind: "delta" };

export interface Layout {
  readonly specs: Record<string, TensorSpec>;
  kv(graph: Graph, tensors: Tensors, layer: number): KvPools;
  recurrent(graph: Graph, tensors: Tensors, layer: number): { history: Tensor; state: Tensor };
  /** In what `kv` gives, the room in a layer's own pages between its runs. Default: the first attention layer. */
  pagesBetweenRuns(layer?: number): number;
  /** For each attention layer in order, its keys and then its values. */
  pageCopies(tensors: Tensors, from: number, to: number): Copy[];
  stateCopies(tensors: Tensors, from: number, to: number): Copy[];
  /** One layer's convolution history, then its state. */
  stateRanges(tensors: Tensors, slot: number, layer: number): ByteRange[];
}

export function channelsOf({ keyHeads, valueHeads, headSize }: DeltaMemory): number {
  return (2 * keyHeads + valueHeads) * headSize;
}

/** The F32 shapes of one sequence's convolution history and recurrent state. */
export function stateShapes(layer: DeltaMemory): { history: number[]; state: number[] } {
  return { history: [channelsOf(layer), 3], state: [layer.headSize, layer.headSize, layer.valueHeads] };
}

function locate({ slots, hostSlots }: PoolSize, slot: number): { prefix: string; index: number } {
  return hostSlots && slot >= slots ? { prefix: "host ", index: slot - slots } : { prefix: "", index: slot };
}

/** Each layer has tensors of its own, for a fixed number of pages or of slots. */
export function separateLayout(layers: readonly LayerMemory[], size: PoolSize): Layout {
  const { pages, pageSize, slots, hostSlots } = size;
  const specs: Record<string, TensorSpec> = {};
  for (const [index, layer] of layers.entries()) {
    if (layer.kind === "attention") {
      const spec = { type: layer.type, shape: [layer.headSize, layer.kvHeads, pages * pageSize] };
      for (const name of ["keys", "values"]) specs[`${name} ${index}`] = spec;
      continue;
    }
    for (const [name, shape] of Object.entries(stateShapes(layer))) {
      specs[`${name} ${index}`] = { type: "F32", shape: [...shape, slots] };
      if (hostSlots) specs[`host ${name} ${index}`] = { type: "F32", shape: [...shape, hostSlots], onHost: true };
    }
  }
  const named = (pattern: RegExp): string[] => Object.keys(specs).filter((name) => pattern.test(name));
  return {
    specs,
    kv: (graph, tensors, layer) => ({
      keys: graph.use(tensors[`keys ${layer}`]!),
      values: graph.use(tensors[`values ${layer}`]!),
    }),
    recurrent: (graph, tensors, layer) => ({
      history: graph.use(tensors[`history ${layer}`]!),
      state: graph.use(tensors[`state ${layer}`]!),
    }),
    pagesBetweenRuns: () => 0,
    pageCopies: (tensors, from, to) =>
      named(/^(keys|values)/).map((name) => {
        const pool = tensors[name]!;
        return { from: pool, fromIndex: from * pageSize, to: pool, toIndex: to * pageSize, count: pageSize };
      }),
    stateCopies: (tensors, from, to) => {
      const [source, target] = [locate(size, from), locate(size, to)];
      return named(/^(history|state)/).map((name) => ({
        from: tensors[source.prefix + name]!,
        fromIndex: source.index,
        to: tensors[target.prefix + name]!,
        toIndex: target.index,
        count: 1,
      }));
    },
    stateRanges: (tensors, slot, layer) => {
      const { prefix, index } = locate(size, slot);
      return ["history", "state"].map((name) => {
        const tensor = tensors[`${prefix}${name} ${layer}`]!;
        const length = tensor.bytes / tensor.shape.at(-1)!;
        return { tensor, offset: index * length, length };
      });
    },
  };
}

/** For each layer, the values of one token's keys. A recurrent layer has none. */
function cellSizes(layers: readonly LayerMemory[]): number[] {
  return layers.map((layer) => (layer.kind === "attention" ? layer.headSize * layer.kvHeads : 0));
}

const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);

/** A block must be a whole number of each layer's pages, and those a whole number of the smallest. */
export function canShare(layers: readonly LayerMemory[]): boolean {
  const sizes = cellSizes(layers).filter(Boolean);
  const types = new Set(layers.flatMap((layer) => (layer.kind === "attention" ? layer.type : [])));
  return types.size === 1 && sizes.every((size) => size % Math.min(...sizes) === 0 && (2 * sum(sizes)) % size === 0);
}

/**
 * One tensor of blocks. A block of pages has a run of `pagesPerSlot` pages for each layer's keys, and one for its values,
 * so that a layer still reads long stretches. A block of state has all layers' states, one after another.
 */
export function blockLayout(layers: readonly LayerMemory[], size: PoolSize, pagesPerSlot: number): Layout {
  const { pages, pageSize, slots, hostSlots } = size;
  if (!canShare(layers) || pages !== slots * pagesPerSlot) {
    throw new RangeError("pagesPerSlot needs attention layers that are alike, and slots * pagesPerSlot pages");
  }
  // The tensor counts in the smallest cells, and a layer's own are `widths[layer]` of those.
  const sizes = cellSizes(layers);
  const smallest = Math.min(...sizes.filter(Boolean));
  const widths = sizes.map((size) => size / smallest);
  const attending = (layer: number) => layers[layer] as LayerMemory & { kind: "attention" };
  const { type, headSize, kvHeads } = attending(widths.indexOf(1));
  const cell = { type, shape: [headSize, kvHeads] };
  const cellBytes = byteSize(cell.type, cell.shape);
  const runCells = pagesPerSlot * pageSize;
  const blockCells = 2 * sum(widths) * runCells;
  /** Where in a block a layer's keys start, and its values. */
  const runsOf = (layer: number): number[] =>
    [0, widths[layer]!].map((keys) => (2 * sum(widths.slice(0, layer)) + keys) * runCells);

  let stateBytes = 0;
  const claim = (shape: number[]): { shape: number[]; offset: number } => {
    stateBytes += byteSize("F32", shape);
    return { shape, offset: stateBytes - byteSize("F32", shape) };
  };
  const parts = layers.map((layer) => (layer.kind === "delta" ? Object.values(stateShapes(layer)).map(claim) : []));
  const stateCells = Math.ceil(stateBytes / cellBytes);
  if (stateCells > blockCells) throw new RangeError(`a state is larger than ${pagesPerSlot} pages`);
  const cells = (count: number): TensorSpec => ({ type: cell.type, shape: [...cell.shape, count] });
  const placeOf = (tensors: Tensors, slot: number): [tensor: StoredTensor, firstCell: number] => {
    const { prefix, index } = locate(size, slot);
    return [tensors[`${prefix}blocks`]!, index * (prefix ? stateCells : blockCells)];
  };

  return {
    specs: {
      blocks: cells(slots * blockCells),
      ...(hostSlots && stateCells && { "host blocks": { ...cells(hostSlots * stateCells), onHost: true } }),
    },
    kv: (graph, { blocks }, layer) => {
      const own = attending(layer);
      const count = ((slots - 1) * blockCells) / widths[layer]! + runCells;
      const [keys, values] = runsOf(layer).map((first) =>
        graph
          .use(blocks!)
          .slice(2, first, count * widths[layer]!)
          .reshape(own.headSize, own.kvHeads, count),
      );
      return { keys: keys!, values: values! };
    },
    recurrent: (graph, { blocks }, layer) => {
      const [history, state] = parts[layer]!.map(({ shape, offset }) =>
        graph.use(blocks!).asFloats(offset, [...shape, slots], blockCells * cellBytes),
      );
      return { history: history!, state: state! };
    },
    pagesBetweenRuns: (layer = widths.findIndex(Boolean)) => blockCells / (widths[layer]! * pageSize) - pagesPerSlot,
    pageCopies: ({ blocks }, from, to) =>
      widths.flatMap((width, layer) =>
        (width ? runsOf(layer) : []).map((first) => {
          const count = width * pageSize;
          const cellAt = (page: number): number =>
            Math.floor(page / pagesPerSlot) * blockCells + first + (page % pagesPerSlot) * count;
          return { from: blocks!, fromIndex: cellAt(from), to: blocks!, toIndex: cellAt(to), count };
        }),
      ),
    stateRanges: (tensors, slot, layer) => {
      const [tensor, firstCell] = placeOf(tensors, slot);
      return parts[layer]!.map(({ shape, offset }) => ({
        tensor,
        offset: firstCell * cellBytes + offset,
        length: byteSize("F32", shape),
      }));
    },
    stateCopies: (tensors, from, to) => {
      const [[source, fromIndex], [target, toIndex]] = [placeOf(tensors, from), placeOf(tensors, to)];
      return stateCells ? [{ from: source, fromIndex, to: target, toIndex, count: stateCells }] : [];
    },
  };
}
