import { ensure } from "./errors.ts";
import type { Feed, Graph } from "./graph.ts";
import { native } from "./native.ts";
import type { StoredTensor } from "./store.ts";
import type { Tensor } from "./tensor.ts";
import { tensorTypeId } from "./types.ts";

const operationNumbers = new Map(native.operations.map((name, number) => [name, number]));

/** The nodes that an output or a write depends on, in the order in which they were written. */
function liveNodes(graph: Graph, outputs: readonly Tensor[]): Tensor[] {
  const live = new Set<Tensor | undefined>(outputs);
  for (const tensor of graph.nodes.toReversed()) {
    if (tensor.node.effect) live.add(tensor);
    if (live.has(tensor)) for (const source of tensor.node.sources) live.add(source);
  }
  return graph.nodes.filter((tensor) => live.has(tensor));
}

/** The layout is that of `Program::code` in the addon. */
function encode(nodes: readonly Tensor[], outputs: ReadonlySet<Tensor>): Float64Array {
  const numbers = new Map<Tensor | undefined, number>([[undefined, -1]]);
  const words: number[] = [];
  for (const tensor of nodes) {
    const { op, sources, params = [] } = tensor.node;
    words.push(operationNumbers.get(op)!, Number(outputs.has(tensor)), tensorTypeId(tensor.type), ...tensor.shape);
    words.push(sources.length, ...sources.map((source) => numbers.get(source)!), params.length, ...params);
    numbers.set(tensor, numbers.size - 1);
  }
  return Float64Array.from(words);
}

export interface OperationTime {
  readonly operation: string;
  /** The type and shape of each operand. */
  readonly operands: readonly string[];
  readonly milliseconds: number;
}

/** A compiled graph on its device. Its memory is allocated at its first run. */
export class Program implements AsyncDisposable {
  readonly #graph: Graph;
  readonly #id: number;
  readonly #nodes: readonly Tensor[];
  readonly #inputs: readonly Tensor[];
  readonly #stored: readonly StoredTensor[];
  /** For each output, its index among the results, which the addon gives in node order. */
  readonly #outputOrder: readonly number[];
  readonly #replayed: boolean;
  #disposed = false;

  /** @internal */
  constructor(graph: Graph, wanted: readonly Tensor[], replayed: boolean) {
    ensure(graph.device.channel.open, () => `device ${graph.device.info.name} is closed`);
    const outputs = wanted.map((tensor) => {
      ensure(tensor.graph === graph, () => `output ${tensor} belongs to another graph`);
      // These have no memory of their own that lasts to the end of the run.
      return ["view", "permute", "stored", "input"].includes(tensor.node.op) ? tensor.cast(tensor.type) : tensor;
    });
    const outputSet = new Set(outputs);
    this.#graph = graph;
    this.#id = graph.device.channel.newId();
    this.#nodes = liveNodes(graph, outputs);
    this.#inputs = this.#nodes.filter(({ node }) => node.op === "input");
    this.#stored = this.#nodes.flatMap(({ node }) => node.stored ?? []);
    const given = this.#nodes.filter((tensor) => outputSet.has(tensor));
    this.#outputOrder = outputs.map((tensor) => given.indexOf(tensor));
    this.#replayed = replayed;
    const code = encode(this.#nodes, outputSet);
    // This fails only if the device is closed or lost, which the first run then reports.
    graph.device.channel.call((worker, job) => worker.define(job, this.#id, code, replayed)).catch(() => {});
  }

  /** Queues a run, and gives the bytes of each output. The feeds are copied, so their arrays can be used again. */
  async run(...feeds: Feed[]): Promise<ArrayBuffer[]> {
    const results = await this.#start(feeds, false);
    return this.#outputOrder.map((place) => results[place]!);
  }

  /** Runs one operation at a time, and gives the device's time for each. */
  async profile(...feeds: Feed[]): Promise<OperationTime[]> {
    const times = new Float32Array((await this.#start(feeds, true)).at(-1)!);
    return this.#nodes.flatMap(({ node }, index) =>
      ["stored", "input", "view", "permute", "scratch"].includes(node.op)
        ? []
        : {
            operation: node.op,
            operands: node.sources.flatMap((source) => (source && source.node.op !== "scratch" ? String(source) : [])),
            milliseconds: times[index]!,
          },
    );
  }

  #start(feeds: readonly Feed[], timed: boolean): Promise<ArrayBuffer[]> {
    ensure(!this.#disposed, () => "the program is disposed");
    for (const stored of this.#stored) stored.ensureLive();
    const { constants, indexLimits, extents, counters, device } = this.#graph;

    const fed = new Map(feeds.flatMap(({ data }) => data));
    const used = new Map(feeds.flatMap(({ counts }) => counts));
    for (const [extent, counter] of counters) fed.set(counter, Int32Array.of(used.get(extent) ?? extent.limit));
    const inputs = this.#inputs.map((input) => {
      const values = fed.get(input) ?? constants.get(input);
      ensure(values, () => `input ${input} was not fed`);
      const limit = indexLimits.get(input);
      const wrong = limit === undefined ? undefined : values.find((index) => index < 0 || index >= limit);
      ensure(wrong === undefined, () => `index ${wrong} is outside the ${limit} rows of its matrix`);
      return values;
    });
    const counts = Int32Array.from(extents, (extent) =>
      this.#replayed ? extent.limit : (used.get(extent) ?? extent.limit),
    );
    return device.channel.call((worker, job) => worker.run(job, this.#id, inputs, counts, timed));
  }

  /** Waits for runs in flight. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#disposed = true;
    await this.#graph.device.channel.release(this.#id);
  }
}
