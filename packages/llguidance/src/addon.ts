// The whole surface of the addon in `crate`. Each promise is computed on a thread that no other call is waiting for.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { BUILT_ADDON, PREBUILT_ADDON } from "./paths.ts";

export interface MaskHeader {
  /** Equal for masks that allow the same tokens. */
  readonly hash: string;
  readonly forced: readonly number[];
  readonly ended: boolean;
}

export interface NativeMatcher {
  advance(tokens: readonly number[]): Promise<[MaskHeader]>;
  lookAhead(drafts: readonly number[]): Promise<MaskHeader[]>;
  /** A copy of one of the masks that the last call computed. */
  words(index: number): Int32Array;
  fork(text: string): Promise<NativeMatcher | null>;
  free(): void;
}

export interface NamedGrammar {
  /** Other grammars refer to it as `@name`. */
  readonly name: string;
  readonly lark: string;
}

interface NativeCompiler {
  compile(grammars: readonly NamedGrammar[]): Promise<NativeMatcher>;
  free(): void;
}

interface Addon {
  /** `bytes` holds all tokens in the order of their ids, and `ends` the offset after each. */
  createCompiler(bytes: Uint8Array, ends: Uint32Array, stopTokens: readonly number[]): Promise<NativeCompiler>;
}

export function loadAddon(): Addon {
  try {
    return createRequire(import.meta.url)(existsSync(BUILT_ADDON) ? BUILT_ADDON : PREBUILT_ADDON);
  } catch (cause) {
    const rebuild = "`pnpm build` in a checkout or `npm rebuild @luce/llguidance` in a project";
    throw new Error(`llguidance is not built for this machine; install Rust 1.88 or later, then run ${rebuild}`, {
      cause,
    });
  }
}
