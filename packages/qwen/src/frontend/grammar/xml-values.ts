// A parameter's value in an XML call, up to its closing tag. Strings are raw there, and other values are JSON.
import type { TextGrammar } from "../../api.ts";
import { typeOf } from "../json/values.ts";
import type { Precision } from "../schema/mask-schema.ts";
import { ANY, lengthPattern, type Option, type Shape, type StringOption } from "../schema/shapes.ts";
import { anyOf, type LarkWriter, literal, regex, textTerminal } from "./lark.ts";

const CLOSE = "</parameter>";
/** Counting more characters while it watches for the closing tag takes llguidance past its limits. */
const MAX_EXACT_LENGTH = 256;
const LOOSE_CLOSE = regex(`\n?${CLOSE}`);

/**
 * Any text up to the first closing tag. It is spelled out, because llguidance walks the whole vocabulary for each mask
 * of a lazy or negated expression, which takes milliseconds.
 */
const FREE_TEXT = (() => {
  const letters = [...CLOSE.slice(1)];
  const partial = `<${letters.slice(0, -1).reduceRight((rest, letter) => `(?:${letter}${rest})?`, "")}`;
  const mismatch = `<${letters.reduceRight((rest, letter) => `(?:[^<${letter}]${rest && `|${letter}${rest}`})`, "")}`;
  return regex(`(?:[^<]|(?:${partial})*${mismatch})*(?:${partial})*${CLOSE}`);
})();

/**
 * How a value of each other type begins. A raw string must not begin so where that type is allowed too: the parser
 * would read it as that type, and llguidance's lexer, which takes the longest match, would never leave the string.
 */
const JSON_STARTS: Record<string, string> = {
  null: String.raw`(?:null|None)\s*(?:\n|${CLOSE})`,
  boolean: String.raw`(?:[tT]rue|[fF]alse)\s*(?:\n|${CLOSE})`,
  number: String.raw`-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?\s*(?:\n|${CLOSE})`,
  array: String.raw`\[[\s"0-9\-\[\]{tfn]`,
  object: String.raw`\{[\s"}]`,
};

const isString = (value: unknown): value is string => typeof value === "string";

function typesOf(option: Option): string[] {
  return option.type === "enum" ? option.values.map(typeOf) : [option.type === "integer" ? "number" : option.type];
}

/** A string that matches the terminal, then a line end and the closing tag, which the string must not hold. */
const closed = (terminal: string): string => `((${terminal} ${literal(`\n${CLOSE}`)}) & ${FREE_TEXT})`;

/** The string and its closing tag. A lazy terminal leaves a closing tag inside the string to validation. */
function stringTerminal(option: StringOption, precision: Precision): { terminal: string; lazy?: true } {
  const { min, max } = option;
  const patterns = precision === "exact" ? option.patterns : [];
  if (patterns.length === 0 && max === Infinity) {
    const tooShort = regex(`${lengthPattern({ min: 0, max: min - 1 })}\n?${CLOSE}`);
    return { terminal: min > 0 ? `(${FREE_TEXT} & ~${tooShort})` : FREE_TEXT };
  }
  const all = `(${[...patterns, ...(min > 0 || max < Infinity ? [lengthPattern(option)] : [])].map(regex).join(" & ")})`;
  if (Math.max(min, max === Infinity ? 0 : max) <= MAX_EXACT_LENGTH) return { terminal: closed(all) };
  return { terminal: `(${all} ${literal(`\n${CLOSE}`)})`, lazy: true };
}

export function xmlValue(writer: LarkWriter, shape: Shape, precision: Precision): string {
  if (shape === ANY) return writer.terminal(FREE_TEXT);
  const strings: ReturnType<typeof stringTerminal>[] = [];
  const others: Option[] = [];
  for (const option of shape.options) {
    if (option.type === "string") strings.push(stringTerminal(option, precision));
    else if (option.type === "enum") {
      const [texts, values] = [option.values.filter(isString), option.values.filter((value) => !isString(value))];
      if (texts.length > 0) strings.push({ terminal: closed(anyOf(texts.map(literal))) });
      if (values.length > 0) others.push({ type: "enum", values });
    } else others.push(option);
  }
  // Null and the booleans are valid whenever the parser reads them, so free text may spell them.
  const isFree = strings.some(({ terminal }) => terminal === FREE_TEXT);
  if (isFree && others.every(({ type }) => type === "null" || type === "boolean")) return writer.terminal(FREE_TEXT);
  const starts = [...new Set(others.flatMap(typesOf))].map((type) => JSON_STARTS[type]).join("|");
  const notJson = starts && ` & ~${regex(String.raw`\s*(?:${starts})(?s:.*)`)}`;
  return anyOf([
    ...strings.map(({ terminal, lazy }) => writer[lazy ? "lazyTerminal" : "terminal"](terminal + notJson)),
    ...(others.length > 0 ? [`${writer.json({ options: others }, precision)} ${LOOSE_CLOSE}`] : []),
  ]);
}

/** A string that has a grammar of its own. */
export function xmlText(writer: LarkWriter, grammar: TextGrammar): string {
  return "lark" in grammar ? `${writer.text(grammar)} ${LOOSE_CLOSE}` : writer.terminal(closed(textTerminal(grammar)));
}
