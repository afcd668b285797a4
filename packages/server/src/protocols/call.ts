import type { Model } from "@luce/qwen";
import type { RequestDefaults } from "./defaults.ts";
import type { Store } from "./store.ts";

/** One request, with all that a protocol needs to answer it. */
export interface Call {
  readonly model: Model;
  /** The body, and the text that it was parsed from. */
  readonly json: unknown;
  readonly source: string;
  readonly signal: AbortSignal;
  readonly defaults: RequestDefaults;
  /** The hosts whose URLs may stand for images. */
  readonly imageHosts: readonly string[];
  /** Holds only what was stored with the same API key. */
  readonly store: Store;
  /** Is told of each part of the request that is not acted on, as in `the field "user"`. */
  onPassedOver(what: string): void;
}
