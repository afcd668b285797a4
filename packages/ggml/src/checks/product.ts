import type { Device } from "../device.ts";
import { Graph } from "../graph.ts";
import { Activation } from "../ops/activation.ts";
import { project } from "../ops/project.ts";
import { routeTaken } from "../ops/route.ts";
import { keepRounded } from "../rounded-weights.ts";
import type { Tensor } from "../tensor.ts";
import { compareRows, type Difference, worst } from "./compare.ts";
import { distinctRows, expandProduct, type Matrix, type MatrixShape, randomMatrix } from "./matrix.ts";
import type { Random } from "./random.ts";
import type { Check, Outcome, Rig } from "./run.ts";

export interface ProductShape {
  /** Which kind of `Activation` is multiplied. Default: "plain". */
  readonly input?: "plain" | "norm" | "swiglu" | "sigmoidGate" | "gatedNorm" | "layerNorm" | "gelu";
  /** Of the input of "sigmoidGate" and "gatedNorm". Default: 128. */
  readonly headSize?: number;
  readonly width: number;
  readonly matrices: readonly MatrixShape[];
  readonly residual?: boolean;
  /** As for `project`. */
  readonly precise?: boolean;
}

export interface ProductCase extends ProductShape {
  readonly rows: number;
  /** Runs the program once for each count, under an extent. The other rows hold NaN. */
  readonly used?: readonly number[];
  readonly replayed?: boolean;
  /** The device keeps rounded copies of the matrices. */
  readonly keepsRounded?: boolean;
  /** Rows lie far above and below the range of F16. */
  readonly outliers?: boolean;
}

/** ggml and the CPU round the input of a quantised product to 8 bits; Luce's GPU routes round it to F16. */
export const stockBound = 5e-4;
const halfBound = 1e-5;
/** Rounding to three bits of mantissa costs each operand about 7e-4, and the worst of many short rows several times that. */
const fp8Bound = 1e-2;
/** A byte for each value of a rotated row costs each operand about 8e-5. */
const rotatedBound = 8e-4;
/** Fewer outputs than this don't average the noise of an 8-bit input, so short rows are compared in groups. */
const minStockValues = 32;

function partsOf({ input = "plain" }: ProductCase): number {
  return ["plain", "norm", "layerNorm", "gelu"].includes(input) ? 1 : 2;
}

/** `both` is x, then its gate if it has one. */
function activation(test: ProductCase, both: Tensor, weights: Float32Array): Activation {
  const { input = "plain", width, headSize = 128 } = test;
  const x = both.slice(0, 0, width);
  const weight = (size: number): Tensor => both.graph.constant(weights.subarray(0, size));
  if (input === "plain") return Activation.of(x);
  if (input === "norm") return Activation.norm(x, weight(width), 1e-6);
  const bias = (): Tensor => both.graph.constant(weights.map((value) => 5 * (value - 1)).reverse());
  if (input === "layerNorm") return Activation.layerNorm(x.scale(1, 3), weight(width), bias(), 1e-6);
  if (input === "gelu") return Activation.gelu(x, bias());
  const gate = both.slice(0, width, width);
  if (input === "swiglu") return Activation.swiglu(gate, x);
  if (input === "sigmoidGate") return Activation.sigmoidGate(x.heads(headSize), gate.heads(headSize));
  return Activation.gatedNorm(x.heads(headSize), gate.heads(headSize), weight(headSize), 1e-6);
}

function randomInput(test: ProductCase, rows: number, random: Random): Float32Array {
  const stride = partsOf(test) * test.width;
  const values = random.floats(stride * rows, -2, 2);
  // Mostly open gates keep the input's tails light, so that rounding it to 8 bits stays well inside the bound.
  for (let row = 0; stride > test.width && row < rows; row++)
    values.set(random.floats(test.width, -1, 2), row * stride + test.width);
  for (let row = 0; test.outliers && row < rows; row++) {
    const x = values.subarray(row * stride, row * stride + test.width);
    if (row % 4 === 0) x[random.below(test.width)] = -3e6;
    else x.set(x.map((value) => value * [1e6, 1e-7, 1][(row % 4) - 1]!));
  }
  return values;
}

/** The products with the distinct rows, dequantised, all in F32. */
async function reference(cpu: Device, test: ProductCase, matrices: Matrix[], x: Float32Array, weights: Float32Array) {
  const graph = new Graph(cpu);
  const stride = partsOf(test) * test.width;
  const input = activation(test, graph.constant(x, [stride, x.length / stride]), weights).compute();
  const products = matrices.map(({ distinct }) => graph.constant(distinct, [test.width, distinctRows]).mulMat(input));
  await using program = graph.compile(products);
  return (await program.run()).map((bytes) => new Float32Array(bytes));
}

export function boundOf(route: string): number {
  if (["ggml", "Luce few rows", "Luce int8 blocks"].includes(route)) return stockBound;
  return { "Luce FP8": fp8Bound, "Luce int8 rotated": rotatedBound }[route] ?? halfBound;
}

function padded(values: Float32Array, length: number): Float32Array {
  const all = new Float32Array(length).fill(Number.NaN, values.length);
  all.set(values);
  return all;
}

async function compareProduct({ device, cpu, random }: Rig, test: ProductCase): Promise<Outcome> {
  const { width, rows, replayed } = test;
  const matrices: Matrix[] = [];
  for (const shape of test.matrices) matrices.push(await randomMatrix(shape, width, random));
  const specs = test.matrices.map(({ type, height, productOnly = true }, index) => [
    index,
    { type, shape: [width, height], productOnly },
  ]);
  await using store = await device.allocate(Object.fromEntries(specs));
  for (const [index, { bytes }] of matrices.entries()) await store.tensors[index]!.write(bytes);
  await using _copies = await keepRounded(device, test.keepsRounded ? Object.values(store.tensors) : []);

  const graph = new Graph(device);
  const weights = random.floats(width, 0.8, 1.2);
  const stride = partsOf(test) * width;
  const input = graph.input("F32", [stride, rows]);
  const residual = test.residual ? graph.input("F32", [matrices[0]!.height, rows]) : undefined;
  const extent = test.used && graph.extent(rows);
  const operands = matrices.map((_, index) => graph.use(store.tensors[index]!));
  const results = project(activation(test, input, weights), operands, { residual, extent, precise: test.precise });
  await using program = graph.compile(results, { replayed });

  const routes = new Set<string>();
  const differences: (Difference & { bound: number })[] = [];
  for (const count of test.used ?? [rows]) {
    const x = randomInput(test, count, random);
    const added = residual && random.floats(residual.shape[0] * count, -0.5, 0.5);
    const feeds = [input.feed(padded(x, stride * rows))];
    if (residual && added) feeds.push(residual.feed(padded(added, residual.shape[0] * rows)));
    if (extent) feeds.push(extent.feed(count));
    const got = await program.run(...feeds);
    const wanted = await reference(cpu, test, matrices, x, weights);
    for (const [index, matrix] of matrices.entries()) {
      const route = routeTaken(results[index]!, replayed ? rows : count);
      const together = boundOf(route) > halfBound ? Math.min(count, Math.ceil(minStockValues / matrix.height)) : 1;
      const label = `matrix ${index} with ${count} rows, ${together > 1 ? `group of ${together} rows` : "row"}`;
      const right = expandProduct(matrix, wanted[index]!, added);
      const difference = compareRows(label, new Float32Array(got[index]!), right, together * matrix.height);
      routes.add(route);
      differences.push({ ...difference, bound: boundOf(route) });
    }
  }
  const shares = differences.map(({ error, bound, detail }) => ({ error: error / bound, detail }));
  return { ...differences[shares.indexOf(worst(shares))]!, route: [...routes].join(" + ") };
}

export function productCheck(test: ProductCase): Check {
  const { input = "plain", matrices, used } = test;
  const sizes = `${matrices.map(({ height }) => height).join("+")}×${test.rows}×${test.width}`;
  const notes = [
    `${matrices.map(({ type }) => type).join("+")} ${sizes}`,
    input !== "plain" && `${input}${test.headSize ? ` by ${test.headSize}` : ""}`,
    test.residual && "residual",
    test.keepsRounded && "kept rounded",
    test.precise && "precise",
    test.outliers && "outliers",
    used && `${used.join(" then ")} used`,
    test.replayed && "replayed",
  ];
  return { operation: "project", shape: notes.filter(Boolean).join(", "), run: (rig) => compareProduct(rig, test) };
}
