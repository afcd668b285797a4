import type { MaskHeader, NativeMatcher } from "./addon.ts";

export interface Mask {
  /**
   * Token t is allowed if bit t % 32 of word t / 32 is set. Stop tokens are allowed where the text can end.
   * Equal masks share their array, so it must not be changed.
   */
  readonly allowed: Int32Array;
  /** One tokenization of the text that must come next. The mask allows the others too. */
  readonly forced: readonly number[];
  /** The text is complete and can't go on, so only stop tokens are allowed. */
  readonly ended: boolean;
}

/** A position in a grammar. Wait for each call to settle before the next. */
export interface Matcher {
  /** Consumes the tokens, and gives the mask for the next one. It rejects if a token is not allowed. */
  advance(tokens: readonly number[]): Promise<Mask>;
  /** The mask after each draft, up to the first that is not allowed or is a stop token. The position stays. */
  lookAhead(drafts: readonly number[]): Promise<Mask[]>;
  /** An independent matcher that has consumed the text, or null if the grammar does not allow it. Forks may overlap. */
  fork(text: string): Promise<Matcher | null>;
  free(): void;
}

const MAX_RECENT_MASKS = 256;

/**
 * `recent` holds masks by their hash, least recently used first. Few masks are distinct, and a new array for each
 * token would cause a full garbage collection every thousand tokens or so.
 */
export function wrapMatcher(native: NativeMatcher, recent: Map<string, Int32Array>): Matcher {
  const toMask = ({ hash, forced, ended }: MaskHeader, index: number): Mask => {
    const allowed = recent.get(hash) ?? native.words(index);
    recent.delete(hash);
    recent.set(hash, allowed);
    if (recent.size > MAX_RECENT_MASKS) recent.delete(recent.keys().next().value!);
    return { allowed, forced, ended };
  };
  return {
    advance: async (tokens) => toMask((await native.advance(tokens))[0], 0),
    lookAhead: async (drafts) => (await native.lookAhead(drafts)).map(toMask),
    fork: (text) => native.fork(text).then((fork) => fork && wrapMatcher(fork, recent)),
    free: () => native.free(),
  };
}
