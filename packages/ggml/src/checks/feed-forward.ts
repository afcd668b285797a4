import type { Device } from "../device.ts";
import { Graph } from "../graph.ts";
import { Activation } from "../ops/activation.ts";
import { feedForward } from "../ops/project.ts";
import { routeTaken } from "../ops/route.ts";
import { dequantize, type TensorType } from "../types.ts";
import { compareRows } from "./compare.ts";
import { randomMatrix } from "./matrix.ts";
import { boundOf } from "./product.ts";
import type { Check, Outcome, Rig } from "./run.ts";

export interface FeedForwardCase {
  readonly type: TensorType;
  readonly rows: number;
  /** Rows take turns at these sizes. */
  readonly gains: readonly number[];
}

const width = 256;
/** Three products and a gate add up their errors. */
const errorsInChain = 10;

async function run(device: Device, type: TensorType, matrices: (Uint8Array | Float32Array)[], x: Float32Array) {
  const spec = { type, shape: [width, width], productOnly: true };
  await using store = await device.allocate({ gate: spec, up: spec, down: spec });
  const stored = [store.tensors.gate, store.tensors.up, store.tensors.down];
  for (const [index, tensor] of stored.entries()) await tensor.write(matrices[index]!);
  const graph = new Graph(device);
  const [gate, up, down] = stored.map((tensor) => graph.use(tensor));
  const input = Activation.of(graph.constant(x, [width, x.length / width]));
  const result = feedForward(input, { gate: gate!, up: up!, down: down! });
  await using program = graph.compile([result]);
  return { values: new Float32Array((await program.run())[0]!), route: routeTaken(result, input.rows) };
}

async function compare({ device, cpu, random }: Rig, { type, rows, gains }: FeedForwardCase): Promise<Outcome> {
  const matrices: Uint8Array[] = [];
  for (let count = 0; count < 3; count++)
    matrices.push((await randomMatrix({ type, height: width }, width, random)).bytes);
  const x = random
    .floats(width * rows, -2, 2)
    .map((value, at) => value * gains[Math.floor(at / width) % gains.length]!);
  const exact = matrices.map((bytes) => dequantize(type, bytes));
  const { values, route } = await run(device, type, matrices, x);
  const wanted = (await run(cpu, "F32", exact, x)).values;
  return { ...compareRows("row", values, wanted, width), route, bound: errorsInChain * boundOf(route) };
}

export function feedForwardCheck(test: FeedForwardCase): Check {
  const shape = `${test.type} feed-forward, ${test.rows} rows, sizes ${test.gains.join(" and ")}`;
  return { operation: "project", shape, run: (rig) => compare(rig, test) };
}
