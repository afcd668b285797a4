import { availableParallelism } from "node:os";
import { promisify } from "node:util";
import { ensure, ensureInteger } from "./errors.ts";
import { native } from "./native.ts";

export interface ImageSize {
  readonly width: number;
  readonly height: number;
}

const MAX_SIDE = 2 ** 20;
const MAX_THREADS = 4;

/**
 * Stretches 8-bit RGB, off the event loop, to the very levels that Pillow's bicubic filter gives when it goes across
 * and then down. The result is the bytes of F16 [3, width, height], with values from 0 to 255.
 */
export async function resizeRgb(rgb: Uint8Array, from: ImageSize, to: ImageSize): Promise<Uint8Array> {
  const sides = [from.width, from.height, to.width, to.height];
  for (const side of sides) ensureInteger("a side of an image", side, 1, MAX_SIDE);
  const bytes = 3 * from.width * from.height;
  ensure(rgb.length === bytes, () => `${from.width} × ${from.height} pixels have ${bytes} bytes, not ${rgb.length}`);
  const out = new Uint8Array(6 * to.width * to.height);
  await promisify(native.resize)(rgb, Int32Array.from(sides), out, Math.min(availableParallelism(), MAX_THREADS));
  // Using `rgb` here also keeps it alive for the native thread.
  ensure(rgb.length > 0, () => "the pixels were detached while they were being resized");
  return out;
}
