import { hash } from "node:crypto";

/** Returns a whole number from 0 to `bound - 1`. */
export type Random = (bound: number) => number;

/** The same key gives the same numbers. */
export function randomOf(...key: unknown[]): Random {
  let state = hash("sha256", key.join(), "buffer").readUInt32LE();
  return (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}
