import { ensure, ensureInteger } from "./errors.ts";
import type { Graph } from "./graph.ts";
import { fourSizes, type StoredTensor } from "./store.ts";
import { blockBytes, blockSize, byteSize, holdsWeights, type TensorType } from "./types.ts";

export type Four = readonly [number, number, number, number];

/** One operation of a graph, as the addon's table in `program.cpp` names it. */
export interface Node {
  readonly op: string;
  readonly sources: readonly (Tensor | undefined)[];
  readonly params?: readonly number[];
  /** It writes to a stored tensor, so it runs even if nothing reads its result. */
  readonly effect?: boolean;
  readonly stored?: StoredTensor;
  /** In bytes, where the result is not dense. */
  readonly strides?: Four;
}

/** For each layout other than the plain one, the operations that can read it. */
const readersOf: Readonly<Record<string, readonly string[]>> = {
  reordered: ["mulMat"],
  packed: [
    "product",
    "loneRow",
    "loneRowHidden",
    "loneRowResults",
    "tiledProduct",
    "roundWeights",
    "beginStreamed",
    "expertProduct",
    "tiledExpertProduct",
  ],
  mapped: ["getRows", "beginStreamed", "endStreamed", "askHost", "fetchExperts", "expertProduct", "combineExperts"],
};

function denseStrides(type: TensorType, shape: Four): Four {
  const row = byteSize(type, [shape[0]]);
  return [blockBytes(type), row, row * shape[1], row * shape[1] * shape[2]];
}

/** The types to which every back end can convert F32. */
const WRITABLE_TYPES: readonly TensorType[] = ["F32", "F16", "BF16", "Q8_0"];

/**
 * A value in a graph. Shapes are in ggml's order, fastest dimension first, so a batch of vectors is [width, rows].
 * Every method checks its operands at once and throws a GraphError. Nothing is computed until a program runs.
 */
export class Tensor {
  readonly graph: Graph;
  readonly type: TensorType;
  readonly shape: Four;
  /** In bytes. */
  readonly strides: Four;
  /** @internal */
  readonly node: Node;

  /** @internal */
  constructor(graph: Graph, type: TensorType, shape: readonly number[], node: Node) {
    byteSize(type, shape);
    for (const source of node.sources) {
      ensure(!source || source.graph === graph, () => `${node.op}: ${source} belongs to another graph`);
      const layout = source?.node.stored?.layout ?? "plain";
      ensure(
        layout === "plain" || readersOf[layout]?.includes(node.op),
        () => `${node.op}: ${source} is productOnly, so only project() reads it`,
      );
    }
    this.graph = graph;
    this.type = type;
    this.shape = fourSizes(shape);
    this.strides = node.strides ?? denseStrides(type, this.shape);
    this.node = node;
    graph.nodes.push(this);
  }

  toString(): string {
    const dimensions = this.shape.findLastIndex((size, axis) => size > 1 || axis === 0) + 1;
    return `${this.type} [${this.shape.slice(0, dimensions).join(", ")}]`;
  }

  get isDense(): boolean {
    return denseStrides(this.type, this.shape).every(
      (stride, axis) => this.shape[axis] === 1 || this.strides[axis] === stride,
    );
  }

  /** @internal Throws unless this has the type and the sizes, with dense rows. */
  expect(role: string, type: TensorType, shape: readonly number[] = this.shape): this {
    ensure(
      this.type === type && fourSizes(shape).every((size, axis) => size === this.shape[axis]),
      () => `${role} must be ${type} [${shape.join(", ")}], not ${this}`,
    );
    ensure(this.strides[0] === blockBytes(type), () => `${role} must have dense rows; call dense() on it`);
    return this;
  }

  /** @internal */
  derive(op: string, shape: readonly number[], others: Tensor[] = [], params: number[] = []): Tensor {
    return new Tensor(this.graph, "F32", shape, { op, sources: [this, ...others], params });
  }

  #view(shape: readonly number[], strides: Four, offset: number): Tensor {
    this.expect("a tensor that is viewed", this.type);
    const params = [offset, ...strides.slice(1)];
    return new Tensor(this.graph, this.type, shape, { op: "view", sources: [this], params, strides });
  }

  #ensureWritable(op: string): void {
    ensure(WRITABLE_TYPES.includes(this.type), () => `${op} writes ${WRITABLE_TYPES.join(", ")}, and not ${this}`);
    ensure(this.isDense || blockSize(this.type) === 1, () => `${op} can't write to ${this}, which has gaps`);
  }

  #floats(op: string, ...params: number[]): Tensor {
    ensure(params.every(Number.isFinite), () => `${op}: ${params.join(", ")} must be finite`);
    return this.expect(`the input of ${op}`, "F32").dense().derive(op, this.shape, [], params);
  }

  #broadcast(op: string, other: Tensor): Tensor {
    ensure(
      this.shape.every((size, axis) => size % other.shape[axis]! === 0),
      () => `${op}: ${other} can't be repeated to fill ${this}`,
    );
    return this.expect(`an operand of ${op}`, "F32").derive(op, this.shape, [
      other.expect(`an operand of ${op}`, "F32"),
    ]);
  }

  /** `count` indices of one axis, from `first`, without a copy. */
  slice(axis: number, first: number, count: number): Tensor {
    ensureInteger("the axis of a slice", axis, 0, 3);
    ensureInteger(`the start of a slice of ${this}`, first, 0, this.shape[axis]! - 1);
    ensureInteger(`the length of a slice of ${this}`, count, 1, this.shape[axis]! - first);
    const steps = axis === 0 ? first / blockSize(this.type) : first;
    ensure(Number.isInteger(steps), () => `a slice of ${this} can't start inside a block`);
    return this.#view(this.shape.with(axis, count), this.strides, steps * this.strides[axis]!);
  }

  /**
   * This dense tensor's bytes from `offset` as F32 values, without a copy. Each index of the last axis of `shape` is
   * dense, and starts `stride` bytes after the one before.
   */
  asFloats(offset: number, shape: readonly number[], stride: number): Tensor {
    const last = shape.length - 1;
    ensure(this.isDense && last > 0, () => "asFloats takes a dense tensor, and a shape of two sizes or more");
    const entry = byteSize("F32", shape.slice(0, last));
    ensureInteger("a stride in floats", stride / 4, entry / 4, Number.MAX_SAFE_INTEGER);
    const room = byteSize(this.type, this.shape) - stride * (shape[last]! - 1) - Math.max(entry, blockBytes(this.type));
    ensureInteger(`an offset in floats into ${this}`, offset / 4, 0, room / 4);
    const strides = denseStrides("F32", fourSizes(shape)).map((dense, axis) =>
      axis < last ? dense : stride * (axis > last ? shape[last]! : 1),
    ) as unknown as Four;
    const params = [offset, ...strides.slice(1)];
    return new Tensor(this.graph, "F32", shape, { op: "view", sources: [this], params, strides });
  }

  /** [size · heads, rows] as [size, heads, rows], without a copy. */
  heads(size: number): Tensor {
    const [width, rows] = this.expect("a tensor that is split into heads", this.type, this.shape.slice(0, 2)).shape;
    ensure(width % size === 0, () => `${this} does not split into heads of ${size}`);
    const [element, row] = this.strides;
    return this.#view([size, width / size, rows], [element, byteSize(this.type, [size]), row, row * rows], 0);
  }

  reshape(...shape: number[]): Tensor {
    ensure(
      byteSize(this.type, shape) === byteSize(this.type, this.shape),
      () => `${this} can't be reshaped to [${shape.join(", ")}]`,
    );
    return this.dense().#view(shape, denseStrides(this.type, fourSizes(shape)), 0);
  }

  /** Exchanges two axes, without a copy. */
  swap(a: number, b: number): Tensor {
    for (const axis of [a, b]) ensureInteger("an axis", axis, 0, 3);
    ensure(blockSize(this.type) === 1, () => `the axes of ${this} can't be swapped`);
    const swapped = (four: Four): Four => fourSizes(four.with(a, four[b]!).with(b, four[a]!));
    const node = { op: "permute", sources: [this], params: swapped([0, 1, 2, 3]), strides: swapped(this.strides) };
    return new Tensor(this.graph, this.type, swapped(this.shape), node);
  }

  /** Itself, or a copy with no gaps. */
  dense(): Tensor {
    if (this.isDense && this.strides[0] === blockBytes(this.type)) return this;
    return new Tensor(this.graph, this.type, this.shape, { op: "contiguous", sources: [this] });
  }

  /** A copy in the same type, in F32, or from F32 in I32 or a type that can be written. */
  cast(type: TensorType): Tensor {
    const toFloats = type === "F32" && (this.type === "I32" || holdsWeights(this.type));
    const fromFloats = this.type === "F32" && (type === "I32" || WRITABLE_TYPES.includes(type));
    ensure(type === this.type || toFloats || fromFloats, () => `${this} can't be cast to ${type}`);
    return new Tensor(this.graph, type, this.shape, {
      op: "cast",
      sources: [blockSize(type) > 1 && fromFloats ? this.dense() : this],
    });
  }

  concat(other: Tensor, axis: number): Tensor {
    ensureInteger("the axis of concat", axis, 0, 3);
    other.expect("what is concatenated", "F32", this.shape.with(axis, other.shape[axis]!));
    const shape = this.shape.with(axis, this.shape[axis]! + other.shape[axis]!);
    return this.expect("what is concatenated", "F32").dense().derive("concat", shape, [other.dense()], [axis]);
  }

  /** The rows of a matrix that an I32 vector names, as F32. Indices that are fed are checked; keep others in range. */
  getRows(indices: Tensor): Tensor {
    this.expect("the matrix of getRows", this.type, this.shape.slice(0, 2));
    ensure(holdsWeights(this.type), () => `getRows gives F32, so its matrix can't be ${this.type}`);
    this.graph.limitIndices(indices, this.shape[1]);
    return this.derive("getRows", [this.shape[0], indices.shape[0]], [indices]);
  }

  /** Overwrites the rows of this matrix that an I32 vector names. */
  setRows(indices: Tensor, values: Tensor): void {
    this.expect("the matrix of setRows", this.type, this.shape.slice(0, 2));
    this.#ensureWritable("setRows");
    values.expect("the values of setRows", "F32", [this.shape[0], indices.shape[0]]);
    this.graph.limitIndices(indices, this.shape[1]);
    new Tensor(this.graph, this.type, this.shape, { op: "setRows", sources: [this, values, indices], effect: true });
  }

  /** Overwrites this tensor. */
  assign(values: Tensor): void {
    this.#ensureWritable("assign");
    values.expect("what is assigned", "F32", this.shape);
    new Tensor(this.graph, this.type, this.shape, {
      op: "copy",
      sources: [blockSize(this.type) > 1 ? values.dense() : values, this],
      effect: true,
    });
  }

  /** `other` is repeated to fill this shape, as it is for `sub` and `mul`. */
  add(other: Tensor): Tensor {
    return this.#broadcast("add", other);
  }

  sub(other: Tensor): Tensor {
    return this.#broadcast("sub", other);
  }

  mul(other: Tensor): Tensor {
    return this.#broadcast("mul", other);
  }

  scale(factor: number, bias = 0): Tensor {
    return this.#floats("scale", factor, bias);
  }

  /** A tensor of this shape that holds one value. */
  fill(value: number): Tensor {
    return this.#floats("fill", value);
  }

  silu(): Tensor {
    return this.#floats("silu");
  }

  /** x · Φ(x), with the error function and not its approximation by tanh. */
  gelu(): Tensor {
    return this.#floats("gelu");
  }

  sigmoid(): Tensor {
    return this.#floats("sigmoid");
  }

  softplus(): Tensor {
    return this.#floats("softplus");
  }

  /** 1 where a value is above zero, else 0. */
  step(): Tensor {
    return this.#floats("step");
  }

  log(): Tensor {
    return this.#floats("log");
  }

  /** x / √(mean(x²) + epsilon), along the first axis. `softmax`, `sum` and `cumulativeSum` use that axis too. */
  rmsNorm(epsilon: number): Tensor {
    ensure(epsilon >= 0, () => `the epsilon of rmsNorm is ${epsilon}; it can't be negative`);
    return this.#floats("rmsNorm", epsilon);
  }

  /** (x − mean) / √(variance + epsilon), along the first axis. */
  layerNorm(epsilon: number): Tensor {
    ensure(epsilon >= 0, () => `the epsilon of layerNorm is ${epsilon}; it can't be negative`);
    return this.#floats("layerNorm", epsilon);
  }

  softmax(scale = 1): Tensor {
    return this.#floats("softmax", scale);
  }

  sum(): Tensor {
    return this.expect("the input of sum", "F32").dense().derive("sum", this.shape.with(0, 1));
  }

  /** The index of the largest value along the first axis, as F32. It sorts, so it suits short rows. */
  argmax(): Tensor {
    const sources = [this.expect("the input of argmax", "F32").dense()];
    return new Tensor(this.graph, "I32", this.shape, { op: "rank", sources }).cast("F32").slice(0, 0, 1).dense();
  }

  cumulativeSum(): Tensor {
    return this.#floats("cumulativeSum");
  }

  /** This [k, m] matrix times [k, n] gives [m, n]. On the other two axes, consecutive planes of `x` share one matrix. */
  mulMat(x: Tensor): Tensor {
    this.expect("the matrix of mulMat", this.type);
    x.expect("the input of mulMat", "F32", x.shape.with(0, this.shape[0]));
    ensure(holdsWeights(this.type), () => `mulMat can't multiply by ${this}`);
    ensure(!x.node.stored || x.node.stored.layout === "plain", () => `mulMat: its input ${x} is productOnly`);
    ensure(
      x.shape[2] % this.shape[2] === 0 && x.shape[3] % this.shape[3] === 0,
      () => `mulMat: the planes of ${this} don't divide those of ${x}`,
    );
    return this.derive("mulMat", x.shape.with(0, this.shape[1]), [x.dense()]);
  }
}
