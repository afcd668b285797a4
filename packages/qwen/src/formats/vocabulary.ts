/** GGUF's token types. A tag is an added token that is part of the model's text, such as `<think>`. */
export const TokenKind = { normal: 1, control: 3, tag: 4, padding: 5 } as const;

const byteLevel = (useRegex: boolean) => ({
  type: "ByteLevel",
  add_prefix_space: false,
  trim_offsets: false,
  use_regex: useRegex,
});

/** `letter` and `word` differ between the Qwen generations in whether combining marks belong to a word. */
function qwenPipeline(letter: string, word: string) {
  const pattern = [
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)",
    String.raw`[^\r\n\p{L}\p{N}]?${letter}+`,
    String.raw`\p{N}`,
    String.raw` ?[^\s${word}\p{N}]+[\r\n]*`,
    String.raw`\s*[\r\n]+|\s+(?!\S)|\s+`,
  ].join("|");
  const split = { type: "Split", pattern: { Regex: pattern }, behavior: "Isolated", invert: false };
  return { normalizer: { type: "NFC" }, pretokenizers: [split, byteLevel(false)] };
}

/** The normaliser and pre-tokenizers, as tokenizer.json writes them, for each value of `tokenizer.ggml.pre`. */
export const PIPELINES = {
  qwen2: qwenPipeline(String.raw`\p{L}`, String.raw`\p{L}`),
  qwen35: qwenPipeline(String.raw`[\p{L}\p{M}]`, String.raw`\p{L}\p{M}`),
  smollm: { normalizer: null, pretokenizers: [{ type: "Digits", individual_digits: true }, byteLevel(true)] },
};

/** A byte-level BPE vocabulary. */
export interface Vocabulary {
  readonly pipeline: keyof typeof PIPELINES;
  /** By id. Normal tokens are in the byte-level alphabet; added ones are plain text. */
  readonly tokens: readonly string[];
  readonly kinds: readonly number[];
  /** Each is two tokens with a space between them. */
  readonly merges: readonly string[];
  readonly bos?: number;
  readonly eos?: number;
  /** Whether a plain prompt starts with `bos`. A chat's template decides that for itself. */
  readonly addBos: boolean;
}

/** Files often declare only one of the two tokens with which these models end a text. */
export function stopTokens(vocabulary: Vocabulary, declared: readonly (number | undefined)[]): Set<number> {
  const { tokens, kinds, eos } = vocabulary;
  const usual = ["<|im_end|>", "<|endoftext|>"].map((text) => tokens.indexOf(text));
  const ids = [eos, ...declared, ...usual.filter((id) => kinds[id] === TokenKind.control)];
  return new Set(ids.filter((id) => id !== undefined));
}
