import type { ValueSchema } from "../json/value-schema.ts";
import type { Parse, Scanner } from "./scanner.ts";

/** A call whose name has been read. It stays unseen by the client until it streams or ends. */
export interface CallWriter {
  readonly parameters: ValueSchema;
  /** A grammar has shaped the call, so it has no slips to mend, and what looks like one is part of a value. */
  readonly constrained: boolean;
  /** Appends to the call's arguments. */
  write(json: string): void;
  /** Like `write`, for a value that may be long: from here on, the client sees the call as it is written. */
  stream(json: string): void;
}

/**
 * Parses what is between a call's outer tags, and returns whether that was a whole call. `begin` returns undefined if
 * the name can't be called here.
 */
export type CallReader = (scanner: Scanner, begin: (name: string) => CallWriter | undefined) => Parse<boolean>;

/** The text as it stands inside a JSON string. */
export const escaped = (text: string): string => JSON.stringify(text).slice(1, -1);
