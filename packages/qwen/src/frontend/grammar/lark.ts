// Writes grammars in llguidance's dialect of Lark.
import type { NamedGrammar } from "@luce/llguidance";
import type { TextGrammar } from "../../api.ts";
import { maskSchema, type Precision } from "../schema/mask-schema.ts";
import type { Shape } from "../schema/shapes.ts";

export const literal = (text: string): string => JSON.stringify(text).replaceAll("\x7f", "\\u007f");
export const anyOf = (expressions: readonly string[]): string => `(${expressions.join(" | ")})`;

/** In Rust's syntax. */
export function regex(source: string): string {
  // A backslash at the end would escape the closing slash, so it is made an error that llguidance reports.
  const escapes: Record<string, string> = { "/": "\\/", "\n": "\\n", "\\": "\\u{}" };
  return `/${source.replace(/\\.|[/\n\\]/gs, (text) => escapes[text] ?? text) || "(?:)"}/`;
}

/** A choice or a user's regular expression, in which `\d` and `\w` are ASCII, as they are in a schema. */
export function textTerminal(grammar: Exclude<TextGrammar, { lark: string }>): string {
  if ("choice" in grammar) return anyOf(grammar.choice.map(literal));
  const ascii: Record<string, string> = { d: "[0-9]", D: "[^0-9]", w: "[0-9a-zA-Z_]", W: "[^0-9a-zA-Z_]" };
  return regex(grammar.regex.replace(/\\(.)/gs, (text, letter) => ascii[letter] ?? text));
}

/** Each method defines something, once for each distinct body, and returns the expression that refers to it. */
export class LarkWriter {
  readonly #names = new Map<string, string>();
  readonly #lines: string[] = [];
  /** The names of users' grammars, by their text. */
  readonly #nested = new Map<string, string>();

  #define(prefix: string, body: string, attributes = ""): string {
    const key = `${prefix} ${body}`;
    if (!this.#names.has(key)) {
      this.#names.set(key, prefix + this.#lines.length);
      this.#lines.push(`${prefix}${this.#lines.length}${attributes}: ${body}`);
    }
    return this.#names.get(key)!;
  }

  rule(body: string): string {
    return this.#define("r", body);
  }

  /** One regular expression, which may use `&` and `~`. The lexer follows it for as long as it can go on. */
  terminal(body: string): string {
    return this.#define("T", body);
  }

  /** A terminal that ends at its first match. */
  lazyTerminal(body: string): string {
    return this.#define("l", body, "[lazy]");
  }

  /** A rule with a 64-bit parameter. Its alternatives are given its name, so that they can recur. */
  parametricRule(alternatives: (name: string) => readonly string[]): string {
    const name = `p${this.#lines.length}`;
    this.#lines.push(`${name}::_ : ${alternatives(name).join("\n  | ")}`);
    return name;
  }

  json(shape: Shape, precision: Precision): string {
    return this.rule(`%json ${JSON.stringify(maskSchema(shape, precision))}`);
  }

  /** A user's grammar is compiled apart, so its names and its errors' line numbers are its own. */
  text(grammar: TextGrammar): string {
    if (!("lark" in grammar)) return this.terminal(textTerminal(grammar));
    if (!this.#nested.has(grammar.lark)) this.#nested.set(grammar.lark, `user${this.#nested.size}`);
    return `@${this.#nested.get(grammar.lark)}`;
  }

  finish(start: string): NamedGrammar[] {
    const nested = Array.from(this.#nested, ([lark, name]) => ({ name, lark }));
    return [{ name: "answer", lark: [`start: ${start}`, ...this.#lines].join("\n") }, ...nested];
  }
}
