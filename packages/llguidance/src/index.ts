import { loadAddon, type NamedGrammar } from "./addon.ts";
import { type Matcher, wrapMatcher } from "./matcher.ts";

export type { NamedGrammar } from "./addon.ts";
export type { Mask, Matcher } from "./matcher.ts";

export interface Compiler {
  /** Gives a matcher at the start of the first grammar. It rejects with the reason if a grammar is malformed. */
  compile(grammars: readonly NamedGrammar[]): Promise<Matcher>;
  /** Matchers that exist keep working. */
  free(): void;
}

export interface Vocabulary {
  readonly size: number;
  /** Empty for a token that is never allowed. */
  bytes(token: number): Uint8Array;
  /** No text matches a special token. A grammar names it, as `<think>` or by id as `<[151667]>`. */
  isSpecial(token: number): boolean;
  /** At least one. */
  readonly stopTokens: readonly number[];
}

/** llguidance knows a special token by this first byte, which UTF-8 never has. */
const SPECIAL_MARKER = 0xff;

/** Indexes a vocabulary, which takes a second or two for a large one. It rejects if the addon is not built. */
export async function createCompiler(vocabulary: Vocabulary): Promise<Compiler> {
  const addon = loadAddon();
  const bytes: number[] = [];
  const ends = Uint32Array.from({ length: vocabulary.size }, (_, token) => {
    if (vocabulary.isSpecial(token)) bytes.push(SPECIAL_MARKER);
    for (const byte of vocabulary.bytes(token)) bytes.push(byte);
    return bytes.length;
  });
  const native = await addon.createCompiler(Uint8Array.from(bytes), ends, vocabulary.stopTokens);
  const recentMasks = new Map<string, Int32Array>();
  return {
    compile: async (grammars) => wrapMatcher(await native.compile(grammars), recentMasks),
    free: () => native.free(),
  };
}
