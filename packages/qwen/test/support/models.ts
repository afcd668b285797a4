import { createHash } from "node:crypto";
import { expect } from "vitest";
import { ModelError } from "../../src/errors.ts";

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** A description as plain data, with a hash in place of each weight's bytes. */
export async function contents({ config, weights }) {
  const entries = [...weights].map(async ([name, { type, shape, read }]) => [
    name,
    [type, shape, sha256(await read())],
  ]);
  return { config, weights: Object.fromEntries(await Promise.all(entries)) };
}

export async function floats(weight) {
  return new Float32Array(new Uint8Array(await weight.read()).buffer);
}

export async function expectModelError(promise, message) {
  await expect(promise).rejects.toThrow(message);
  await expect(promise).rejects.toBeInstanceOf(ModelError);
}

/** Gathers a request's events. */
export async function gather(events) {
  const all = await Array.fromAsync(events);
  const pieces = all.filter(({ type }) => type === "text");
  const text = pieces.map((piece) => piece.text).join("");
  return { all, pieces, text, tokens: pieces.map(({ token }) => token), ...all.at(-1) };
}
