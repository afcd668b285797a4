/** What a chat template needs to know of the added tokens, as data that can be sent to a worker. */
export interface AddedTokens {
  readonly bos: string;
  readonly eos: string;
  /** Matches the first character of an added token's text. */
  readonly start: RegExp;
  /** Inserted to break up an added token's text, and removed before BPE. It is random, so no input contains it. */
  readonly separator: string;
}

/** Makes the tokenizer encode added tokens in a user's text, such as `<|im_end|>`, as ordinary text. */
export function escapeAddedTokens(text: string, { start, separator }: AddedTokens): string {
  return text.replace(start, `$&${separator}`);
}
