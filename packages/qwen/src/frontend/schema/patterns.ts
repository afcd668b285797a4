// A schema's patterns are ECMAScript's, and match anywhere in a string. llguidance takes Rust's, in which `.`, `\s`,
// `\d` and classes mean something else, and which can't look around. What is printed here means the same in both.
import { type AST, RegExpParser } from "@eslint-community/regexpp";
import { SchemaError } from "./error.ts";

const parser = new RegExpParser({ ecmaVersion: 2024 });
const MAX_PATTERN_LENGTH = 2 ** 17;

export const ANY_CHARACTER = String.raw`[\s\S]`;
const ANY_TEXT = `${ANY_CHARACTER}*`;
const NOTHING = String.raw`[^\s\S]`;
const SETS = {
  digit: [[0x30, 0x39]],
  word: [
    [0x30, 0x39],
    [0x41, 0x5a],
    [0x5f, 0x5f],
    [0x61, 0x7a],
  ],
  space: [[9, 13], [32], [0xa0], [0x1680], [0x2000, 0x200a], [0x2028, 0x2029], [0x202f], [0x205f], [0x3000], [0xfeff]],
  lineEnd: [[10], [13], [0x2028, 0x2029]],
} satisfies Record<string, [number, number?][]>;

function character(code: number): string {
  return code < 128 && /\w/.test(String.fromCharCode(code)) ? String.fromCharCode(code) : `\\u{${code.toString(16)}}`;
}

/** Rust has no surrogates, and neither has the text that a model writes. */
function range(from: number, to = from): string {
  const isSurrogate = (code: number): boolean => code >= 0xd800 && code <= 0xdfff;
  const [first, last] = [isSurrogate(from) ? 0xe000 : from, isSurrogate(to) ? 0xd7ff : to];
  return first > last ? "" : first === last ? character(first) : `${character(first)}-${character(last)}`;
}

function ranges(set: readonly (readonly [number, number?])[], negate: boolean): string {
  if (!negate) return set.map(([from, to]) => range(from, to)).join("");
  const starts = [0, ...set.map(([from, to]) => (to ?? from) + 1)];
  return starts.map((start, index) => range(start, (set[index]?.[0] ?? 0x110000) - 1)).join("");
}

/** What stands for the node between the brackets of a class. */
function classMember(node: AST.Node): string {
  if (node.type === "Character") return range(node.value);
  if (node.type === "CharacterClassRange") return range(node.min.value, node.max.value);
  if (node.type !== "CharacterSet" || node.kind === "property") return node.raw;
  return node.kind === "any" ? ranges(SETS.lineEnd, true) : ranges(SETS[node.kind], node.negate);
}

/** For masks, an assertion is left out and a backreference matches anything. Both only let more text match. */
function print(node: AST.Element, forMasks: boolean): string {
  const choice = (alternatives: AST.Alternative[]): string =>
    alternatives.map(({ elements }) => elements.map((element) => print(element, forMasks)).join("")).join("|");
  switch (node.type) {
    case "Group":
      return `(?:${choice(node.alternatives)})`;
    case "CapturingGroup":
      return `(${forMasks ? "?:" : node.name ? `?<${node.name}>` : ""}${choice(node.alternatives)})`;
    case "Quantifier":
      return `(?:${print(node.element, forMasks)}){${node.min},${node.max === Infinity ? "" : node.max}}`;
    case "Backreference":
      return forMasks ? ANY_TEXT : node.raw;
    case "Assertion":
      if (forMasks || !("alternatives" in node)) return forMasks ? "" : node.raw;
      return `(?${node.kind === "lookbehind" ? "<" : ""}${node.negate ? "!" : "="}${choice(node.alternatives)})`;
    default: {
      const members = (node.type === "CharacterClass" ? node.elements : [node]).map(classMember).join("");
      const negate = node.type === "CharacterClass" && node.negate;
      return members ? `[${negate ? "^" : ""}${members}]` : negate ? ANY_CHARACTER : NOTHING;
    }
  }
}

/** The same pattern in a form that compiles with the `u` flag. Python's anchors and named groups are understood too. */
export function unicodePattern(given: string): string {
  if (given.length > MAX_PATTERN_LENGTH) throw new SchemaError(`a "pattern" has over ${MAX_PATTERN_LENGTH} characters`);
  const python: Record<string, string> = { "\\A": "^", "\\Z": "$", "\\z": "$", "(?P<": "(?<" };
  const source = given.replace(/\\.|\(\?P</gs, (text) => python[text] ?? text);
  try {
    parser.parsePattern(source, 0, source.length, { unicode: true });
    return source;
  } catch {
    // Without the flag, needless escapes such as `\-` and lone braces are legal, and schemas often have them.
    try {
      const { alternatives } = parser.parsePattern(source, 0, source.length, { unicode: false });
      return print({ type: "Group", alternatives } as AST.Group, false);
    } catch (error) {
      throw new SchemaError(`a "pattern" is not ECMAScript's: ${(error as Error).message.slice(-200)}`);
    }
  }
}

const isAnchor = (node: AST.Element | undefined, kind: "start" | "end"): boolean =>
  node?.type === "Assertion" && node.kind === kind;

/** Adds any text before and after a sequence, on each open side that the sequence or its groups don't anchor. */
function padded(elements: readonly AST.Element[], openStart: boolean, openEnd: boolean): string {
  if (isAnchor(elements[0], "start")) return padded(elements.slice(1), false, openEnd);
  if (isAnchor(elements.at(-1), "end")) return padded(elements.slice(0, -1), openStart, false);
  if (elements.length === 0) return openStart || openEnd ? ANY_TEXT : "";
  const parts = elements.map((node, index) => {
    const [before, after] = [openStart && index === 0, openEnd && index === elements.length - 1];
    if (node.type === "Group" || node.type === "CapturingGroup")
      return `(?:${node.alternatives.map((inner) => padded(inner.elements, before, after)).join("|")})`;
    return (before ? ANY_TEXT : "") + print(node, true) + (after ? ANY_TEXT : "");
  });
  return parts.join("");
}

/**
 * Regular expressions for whole strings, all of which match whatever the pattern matches. The first is the pattern's
 * own text, and each other is a look-ahead at its start. They are exact unless it has further assertions.
 */
export function maskPatterns(pattern: string): string[] {
  const { alternatives } = parser.parsePattern(pattern, 0, pattern.length, { unicode: true });
  const whole = (options: AST.Alternative[], openStart: boolean): string =>
    `(?:${options.map(({ elements }) => padded(elements, openStart, true)).join("|")})`;
  const patterns = [whole(alternatives, true)];
  const { elements } = alternatives[0]!;
  for (const node of alternatives.length === 1 ? elements : []) {
    if (node.type !== "Assertion") break;
    if (node.kind === "lookahead" && !node.negate)
      patterns.push(whole(node.alternatives, !isAnchor(elements[0], "start")));
  }
  return patterns;
}
