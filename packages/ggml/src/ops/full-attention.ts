// Attention without a mask, as in a vision tower. Keys and values are stored first, so queries can come in parts.
import type { Device } from "../device.ts";
import { ensure } from "../errors.ts";
import type { StoredTensor, TensorSpec } from "../store.ts";
import { Tensor } from "../tensor.ts";
import { aligned, concatAll } from "./support.ts";

export interface FullAttentionShape {
  readonly headSize: number;
  readonly heads: number;
  readonly keys: number;
}

/** Made from `fullAttentionSpecs`, which chooses their type and layout. */
export type FullKv = Readonly<Record<"keys" | "values", StoredTensor>>;

/** Whether `fullAttention` runs in one kernel of Luce's. If not, it is unfused, and its scores take memory. */
export function fusesFullAttention({ kernels }: Device, headSize: number): boolean {
  return kernels !== undefined && [64, 72].includes(headSize);
}

/** The unfused form multiplies by the values, so it has them transposed. */
export function fullAttentionSpecs(
  device: Device,
  { headSize, heads, keys }: FullAttentionShape,
): Record<keyof FullKv, TensorSpec> {
  const shape = [headSize, keys, heads];
  if (fusesFullAttention(device, headSize)) return { keys: { type: "F16", shape }, values: { type: "F16", shape } };
  return { keys: { type: "F32", shape }, values: { type: "F32", shape: [keys, headSize, heads] } };
}

/** Stores k and v, both [headSize, heads, rows], as the keys and values from `first` on. */
export function storeFullKv({ keys, values }: FullKv, first: number, k: Tensor, v: Tensor): void {
  const { graph } = k;
  const [headSize, heads, rows] = k.shape;
  const store = (all: StoredTensor, part: Tensor): void => graph.use(all).slice(1, first, rows).assign(part.swap(1, 2));
  store(keys, k);
  if (fusesFullAttention(graph.device, headSize)) store(values, v);
  else {
    const transposed = v.reshape(headSize * heads, rows).swap(0, 1);
    graph
      .use(values)
      .slice(0, first, rows)
      .assign(transposed.reshape(rows, headSize, heads));
  }
}

/**
 * softmax(q·K / √headSize)·V over all keys. q and the result are [headSize, heads, rows]. The unfused form takes as
 * many heads at a time as have their scores fit in `scoreBytes`, and at least one.
 */
export function fullAttention(q: Tensor, kv: FullKv, scoreBytes = Infinity): Tensor {
  const { graph } = q;
  const [headSize, heads, rows] = q.expect("the queries", "F32", q.shape.slice(0, 3)).shape;
  const count = kv.keys.shape[1] ?? 1;
  const specs = fullAttentionSpecs(graph.device, { headSize, heads, keys: count });
  const [keys, values] = (["keys", "values"] as const).map((name) =>
    graph.use(kv[name]).expect(`the ${name}`, specs[name].type, specs[name].shape),
  ) as [Tensor, Tensor];
  ensure(count * headSize < 2 ** 31 && heads < 2 ** 16, () => `${keys} is too large for fullAttention`);
  if (fusesFullAttention(graph.device, headSize))
    return new Tensor(graph, "F32", q.shape, {
      op: "fullAttention",
      sources: [aligned(q), keys, values],
      params: [-1],
    });

  const headsAtOnce = Math.max(1, Math.floor(scoreBytes / (4 * count * rows)));
  const queries = q.swap(1, 2).dense();
  const parts: Tensor[] = [];
  for (let head = 0; head < heads; head += headsAtOnce) {
    const some = (all: Tensor): Tensor => all.slice(2, head, Math.min(headsAtOnce, heads - head));
    const scores = some(keys).mulMat(some(queries));
    parts.push(some(values).mulMat(scores.softmax(headSize ** -0.5)));
  }
  return concatAll(parts, 2).swap(1, 2).dense();
}
