// A made-up screenshot: dark words on panels of plain colour. It packs and unpacks about as a real one does.
import { crc32, deflateSync } from "node:zlib";
import type { Random } from "../random.ts";

const [GLYPH_WIDTH, GLYPH_HEIGHT, GLYPHS] = [8, 16, 64];
const PANEL_WIDTH = 480;
const SIGNATURE = Buffer.from("\x89PNG\r\n\x1a\n", "latin1");

function chunk(type: string, data: Buffer): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
  bytes.writeUInt32BE(data.length);
  bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
  return bytes;
}

/** Gives a PNG file in 8-bit RGB. */
export function screenshot(width: number, height: number, random: Random): Buffer {
  const columns = Math.ceil(width / GLYPH_WIDTH);
  const font = random.bytes(GLYPHS * GLYPH_HEIGHT);
  const text = random.bytes(columns * Math.ceil(height / GLYPH_HEIGHT));
  const tints = random.bytes(3 * Math.ceil(width / PANEL_WIDTH));
  // Each line of pixels starts with the number of its filter, and 0 is none.
  const lines = Buffer.alloc(height * (1 + 3 * width));
  for (let y = 0, at = 1; y < height; y++, at++) {
    for (let x = 0; x < width; x++) {
      const glyph = text[Math.floor(y / GLYPH_HEIGHT) * columns + Math.floor(x / GLYPH_WIDTH)]!;
      const inked =
        glyph < 2 * GLYPHS && (font[(glyph % GLYPHS) * GLYPH_HEIGHT + (y % GLYPH_HEIGHT)]! >> (x % GLYPH_WIDTH)) & 1;
      for (let channel = 0; channel < 3; channel++)
        lines[at++] = inked ? 32 : 224 + (tints[3 * Math.floor(x / PANEL_WIDTH) + channel]! >> 3);
    }
  }
  const header = Buffer.from([...Array(8).fill(0), 8, 2, 0, 0, 0]);
  header.writeUInt32BE(width);
  header.writeUInt32BE(height, 4);
  return Buffer.concat([
    SIGNATURE,
    chunk("IHDR", header),
    chunk("IDAT", deflateSync(lines)),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}
