import { crc32 } from "node:zlib";
import sharp from "sharp";
import { expect, test } from "vitest";
import { RequestError } from "../../src/errors.ts";
import { ImageReader } from "../../src/frontend/images/reader.ts";
import { gridFor } from "../../src/models/vision-sizing.ts";
import { sha256 } from "../support/models.ts";
import { drawing, png } from "../support/tiny-vision.ts";
import { files, largestDifference, levelsOf, reference } from "./support.ts";

const reader = new ImageReader(reference.budget);
async function read(file) {
  const pixels = await reader.pixelsOf(await reader.open(await file, "the image"));
  return { grid: pixels.grid, values: levelsOf(pixels) };
}

test.each(reference.sizes)("an image of $size gets the grid that Transformers gives it", ({ size, grid }) => {
  expect(Object.values(gridFor(...size, 4096))).toEqual(grid);
});

test.each([...files.keys()])("drawing %i has the very pixels of Transformers' processor", async (number) => {
  const { grid, values } = await read(files[number]);
  expect(reference.drawings[number]).toMatchObject({
    grid: [grid.rows, grid.columns],
    sha256: sha256(values).slice(0, 16),
  });
});

test("base64 in lines, and a data URL, are the same file", async () => {
  const wrapped = files[0].toString("base64").replace(/.{76}/g, "$&\r\n");
  const opened = [files[0], wrapped, `data:image/gif;base64,${wrapped}`].map((data) => reader.open(data, "the image"));
  for (const { digest } of await Promise.all(opened)) expect(digest).toBe(sha256(files[0]));
});

const flat = (background, channels = 3) => sharp({ create: { width: 256, height: 256, channels, background } });
const [ORANGE, GREY, WHITE] = [
  [240, 120, 20],
  [90, 90, 90],
  [255, 255, 255],
];
const orange = () => flat("rgb(240, 120, 20)");

test.each([
  ["JPEG", orange().jpeg(), ORANGE, 3],
  ["WebP", orange().webp({ lossless: true }), ORANGE, 0],
  ["GIF", orange().gif(), ORANGE, 3],
  ["palette PNG", orange().png({ palette: true }), ORANGE, 3],
  ["16-bit PNG", orange().toColourspace("rgb16").png(), ORANGE, 1],
  ["grey PNG", flat("rgb(90, 90, 90)").toColourspace("b-w").png(), GREY, 1],
  ["16-bit grey PNG", flat("rgb(90, 90, 90)").toColourspace("grey16").png(), GREY, 1],
  ["clear PNG", flat("rgba(0, 0, 0, 0)", 4).png(), WHITE, 0],
  ["clear 16-bit grey PNG", flat("rgba(0, 0, 0, 0)", 4).toColourspace("grey16").png(), WHITE, 0],
  ["half-clear PNG", flat("rgba(0, 0, 0, 0.5)", 4).png(), [127, 127, 127], 1],
])("a %s has its colour", async (_, image, colour, tolerance) => {
  const { values } = await read(image.toBuffer());
  expect(largestDifference(colour, [values[0], values[256], values.at(-1)])).toBeLessThanOrEqual(tolerance);
});

test("a CMYK JPEG has the colour that Pillow makes of its inks", async () => {
  const file = await flat("rgb(120, 60, 30)").toColourspace("cmyk").jpeg().toBuffer();
  const [c, m, y, k] = await sharp(file).pipelineColourspace("cmyk").toColourspace("cmyk").raw().toBuffer();
  const colour = [c, m, y].map((ink) => ((255 - ink) * (255 - k)) / 255);
  const { values } = await read(file);
  expect([k > 0, colour[0] > colour[2]]).toEqual([true, true]);
  expect(largestDifference(colour, [values[0], values[256], values.at(-1)])).toBeLessThan(1);
});

test("an image is turned as its EXIF says", async () => {
  const turned = await read(drawing(320, 256).withMetadata({ orientation: 6 }).png().toBuffer());
  const upright = await read(drawing(320, 256).rotate(90).png().toBuffer());
  expect(turned.grid).toEqual({ rows: 10, columns: 8 });
  expect(sha256(turned.values)).toBe(sha256(upright.values));
});

test("an animation gives its first frame", async () => {
  const frames = await Promise.all([png(256, 256, 0), png(256, 256, 1)]);
  const animation = sharp(frames, { join: { animated: true } }).webp({ lossless: true });
  expect(sha256((await read(animation.toBuffer())).values)).toBe(sha256((await read(frames[0])).values));
});

/** A small PNG whose header claims this size. */
function claiming(width, height) {
  const file = Buffer.from(files[0]);
  file.writeUInt32BE(width, 16);
  file.writeUInt32BE(height, 20);
  file.writeUInt32BE(crc32(file.subarray(12, 29)), 29);
  return file;
}

test.each([
  [/is not a PNG/, Buffer.from('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')],
  [/is not a PNG/, "screenshot.png"],
  [/is not a PNG/, new Uint8Array()],
  [/is damaged/, files[0].subarray(0, 20)],
  [/10000 × 10000 pixels, and the limit/, claiming(10_000, 10_000)],
  [/at most 200 times/, claiming(2010, 10)],
  [/bytes, and the limit/, new Uint8Array(20 * 2 ** 20 + 1)],
])("a file is refused by its header: %s", async (message, file) => {
  const opened = reader.open(file, "the image");
  await expect(opened).rejects.toThrow(message);
  await expect(opened).rejects.toBeInstanceOf(RequestError);
});

test.each(["png", "jpeg"])("a %s that is cut off is refused when it is decoded", async (format) => {
  const whole = await drawing(300, 300).toFormat(format).toBuffer();
  const image = await reader.open(whole.subarray(0, whole.length >> 1), "the image");
  await expect(reader.verify(image)).rejects.toThrow(/^the image is damaged/);
});
