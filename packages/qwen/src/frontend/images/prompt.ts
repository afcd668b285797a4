// Turns a rendered chat, which has one placeholder for each image, into a prompt with a row for each of their tokens.
import { hash } from "node:crypto";
import { type Grid, tokensIn } from "../../models/vision-grid.ts";
import type { DeferredEmbeddings, Prompt } from "../../scheduler/prompt.ts";

export interface PromptImage {
  readonly grid: Grid;
  /** SHA-256, in hexadecimal. */
  readonly digest: string;
  readonly produce: DeferredEmbeddings["produce"];
}

/**
 * Rows take the words of a hash in turn, with the sign bit set so that none is the key of a token. The hash covers the
 * grid, since a cache on disk may come from a process that scaled the same file to another size.
 */
function cacheKeysOf({ grid, digest }: PromptImage): Int32Array {
  const words = hash("sha256", `${digest} ${grid.rows} ${grid.columns}`, "buffer");
  return new Int32Array(tokensIn(grid)).map((_, row) => words.readInt32LE((4 * row) % words.length) | (1 << 31));
}

/**
 * In an image that starts at RoPE position p, row r and column c have (time, height, width) = (p, p + r, p + c). The
 * text after it goes on from p + max(rows, columns).
 */
export function promptWithImages(
  rendered: readonly number[],
  placeholder: number,
  images: readonly PromptImage[],
): Required<Omit<Prompt, "embeddings">> {
  const length = images.reduce((sum, { grid }) => sum + tokensIn(grid) - 1, rendered.length);
  const [ropePositions, cacheKeys] = [new Int32Array(3 * length), new Int32Array(length)];
  const tokens: number[] = [];
  const deferred: DeferredEmbeddings[] = [];
  let position = 0;
  const add = (token: number, key: number, row: number, column: number): void => {
    const at = tokens.push(token) - 1;
    cacheKeys[at] = key;
    ropePositions[at] = position;
    ropePositions[length + at] = position + row;
    ropePositions[2 * length + at] = position + column;
  };
  for (const token of rendered) {
    if (token !== placeholder) {
      add(token, token, 0, 0);
      position++;
      continue;
    }
    const image = images[deferred.length]!;
    const { rows, columns } = image.grid;
    deferred.push({ start: tokens.length, count: rows * columns, produce: image.produce });
    for (const [at, key] of cacheKeysOf(image).entries()) add(token, key, Math.floor(at / columns), at % columns);
    position += Math.max(rows, columns);
  }
  return { tokens, deferred, ropePositions, cacheKeys };
}
