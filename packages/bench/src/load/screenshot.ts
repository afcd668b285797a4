// A made-up screenshot: dark words on panels of plain colour. It packs and unpacks about as a real one does.
import type { Random } from "../random.ts";
import { drawPng } from "./png.ts";

const [GLYPH_WIDTH, GLYPH_HEIGHT, GLYPHS] = [8, 16, 64];
const PANEL_WIDTH = 480;

/** Gives a PNG file in 8-bit RGB. */
export function screenshot(width: number, height: number, random: Random): Buffer {
  const columns = Math.ceil(width / GLYPH_WIDTH);
  const font = random.bytes(GLYPHS * GLYPH_HEIGHT);
  const text = random.bytes(columns * Math.ceil(height / GLYPH_HEIGHT));
  const tints = random.bytes(3 * Math.ceil(width / PANEL_WIDTH));
  return drawPng(width, height, (x, y, channel) => {
    const glyph = text[Math.floor(y / GLYPH_HEIGHT) * columns + Math.floor(x / GLYPH_WIDTH)]!;
    const inked =
      glyph < 2 * GLYPHS && (font[(glyph % GLYPHS) * GLYPH_HEIGHT + (y % GLYPH_HEIGHT)]! >> (x % GLYPH_WIDTH)) & 1;
    return inked ? 32 : 224 + (tints[3 * Math.floor(x / PANEL_WIDTH) + channel]! >> 3);
  });
}
