import { crc32, deflateSync } from "node:zlib";

const SIGNATURE = Buffer.from("\x89PNG\r\n\x1a\n", "latin1");

function chunk(type: string, data: Buffer): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
  bytes.writeUInt32BE(data.length);
  bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
  return bytes;
}

/** Gives a PNG file in 8-bit RGB. `levelAt` gives a value from 0 to 255 for each pixel's red (0), green and blue. */
export function drawPng(
  width: number,
  height: number,
  levelAt: (x: number, y: number, channel: number) => number,
): Buffer {
  // Each line of pixels starts with the number of its filter, and 0 is none.
  const lines = Buffer.alloc(height * (1 + 3 * width));
  for (let y = 0, at = 1; y < height; y++, at++) {
    for (let x = 0; x < width; x++) for (let channel = 0; channel < 3; channel++) lines[at++] = levelAt(x, y, channel);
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
