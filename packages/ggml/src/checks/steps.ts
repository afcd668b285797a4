import { Batch } from "../batch.ts";
import type { Device } from "../device.ts";
import { Graph } from "../graph.ts";
import { type HeadShapes, hasKernels } from "../ops/support.ts";
import { type Segment, sumOf } from "../segments.ts";
import type { Store, TensorSpec } from "../store.ts";
import type { Tensor } from "../tensor.ts";
import { dequantize } from "../types.ts";
import { compareRows, worst } from "./compare.ts";
import type { Outcome, Rig } from "./run.ts";

/** How the program that runs a check's steps is made. */
export interface Sizing {
  /** The batch is larger than any step, and its unused rows hold NaN. */
  readonly spare?: boolean;
  readonly replayed?: boolean;
}

export interface Pool extends TensorSpec {
  readonly data: ArrayBufferView;
  /** For a pool that the operation writes: how many values are compared as one row. */
  readonly comparedBy?: number;
}

/** Steps that run one after another on the same pools. */
export interface StepsCase<Name extends string> extends Sizing {
  readonly heads: HeadShapes;
  readonly pools: Record<Name, Pool>;
  readonly pageSize: number;
  readonly steps: readonly (readonly Segment[])[];
  /** All inputs are slices of one [width, rows] tensor, as they are after a fused QKV product. */
  readonly width: number;
  input(rows: number): Float32Array;
  build(batch: Batch, pools: Record<Name, Tensor>, input: Tensor): Tensor;
  readonly bound: number;
}

export function describeSizing({ spare, replayed }: Sizing): string {
  return `${spare ? ", spare rows" : ""}${replayed ? ", replayed" : ""}`;
}

const rowsOf = (segments: readonly Segment[]): number => sumOf(segments, ({ length }) => length);

function batchForAll(graph: Graph, { steps, pageSize, spare }: StepsCase<string>): Batch {
  const sizes = steps.map((segments) => Batch.fitting(new Graph(graph.device), segments, pageSize).size);
  const most = (what: "rows" | "segments" | "prompts" | "pages", extra: number): number => {
    const needed = Math.max(...sizes.map((size) => size[what]));
    return needed && spare ? needed + extra : needed;
  };
  const [rows, segments] = [most("rows", 5), most("segments", 2)];
  const [prompts, pages] = [most("prompts", 1), most("pages", 3)];
  const checksDrafts = prompts === 0 && sizes.some((size) => size.checksDrafts);
  return new Batch(graph, { rows, segments, prompts, pages, pageSize, checksDrafts });
}

/** Compiles the operation, and gives the function that runs a step of it. */
function compile(batch: Batch, store: Store, test: StepsCase<string>, programs: AsyncDisposableStack) {
  const { graph, size } = batch;
  const input = graph.input("F32", [test.width, size.rows]);
  const pools = Object.fromEntries(Object.entries(store.tensors).map(([name, pool]) => [name, graph.use(pool)]));
  const program = programs.use(graph.compile([test.build(batch, pools, input)], { replayed: test.replayed }));
  return async (segments: readonly Segment[], values: Float32Array): Promise<Float32Array> => {
    const padded = new Float32Array(test.width * size.rows).fill(Number.NaN);
    padded.set(values);
    const output = new Float32Array((await program.run(batch.feed(segments), input.feed(padded)))[0]!);
    return output.subarray(0, (output.length / size.rows) * rowsOf(segments));
  };
}

interface Observed {
  readonly label: string;
  readonly values: Float32Array;
  readonly width: number;
}

async function observe(device: Device, unfused: boolean, test: StepsCase<string>, inputs: Float32Array[]) {
  await using store = await device.allocate(test.pools);
  await using programs = new AsyncDisposableStack();
  for (const [name, { data }] of Object.entries(test.pools)) await store.tensors[name]!.write(data);

  const observed: Observed[] = [];
  const shared = unfused ? undefined : compile(batchForAll(new Graph(device), test), store, test, programs);
  for (const [index, segments] of test.steps.entries()) {
    const run = shared ?? compile(Batch.unfused(new Graph(device), segments, test.pageSize), store, test, programs);
    const values = await run(segments, inputs[index]!);
    observed.push({ label: `step ${index}, row`, values, width: values.length / rowsOf(segments) });
  }
  for (const [name, { type, comparedBy }] of Object.entries(test.pools)) {
    if (!comparedBy) continue;
    const values = dequantize(type, new Uint8Array(await store.tensors[name]!.read()));
    observed.push({ label: `pool ${name}, entry`, values, width: comparedBy });
  }
  return observed;
}

/** Compares the device with the CPU's kernels, and those kernels with their unfused form. */
export async function compareSteps<Name extends string>({ device, cpu }: Rig, test: StepsCase<Name>): Promise<Outcome> {
  const fused = hasKernels(device, test.heads);
  const inputs = test.steps.map((segments) => test.input(rowsOf(segments)));
  const got = await observe(device, !fused, test, inputs);
  const wanted = await observe(cpu, device.info.backend === "cpu", test, inputs);
  const differences = wanted.map(({ label, values, width }, index) =>
    compareRows(label, got[index]!.values, values, width),
  );
  const notFinite = wanted.slice(0, inputs.length).some(({ values }) => !values.every(Number.isFinite));
  if (notFinite) differences.push({ error: Number.POSITIVE_INFINITY, detail: "the reference is not finite" });
  return { ...worst(differences), route: fused ? "Luce" : "ggml", bound: test.bound };
}
