import type { Device } from "../device.ts";
import { byMatrix, ExpertCache, type ExpertStacks } from "../expert-cache.ts";
import { Graph } from "../graph.ts";
import { Activation } from "../ops/activation.ts";
import { type Experts, matrices, mixtureOfExperts } from "../ops/experts.ts";
import { hasExpertKernels, inputForms, routeOfForm } from "../ops/route.ts";
import { packableTypes } from "../packing.ts";
import type { StoredTensor, TensorSpec } from "../store.ts";
import type { TensorType } from "../types.ts";
import { compareRows, type Difference, worst } from "./compare.ts";
import { distinctRows, type Matrix, randomMatrix } from "./matrix.ts";
import type { Random } from "./random.ts";
import type { Check, Outcome, Rig } from "./run.ts";

export interface ExpertsShape {
  readonly width: number;
  readonly hidden: number;
  readonly experts: number;
  readonly picks: number;
  readonly types: ExpertStacks<TensorType>;
  readonly shared?: { readonly hidden: number; readonly types: ExpertStacks<TensorType> } | undefined;
  /** How many of the experts the device holds, where it can cache them. Default: all. */
  readonly places?: number | undefined;
}

export interface ExpertsCase extends ExpertsShape {
  readonly rows: number;
  /** Runs the program once for each count, under an extent. The other rows hold NaN. */
  readonly used?: readonly number[];
  readonly replayed?: boolean;
  /** The hidden values lie far above the range of F16. */
  readonly outliers?: boolean;
}

/** Three products and a gate add up their errors. The CPU rounds their inputs to 8 bits, and a GPU to those or to F16. */
const bounds = { eightBit: 5e-3, half: 1e-4 };

interface Stacks {
  readonly hidden: number;
  readonly specs: ExpertStacks<TensorSpec>;
  /** All experts' rows, as one matrix. */
  readonly values: ExpertStacks<Matrix>;
}

async function randomStacks(shape: Pick<ExpertsShape, "width" | "hidden" | "types">, planes: number[], random: Random) {
  const { width, hidden, types } = shape;
  const specs = byMatrix((name) => ({
    type: types[name],
    shape: [...(name === "down" ? [hidden, width] : [width, hidden]), ...planes],
  }));
  const make = ({ type, shape: [columns, rows, count = 1] }: TensorSpec) =>
    randomMatrix({ type, height: rows! * count }, columns!, random);
  return {
    hidden,
    specs,
    values: { gate: await make(specs.gate), up: await make(specs.up), down: await make(specs.down) },
  };
}

function dot(a: ArrayLike<number>, offset: number, b: ArrayLike<number>): number {
  let sum = 0;
  for (let i = 0; i < b.length; i++) sum += a[offset + i]! * b[i]!;
  return sum;
}

/** Gives the function from a row of the matrix to its product with `x`. */
function productWith({ distinct, choices }: Matrix, x: ArrayLike<number>): (row: number) => number {
  const few = Array.from({ length: distinctRows }, (_, row) => dot(distinct, row * x.length, x));
  return (row) => few[choices[row]!]!;
}

/** Adds the weighted results of some experts of the stacks, in double precision. */
function addExperts(
  { hidden, values }: Stacks,
  weights: Map<number, number>,
  x: Float32Array,
  sum: Float64Array,
): void {
  const [gate, up] = [productWith(values.gate, x), productWith(values.up, x)];
  for (const [expert, weight] of weights) {
    const unit = (row: number): number => (gate(row) * up(row)) / (1 + Math.exp(-gate(row)));
    const down = productWith(
      values.down,
      new Float64Array(hidden).map((_, i) => unit(expert * hidden + i)),
    );
    for (let i = 0; i < x.length; i++) sum[i]! += weight * down(expert * x.length + i);
  }
}

/** `router` ends with the shared expert's weight. */
function referenceRow(test: ExpertsCase, router: Float32Array, stacks: Stacks[], x: Float32Array): Float64Array {
  const logits = Array.from({ length: test.experts }, (_, expert) => dot(router, expert * test.width, x));
  const picks = [...logits.keys()].sort((a, b) => logits[b]! - logits[a]!).slice(0, test.picks);
  const share = (expert: number): number =>
    1 / picks.reduce((sum, other) => sum + Math.exp(logits[other]! - logits[expert]!), 0);
  const sum = Float64Array.from(x);
  addExperts(stacks[0]!, new Map(picks.map((expert) => [expert, share(expert)])), x, sum);
  if (stacks[1])
    addExperts(stacks[1], new Map([[0, 1 / (1 + Math.exp(-dot(router, test.experts * test.width, x)))]]), x, sum);
  return sum;
}

/**
 * The router and the inputs are small multiples of powers of two, so every device gets the same logits, and the first
 * column keeps any two of them apart. Then no rounding can change a pick.
 */
function exactRouting({ width, experts, outliers }: ExpertsCase, random: Random) {
  const gain = outliers ? 2 ** 14 : 1;
  const router = random.floats(width * (experts + 1), -4, 4).map((value) => Math.round(value) / 64);
  for (let expert = 0; expert < experts; expert++) router[expert * width] = expert * 2 ** -18;
  const rows = (count: number): Float32Array =>
    random.floats(width * count, -8, 8).map((value, at) => gain * (at % width ? Math.round(value) / 4 : 1));
  return { router, rows };
}

async function place(device: Device, { specs, values }: Stacks, productOnly: boolean, held: AsyncDisposableStack) {
  const { tensors } = held.use(await device.allocate(byMatrix((name) => ({ ...specs[name], productOnly }))));
  for (const name of matrices) await tensors[name].write(values[name].bytes);
  return tensors;
}

async function compare({ device, random }: Rig, test: ExpertsCase): Promise<Outcome> {
  const { width, experts: count, picks, rows, used = [rows] } = test;
  const stacks: Stacks[] = [await randomStacks(test, [count], random)];
  if (test.shared) stacks.push(await randomStacks({ width, ...test.shared }, [], random));
  const grouped = hasExpertKernels(device, Object.values(stacks[0]!.specs), picks);
  const routing = exactRouting(test, random);

  await using held = new AsyncDisposableStack();
  const graph = new Graph(device);
  const use = (tensors: ExpertStacks<StoredTensor>): Experts => byMatrix((name) => graph.use(tensors[name]));
  const cache =
    grouped && test.places ? held.use(await ExpertCache.allocate(device, [stacks[0]!.specs], test.places)) : undefined;
  for (const name of matrices) await cache?.stacksOf(0)[name].write(stacks[0]!.values[name].bytes);
  await cache?.fill();
  const experts = cache?.use(graph, 0) ?? use(await place(device, stacks[0]!, grouped, held));
  const router = graph.constant(routing.router.subarray(0, width * count), [width, count]);
  const weight = graph.constant(routing.router.subarray(width * count));
  const shared = stacks[1] && { ...use(await place(device, stacks[1], true, held)), weight };
  const [input, extent] = [graph.input("F32", [width, rows]), graph.extent(rows)];
  const result = mixtureOfExperts(
    Activation.of(input),
    { router, picks, experts, shared },
    { residual: input, extent },
  );
  const program = held.use(graph.compile([result], { replayed: grouped && test.replayed }));

  const differences: Difference[] = [];
  for (const live of used) {
    // Stock operations sort every row, so none of theirs may be NaN.
    const x = routing.rows(rows).fill(grouped ? Number.NaN : 0, width * live);
    const wanted = new Float32Array(width * live);
    for (let row = 0; row < live; row++) {
      wanted.set(referenceRow(test, routing.router, stacks, x.subarray(row * width, (row + 1) * width)), row * width);
    }
    const got = new Float32Array((await program.run(input.feed(x), extent.feed(live)))[0]!);
    const lessInput = (values: Float32Array): Float32Array => values.map((value, at) => value - x[at]!);
    differences.push(compareRows(`${live} rows, row`, lessInput(got), lessInput(wanted), width));
    await cache?.adapt();
  }
  const onHost = cache && result.node.sources.length > 4;
  const { op, params } = result.node.sources[1]?.node ?? {};
  const form = op === "tiledExpertProduct" ? inputForms[params![1]!] : undefined;
  const name = form ? routeOfForm[form] : "Luce";
  const route = onHost ? `${name}, with the CPU` : cache ? `${name}, fetched` : grouped ? name : "ggml";
  const sharedByGgml = stacks[1] && Object.values(stacks[1].specs).some(({ type }) => !packableTypes.includes(type));
  return {
    ...worst(differences),
    route,
    bound: grouped && !onHost && !sharedByGgml && (form ?? "halves") === "halves" ? bounds.half : bounds.eightBit,
  };
}

export function expertsCheck(test: ExpertsCase): Check {
  const { width, hidden, experts, picks, types, shared, places, rows, used, replayed, outliers } = test;
  const shape = [
    `${picks} of ${experts} ${Object.values(types).join("/")} ${width}×${hidden}`,
    shared && `shared ${Object.values(shared.types).join("/")}`,
    places && `${places} held`,
    `rows ${used?.join(" then ") ?? rows}`,
    replayed && "replayed",
    outliers && "outliers",
  ];
  return { operation: "mixtureOfExperts", shape: shape.filter(Boolean).join(", "), run: (rig) => compare(rig, test) };
}
