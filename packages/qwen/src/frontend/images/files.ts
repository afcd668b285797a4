// Reads image files with sharp, which is loaded for the first image. Errors are clauses that follow "the image".
import { resizeRgb } from "@luce/ggml";
import type { Sharp, SharpOptions } from "sharp";
import { type Grid, type Pixels, TOKEN_SIDE } from "../../models/vision-grid.ts";

export const MAX_IMAGE_BYTES = 20 * 2 ** 20;
const MAX_PIXELS = 2 ** 26;
/** Transformers' limit. */
const MAX_ASPECT_RATIO = 200;

/** PNG, JPEG, GIF and WebP. libvips reads many more formats, SVG among them, which stay out of a client's reach. */
const SIGNATURE = /^(\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP)/s;

/** A file that can't be used. */
export class BadImage extends Error {}

function damaged(error: Error): never {
  throw new BadImage(`is damaged (${error.message.split("\n")[0]})`);
}

/** Colour profiles are ignored, as Pillow ignores them. An animation gives its first frame. */
async function open(file: Uint8Array, options: SharpOptions = {}): Promise<Sharp> {
  const { default: sharp } = await import("sharp").catch((error: Error) => {
    throw new BadImage(`can't be read, since the package sharp did not load (${error.message.split("\n")[0]})`);
  });
  return sharp(file, { autoOrient: true, ignoreIcc: true, failOn: "error", limitInputPixels: false, ...options });
}

/** Checks the limits from the header alone, and gives the size of the upright image. */
export async function measure(file: Uint8Array): Promise<{ width: number; height: number }> {
  if (!SIGNATURE.test(String.fromCharCode(...file.subarray(0, 12)))) {
    throw new BadImage("is not a PNG, JPEG, WebP or GIF file");
  }
  const { width, height } = (await (await open(file)).metadata().catch(damaged)).autoOrient;
  if (width * height > MAX_PIXELS) {
    throw new BadImage(`has ${width} × ${height} pixels, and the limit is ${MAX_PIXELS} in all; scale it down`);
  }
  if (Math.max(width / height, height / width) > MAX_ASPECT_RATIO) {
    throw new BadImage(`has ${width} × ${height} pixels; one side may be at most ${MAX_ASPECT_RATIO} times the other`);
  }
  return { width, height };
}

/**
 * What is transparent becomes white. CMYK becomes (1 − C)(1 − K) and so on, as in Pillow, where sharp would use a
 * printer's profile: that is the inverted inks, with the black as their alpha, over black.
 */
async function withoutAlphaOrInks(image: Sharp): Promise<Sharp> {
  if ((await image.metadata()).space !== "cmyk") return image.flatten({ background: "white" });
  const inverted = image.pipelineColourspace("cmyk").toColourspace("cmyk").linear(-1, 255).raw();
  const { data, info } = await inverted.toBuffer({ resolveWithObject: true }).catch(damaged);
  return (await open(data, { raw: { width: info.width, height: info.height, channels: 4 } })).flatten({
    background: "black",
  });
}

/**
 * For a file that `measure` accepts. sharp's resize is not used: where a side grows,
 * as from 1080 to 1088, it samples half a pixel away from where the models' own processor does.
 */
export async function decode(file: Uint8Array, grid: Grid): Promise<Pixels> {
  const image = (await withoutAlphaOrInks(await open(file))).toColourspace("srgb").raw({ depth: "uchar" });
  const { data, info } = await image.toBuffer({ resolveWithObject: true }).catch(damaged);
  const size = { width: TOKEN_SIDE * grid.columns, height: TOKEN_SIDE * grid.rows };
  return { grid, values: await resizeRgb(data, info, size) };
}
