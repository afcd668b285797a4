// Times a product's routes and tiles on a device.
import { randomMatrix } from "./checks/matrix.ts";
import type { ProductShape } from "./checks/product.ts";
import { Random } from "./checks/random.ts";
import type { Device } from "./device.ts";
import { Graph } from "./graph.ts";
import { Activation } from "./ops/activation.ts";
import { project } from "./ops/project.ts";
import { isPacked, type StoredTensor, type TensorSpec } from "./store.ts";
import { Tensor } from "./tensor.ts";
import { allRows, defaultHint, keyOf, type ProductHint, type ProductTuning, tileRows } from "./tuning/table.ts";
import { byteSize } from "./types.ts";

export interface Timing {
  readonly rows: number;
  readonly route: "narrow" | "wide";
  /** Absent for the default tile. */
  readonly warps?: number;
  /** For one product, with the norm of its input. */
  readonly microseconds: number;
}

export interface TunedProduct {
  readonly tuning: ProductTuning;
  readonly timings: readonly Timing[];
}

const tileWarps = [8, 16];
/** The narrow kernel reads the weights once for every 64 rows. */
const routeRows = [64, 128, 192, 256, 320, 384];
/** The generic family's narrow route is in tiles, which may beat a card's BLAS library at any size. */
const genericRouteRows = [16, 32, 64, 128, 256, 512, 1024, 2048];
/** Copies of the weights take turns, so that they come from memory and not from the cache, as a model's do. */
const bytesInTurn = 256 * 2 ** 20;
const [mostCopies, productsInRun, runs] = [16, 16, 3];
/** A tile that gains less than this may have won by noise. */
const leastGain = 1.02;

async function time(device: Device, copies: StoredTensor[][], x: Float32Array, rows: number, hint: ProductHint) {
  const width = copies[0]![0]!.shape[0]!;
  const graph = new Graph(device);
  await using store = await device.allocate({ x: { type: "F32", shape: [width, rows] } });
  await store.tensors.x.write(x.subarray(0, width * rows));
  const input = Activation.norm(graph.use(store.tensors.x), graph.constant(new Float32Array(width).fill(1)), 1e-6);
  const turns = Array.from(
    { length: copies.length > 1 ? productsInRun : 2 },
    (_, turn) => copies[turn % copies.length]!,
  );
  for (const matrices of turns) {
    const operands = matrices.map((matrix) => graph.use(matrix));
    // A reader that launches nothing keeps the product in the graph, with no result to copy back.
    new Tensor(graph, "F32", [1], { op: "scratch", sources: project(input, operands, { hint }), effect: true });
  }
  await using program = graph.compile([], { replayed: true });
  await program.run();
  // Runs queued together hide the host's share of all but the first.
  const start = performance.now();
  await Promise.all(Array.from({ length: runs }, () => program.run()));
  return (1000 * (performance.now() - start)) / runs / turns.length;
}

/**
 * The fastest of the timings as a table's entry. The narrow route keeps every size up to the last that it wins, and all
 * sizes if it still wins at the generic family's largest.
 */
export function choose(timings: readonly Timing[]): ProductHint {
  const of = (rows: number, route: Timing["route"]): Timing[] =>
    timings.filter((timing) => timing.rows === rows && timing.route === route);
  const tiles = tileRows.flatMap((rows) => {
    const cost = ({ warps, microseconds }: Timing): number => microseconds * (warps ? leastGain : 1);
    const warps = of(rows, "narrow").toSorted((a, b) => cost(a) - cost(b))[0]?.warps;
    return warps ? [{ rows, warps }] : [];
  });
  const least = (some: Timing[]): number => Math.min(...some.map(({ microseconds }) => microseconds));
  const compared = timings.flatMap(({ rows, route }) => (route === "wide" ? rows : [])).sort((a, b) => a - b);
  if (compared.length === 0) return { narrowRows: defaultHint.narrowRows, tiles };
  const won = compared.findLast((rows) => least(of(rows, "narrow")) <= least(of(rows, "wide")));
  if (won === genericRouteRows.at(-1)) return { narrowRows: allRows, tiles };
  return { narrowRows: won ?? tileRows.findLast((rows) => rows < compared[0]!)!, tiles };
}

function candidatesOn({ kernels }: Device): Omit<Timing, "microseconds">[] {
  if (kernels!.family === "generic")
    return genericRouteRows.flatMap((rows) => (["narrow", "wide"] as const).map((route) => ({ rows, route })));
  return [
    ...[...new Set([...tileRows, ...routeRows])].map((rows) => ({ rows, route: "narrow" as const })),
    ...tileRows.flatMap((rows) => tileWarps.map((warps) => ({ rows, route: "narrow" as const, warps }))),
    ...routeRows.map((rows) => ({ rows, route: "wide" as const })),
  ];
}

/** Gives nothing for a product that has only one route on this device. */
export async function tuneProduct(
  device: Device,
  { width, matrices, maxRows = Number.POSITIVE_INFINITY }: ProductShape & { readonly maxRows?: number },
): Promise<TunedProduct | undefined> {
  const specOf = ({ type, height, productOnly = true }: (typeof matrices)[number]): TensorSpec => ({
    type,
    shape: [width, height],
    productOnly,
  });
  const packed = matrices.filter((matrix) => isPacked(device, specOf(matrix)));
  if (packed.length === 0) return undefined;

  const random = new Random("tuning");
  const bytes = packed.reduce((sum, { type, height }) => sum + byteSize(type, [width, height]), 0);
  const count = Math.min(Math.ceil(bytesInTurn / bytes), mostCopies);
  const names = Array.from({ length: count }, (_, copy) => packed.map((_, index) => `${copy} ${index}`));
  const specs = names.flatMap((copy) => copy.map((name, index) => [name, specOf(packed[index]!)] as const));
  await using store = await device.allocate(Object.fromEntries(specs));
  const copies = names.map((copy) => copy.map((name) => store.tensors[name]!));
  for (const [index, matrix] of packed.entries()) {
    const { bytes } = await randomMatrix(matrix, width, random);
    for (const copy of copies) await copy[index]!.write(bytes);
  }

  const candidates = candidatesOn(device).filter(({ rows }) => rows <= maxRows);
  const x = random.floats(width * Math.max(0, ...candidates.map(({ rows }) => rows)));
  const timings: Timing[] = [];
  for (const candidate of candidates.toSorted((a, b) => a.rows - b.rows)) {
    const { rows, route, warps } = candidate;
    const hint = { narrowRows: route === "narrow" ? rows : 0, tiles: warps ? [{ rows, warps }] : [] };
    timings.push({ ...candidate, microseconds: await time(device, copies, x, rows, hint) });
  }
  return { tuning: { ...keyOf(width, packed), ...choose(timings) }, timings };
}
