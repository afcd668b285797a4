// Copies of matrices that stay on a GPU rotated and rounded to bytes, so that wide products need not make them.
import type { Device } from "./device.ts";
import { Graph } from "./graph.ts";
import { isRotated } from "./ops/route.ts";
import type { StoredTensor } from "./store.ts";
import { Tensor } from "./tensor.ts";

function rotatedAmong(device: Device, matrices: readonly StoredTensor[]): StoredTensor[] {
  return matrices.filter((matrix) => matrix.layout === "packed" && isRotated(device, matrix));
}

/** What `keepRounded` would take of the device's memory. It is zero where that would gain nothing. */
export function roundedBytes(device: Device, matrices: readonly StoredTensor[]): number {
  return rotatedAmong(device, matrices).reduce((sum, { shape }) => sum + (shape[0]! + 2) * shape[1]!, 0);
}

/**
 * Copies those of the matrices that `project` multiplies in rotated bytes. Graphs that are built from now on read the
 * copies, so the matrices must be written already and stay as they are. Dispose of those programs before the result.
 */
export async function keepRounded(device: Device, matrices: readonly StoredTensor[]): Promise<AsyncDisposable> {
  const rotated = rotatedAmong(device, matrices);
  await using held = new AsyncDisposableStack();
  if (rotated.length === 0) return held.move();
  const specs = rotated.map(({ shape }, index) => [index, { type: "I8", shape, holdsRounded: true }]);
  const { tensors } = held.use(await device.allocate(Object.fromEntries(specs)));
  const graph = new Graph(device);
  for (const [index, matrix] of rotated.entries()) {
    const sources = [graph.use(matrix), graph.use(tensors[index]!)];
    new Tensor(graph, "F32", [1], { op: "roundWeights", sources, params: [-1], effect: true });
  }
  await using program = graph.compile([]);
  await program.run();
  for (const [index, matrix] of rotated.entries()) matrix.rounded = tensors[index];
  held.defer(() => {
    for (const matrix of rotated) matrix.rounded = undefined;
  });
  return held.move();
}
