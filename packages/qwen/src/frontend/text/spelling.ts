/** What a template needs of a tokenizer, as data that can go to another thread. */
export interface Spelling {
  readonly bos: string;
  readonly eos: string;
  /** Matches the first character of an added token. */
  readonly start: RegExp;
  /** Breaks up the spelling of an added token, and is dropped before merging. No input can guess it. */
  readonly mark: string;
}

/** Makes the tokenizer read the spellings of added tokens as ordinary text. */
export function literal(text: string, { start, mark }: Spelling): string {
  return text.replace(start, `$&${mark}`);
}
