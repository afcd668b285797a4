// Tells a tag that the model wrote as its token from the same characters spelled in several, which are text.

/** Goes before a tag's token in the parser's input. It is half of a surrogate pair, so decoded text never has it. */
const MARK = "\uD800";

const SPELLINGS = {
  think: "<think>",
  thinkEnd: "</think>",
  call: "<tool_call>",
  callEnd: "</tool_call>",
} as const;

/** Each tag as the parser sees it: marked if the vocabulary has a token for it, and otherwise as it is spelled. */
export type Tags = Readonly<Record<keyof typeof SPELLINGS, string>>;

export function tagsOf(hasToken: (text: string) => boolean): Tags {
  const entries = Object.entries(SPELLINGS).map(([name, text]) => [name, hasToken(text) ? MARK + text : text]);
  return Object.fromEntries(entries);
}

export const isTag = (text: string): boolean => Object.values<string>(SPELLINGS).includes(text);

export const unmarked = (text: string): string => text.replace(/\uD800/gu, "");

/** Marks the tags in one token's text. The pre-tokenizer splits at brackets, so no ordinary token holds a whole tag. */
export function marked(token: string, tags: Tags): string {
  if (!token.includes("<")) return token;
  return Object.values(tags).reduce((text, tag) => text.replaceAll(unmarked(tag), tag), token);
}
