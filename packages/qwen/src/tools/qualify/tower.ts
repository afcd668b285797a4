// The whole vision tower on a device, against its own weights in F32 on the CPU.
import { type Device, DeviceError, fusesFullAttention, openDevice, quantize } from "@luce/ggml";
import type { CheckResult } from "@luce/ggml/checks";
import { asF32 } from "../../formats/weights.ts";
import type { Tower, Weight } from "../../models/description.ts";
import { CHANNELS, type Grid, type Pixels, TOKEN_SIDE, tokensIn } from "../../models/vision-grid.ts";
import { ImageEncoder } from "../../runtime/image-encoder.ts";

/** Not square, and more patches than one span, so that the device takes a wide product and a ragged narrow one. */
const GRID: Grid = { rows: 7, columns: 13 };
const SPAN_PATCHES = 300;
/** With weights of fewer bits than F16 has, ggml rounds the products' inputs as coarsely. */
const BOUNDS = { fine: 1e-3, coarse: 2e-2 };

/** Ramps and hard edges, which differ among the channels. */
async function drawing(): Promise<Pixels> {
  const width = TOKEN_SIDE * GRID.columns;
  const levels = new Float32Array(CHANNELS * TOKEN_SIDE ** 2 * tokensIn(GRID)).map((_, at) => {
    const [x, y] = [Math.floor(at / CHANNELS) % width, Math.floor(at / CHANNELS / width)];
    return [x + 2 * y, 255 * (Math.floor(x / 37) + Math.floor(y / 23)), x * y][at % CHANNELS]! % 256;
  });
  return { grid: GRID, values: await quantize("F16", levels, CHANNELS * width) };
}

function inF32({ config, ends, blocks }: Tower): Tower {
  const convert = (weights: Readonly<Record<string, Weight>>): Record<string, Weight> =>
    Object.fromEntries(Object.entries(weights).map(([name, weight]) => [name, asF32(weight)]));
  return { config, ends: convert(ends), blocks: blocks.map(convert) };
}

/** The normalised mean squared error of each row. It is Infinity where a value is not finite. */
function rowErrors(got: Float32Array, wanted: Float32Array, width: number): number[] {
  return Array.from({ length: wanted.length / width }, (_, row) => {
    let [noise, signal] = [0, 0];
    for (let at = row * width; at < (row + 1) * width; at++) {
      noise += (got[at]! - wanted[at]!) ** 2;
      signal += wanted[at]! ** 2;
    }
    return Number.isFinite(noise) ? noise / signal : Infinity;
  });
}

export async function checkTower(
  device: Device,
  tower: Tower,
  { threads, signal }: { threads?: number; signal?: AbortSignal | undefined },
): Promise<CheckResult> {
  const { width, heads, outputWidth } = tower.config;
  const named = {
    operation: "vision tower",
    shape: `${tower.blocks.length} blocks of ${heads}×${width / heads}, ${GRID.rows}×${GRID.columns} tokens`,
  };
  const weights = [tower.ends, ...tower.blocks].flatMap((part) => Object.values(part));
  const bound = BOUNDS[weights.every(({ type }) => /^F(16|32)$/.test(type)) ? "fine" : "coarse"];
  const isWanted = (): boolean => !signal?.aborted;
  try {
    const image = await drawing();
    await using cpu = await openDevice({ device: "cpu", threads, kernels: false });
    const [got, wanted] = await Promise.all([
      new ImageEncoder(device, tower, { spanPatches: SPAN_PATCHES }).encode(image, isWanted),
      new ImageEncoder(cpu, inF32(tower), { spanPatches: 4 * tokensIn(GRID) }).encode(image, isWanted),
    ]);
    const errors = rowErrors(got, wanted, outputWidth);
    const error = Math.max(...errors);
    const route = fusesFullAttention(device, width / heads) ? "Luce" : "ggml";
    return { ...named, route, error, bound, passed: error <= bound, detail: `row ${errors.indexOf(error)}` };
  } catch (cause) {
    signal?.throwIfAborted();
    const notRun = cause instanceof DeviceError ? cause.kind : "other";
    return { ...named, route: "none", error: Infinity, bound, passed: false, detail: (cause as Error).message, notRun };
  }
}
