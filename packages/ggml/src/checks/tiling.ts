import type { Device } from "../device.ts";
import { Graph } from "../graph.ts";
import type { TensorType } from "../types.ts";
import { compareRows } from "./compare.ts";
import { distinctRows, expandProduct, randomMatrix } from "./matrix.ts";
import { productCheck, stockBound } from "./product.ts";
import type { Check, Outcome, Rig } from "./run.ts";

export interface TilingShape {
  readonly purpose: string;
  /** M, N and K of the product. */
  readonly height: number;
  readonly rows: number;
  readonly width: number;
}

const tile = 128;

/**
 * ggml's MMQ cuts a product into tiles of 128 × 128. Where they fill 90% of whole waves of multiprocessors, each gets a
 * block; otherwise blocks share tiles (stream-k), and a second kernel fixes up the sums. 512 rows are four tiles.
 */
export function tilingShapes(multiprocessors: number): TilingShape[] {
  const almostTwoWaves = Math.max(1, Math.floor(multiprocessors / 2) - 1);
  const height = tile * almostTwoWaves;
  return [
    { purpose: "no fix-up", height, width: 256 },
    { purpose: "partial tile", height: height - 120, width: 256 },
    { purpose: "fix-up", height: tile * Math.max(1, Math.floor(0.8 * almostTwoWaves)), width: 256 },
    { purpose: "two-wave boundary", height: height + 1, width: 256 },
    { purpose: "deep K", height, width: 1024 },
  ].map((shape) => ({ ...shape, rows: 4 * tile }));
}

/**
 * A product of a matrix in ggml's own layout, which Luce never takes over. ggml doesn't say which kernel it picks, so
 * the same program also runs on two inputs that are equal only once rounded to 8 bits. Above 8 rows, MMQ is the only
 * product of the CUDA and HIP back ends that rounds so.
 */
async function compareStock({ device, cpu, random }: Rig, type: TensorType, shape: TilingShape): Promise<Outcome> {
  const { height, rows, width } = shape;
  const matrix = await randomMatrix({ type, height }, width, random);
  await using store = await device.allocate({ matrix: { type, shape: [width, height] } });
  await store.tensors.matrix.write(matrix.bytes);
  const graph = new Graph(device);
  const input = graph.input("F32", [width, rows]);
  await using program = graph.compile([graph.use(store.tensors.matrix).mulMat(input)]);
  const multiply = async (x: Float32Array): Promise<ArrayBuffer> => (await program.run(input.feed(x)))[0]!;

  const x = random.floats(width * rows);
  const exact = new Graph(cpu);
  const few = exact.constant(matrix.distinct, [width, distinctRows]).mulMat(exact.constant(x, [width, rows]));
  await using reference = exact.compile([few]);
  const wanted = expandProduct(matrix, new Float32Array((await reference.run())[0]!));
  const difference = compareRows("row", new Float32Array(await multiply(x)), wanted, height);

  const spikes = async (rest: number) => Buffer.from(await multiply(x.map((_, index) => (index % 32 ? rest : 1))));
  const rounds = (await spikes(0)).equals(await spikes(1e-3));
  if (!["cuda", "hip"].includes(device.info.backend))
    return { ...difference, bound: stockBound, route: rounds ? "ggml, 8-bit input" : "ggml" };
  if (rounds) return { ...difference, bound: stockBound, route: "ggml MMQ, shown by its 8-bit input" };
  // From Turing on, ggml always picks MMQ for these.
  const missing = device.info.backend === "cuda" && (device.kernels?.capability ?? 0) >= 75;
  const failure = { error: Number.POSITIVE_INFINITY, detail: "MMQ should have run" };
  return { ...(missing ? failure : difference), bound: stockBound, route: "ggml BLAS, not MMQ" };
}

/**
 * Quantised products at the edges of the device's tiling, on each route. A device that doesn't tell its multiprocessor
 * count is taken to have `assumed`.
 */
export function tilingChecks(device: Device, assumed = 82): Check[] {
  const shapes = tilingShapes(device.kernels?.multiprocessors ?? assumed);
  return ["IQ4_XS", "Q4_K", "Q6_K", "Q8_0"].flatMap((type) =>
    shapes.flatMap((shape): Check[] => {
      const { purpose, height, rows, width } = shape;
      // Luce packs rows in eights. `project` leaves other heights to ggml, so the next one that it takes runs too.
      const heights = new Set([height, 8 * Math.ceil(height / 8)]);
      const projects = [...heights].flatMap((height) =>
        (device.kernels ? [rows / 2, rows] : [rows]).map((rows) =>
          productCheck({ width, rows, matrices: [{ type, height }] }),
        ),
      );
      const stock: Check = {
        operation: "mulMat",
        shape: `${type} ${height}×${rows}×${width}`,
        run: (rig) => compareStock(rig, type, shape),
      };
      return [stock, ...projects].map((check) => ({ ...check, shape: `${check.shape}, ${purpose}` }));
    }),
  );
}
