import { Random } from "../src/checks/random.ts";
import { Graph } from "../src/index.ts";

export const random = new Random("tests");

export const range = (count) => Array.from({ length: count }, (_, index) => index);
export const sum = (values) => values.reduce((a, b) => a + b, 0);
export const dot = (a, b) => sum(a.map((value, index) => value * b[index]));
export const sigmoid = (x) => 1 / (1 + Math.exp(-x));
export const silu = (x) => x * sigmoid(x);

/** Nested arrays of random numbers, slowest dimension first. */
export function randoms(count, ...inner) {
  return inner.length ? range(count).map(() => randoms(...inner)) : [...random.floats(count)];
}

export function rmsNorm(x, weight) {
  const scale = (dot(x, x) / x.length + 1e-6) ** -0.5;
  return x.map((value, index) => value * scale * weight[index]);
}

export function constant(graph, nested) {
  const shape = [];
  for (let level = nested; Array.isArray(level); level = level[0]) shape.unshift(level.length);
  return graph.constant(Float32Array.from(nested.flat(3)), shape);
}

/** `build` gives the output, then any feeds. */
export async function compute(device, build) {
  const graph = new Graph(device);
  const [output, ...feeds] = build(graph);
  await using program = graph.compile([output]);
  return [...new Float32Array((await program.run(...feeds))[0])];
}

export function largestDifference(got, nested) {
  const wanted = nested.flat(3);
  return got.length === wanted.length ? Math.max(...got.map((x, index) => Math.abs(x - wanted[index]))) : Infinity;
}
