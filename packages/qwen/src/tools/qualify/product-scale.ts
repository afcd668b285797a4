// Whether products have the right scale. Rounding an input to 8 bits gives errors as large as a scale that is wrong by 2%,
// so a check of each row must allow those. But they average out over many values, and a wrong scale does not.
import {
  Activation,
  byteSize,
  type Device,
  DeviceError,
  dequantize,
  Graph,
  project,
  type TensorSpec,
} from "@luce/ggml";
import type { CheckResult } from "@luce/ggml/checks";
import type { Weight } from "../../models/description.ts";
import { isExperts } from "../../runtime/weights.ts";
import { scaleBoundFor } from "./bounds.ts";

/** A lone row, a few, and many, which take different routes. */
const ROW_COUNTS = [1, 8, 300];
const COMPARED_ROWS = 8;
/** Enough for every route. Of a taller matrix, only so many rows are used. */
const HEIGHT = 256;

/** For each type, the smallest of the matrices that have `HEIGHT` rows, or else the tallest. */
function oneOfEachType(weights: ReadonlyMap<string, Weight>, specs: Record<string, TensorSpec>): Weight[] {
  const multiplied = [...weights]
    .filter(([name, { type }]) => specs[name]?.productOnly && specs[name].type === type && !isExperts(name))
    .map(([, weight]) => weight);
  const lack = ({ shape }: Weight): number => Math.max(0, HEIGHT - shape[1]!);
  const size = ({ shape }: Weight): number => shape[0]! * shape[1]!;
  const sorted = multiplied.sort((a, b) => lack(a) - lack(b) || size(a) - size(b));
  return Array.from(Map.groupBy(sorted, ({ type }) => type).values(), ([first]) => first!);
}

/** For each count of rows, the factor by which the exact results best fit the device's. */
async function scalesOf(device: Device, { type, shape, read }: Weight): Promise<number[]> {
  const [width, height] = [shape[0]!, Math.min(shape[1]!, HEIGHT)];
  const bytes = (await read()).subarray(0, byteSize(type, [width, height]));
  const matrix = dequantize(type, bytes);
  await using store = await device.allocate({ matrix: { type, shape: [width, height], productOnly: true } });
  await store.tensors.matrix.write(bytes);
  const scales: number[] = [];
  for (const rows of ROW_COUNTS) {
    const x = new Float32Array(width * rows).map((_, at) => Math.sin(at * at));
    const graph = new Graph(device);
    const input = Activation.of(graph.constant(x, [width, rows]));
    await using program = graph.compile(project(input, [graph.use(store.tensors.matrix)]));
    const got = new Float32Array((await program.run())[0]!);
    let [together, alone] = [0, 0];
    for (let at = 0; at < height * Math.min(rows, COMPARED_ROWS); at++) {
      const [weightsAt, inputAt] = [(at % height) * width, Math.floor(at / height) * width];
      let exact = 0;
      for (let column = 0; column < width; column++) exact += matrix[weightsAt + column]! * x[inputAt + column]!;
      together += exact * got[at]!;
      alone += exact * exact;
    }
    // A matrix of zeros has no scale.
    scales.push(alone > 0 ? together / alone : 1);
  }
  return scales;
}

/** Multiplies by the model's own matrices, on the device and in double precision. The error is (scale − 1)², at worst. */
export async function checkProductScale(
  device: Device,
  weights: ReadonlyMap<string, Weight>,
  specs: Record<string, TensorSpec>,
): Promise<CheckResult> {
  const chosen = oneOfEachType(weights, specs);
  const shape = `${chosen.map(({ type }) => type).join("+")}, rows ${ROW_COUNTS.join(" then ")}`;
  const named = { operation: "product scale", shape, route: "any", bound: scaleBoundFor(device.info.backend) };
  let worst = { error: 0, detail: "" };
  try {
    for (const weight of chosen) {
      for (const [index, scale] of (await scalesOf(device, weight)).entries()) {
        const error = Number.isFinite(scale) ? (scale - 1) ** 2 : Infinity;
        const detail = `${weight.type} with ${ROW_COUNTS[index]} rows, whose scale is ${scale.toFixed(4)}`;
        if (error >= worst.error) worst = { error, detail };
      }
    }
    return { ...named, ...worst, passed: worst.error <= named.bound };
  } catch (cause) {
    const notRun = cause instanceof DeviceError ? cause.kind : "other";
    return { ...named, route: "none", error: Infinity, passed: false, detail: (cause as Error).message, notRun };
  }
}
