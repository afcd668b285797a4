import type { Parse, Scanner } from "./scanner.ts";

export interface CallWriter {
  /** Returns false if this name can't be called here, in which case the markup is text. */
  start(name: string): boolean;
  /** Appends to the call's arguments. */
  write(json: string): void;
  typesOf(parameter: string): ReadonlySet<string>;
}

/** Parses what is between a call's outer tags. "none": it was not a call, and nothing was written. */
export type CallReader = (scanner: Scanner, call: CallWriter) => Parse<"none" | "truncated" | "complete">;
