// A thread that compiles JSON Schemas with XGrammar and follows answers through them. `schemas.ts` drives it.
import { createRequire } from "node:module";
import { workerData } from "node:worker_threads";
import type * as XGrammar from "@mlc-ai/web-xgrammar";
import { RequestError } from "../../errors.ts";
import { serveCalls } from "../threads/worker-client.ts";
import type { Setup } from "./masks.ts";
import type { Order } from "./schemas.ts";

/**
 * White space between the parts of JSON is bounded, or a model could write it for ever. It stands in each place: as
 * one shared rule that can be empty, it makes XGrammar's matcher accept lists without their commas.
 */
const GAP = String.raw`[ \n\t]{0,12}`;

// XGrammar reports a bad schema by printing the cause and aborting.
let printed = "";
console.error = console.warn = (line: unknown): void => {
  if (String(line).startsWith("[FATAL]"))
    printed = String(line).replace(/^.*?:\d+: (Check failed: .* is false: )?/, "");
};

// Its file is a script that expects CommonJS's names, in a package that calls it a module.
const resolver = createRequire(import.meta.url);
Object.assign(globalThis, { require: resolver, __filename: resolver.resolve("@mlc-ai/web-xgrammar") });
await import("@mlc-ai/web-xgrammar");
const { Grammar, GrammarCompiler, GrammarMatcher, TokenizerInfo }: typeof XGrammar = Reflect.get(
  globalThis,
  "xgrammar",
);

const { tokens, size, stopTokens }: Setup = workerData;
const vocabulary = await TokenizerInfo.createTokenizerInfo(tokens, "byte_level", false, size, stopTokens);
const compiler = await GrammarCompiler.createGrammarCompiler(vocabulary, false);
const compiled = new Map<string, XGrammar.CompiledGrammar>();
const matchers = new Map<number, XGrammar.GrammarMatcher>();

/** What a JSON string can't hold unescaped. */
const UNQUOTABLE = String.raw`\0-\x1f\"\\`;

/**
 * XGrammar lets strings with a length or a pattern hold anything, which is no JSON. And it reads back a `\x` escape
 * together with any hexadecimal letters after it.
 */
function mended(rules: string): string {
  const mendClass = (text: string): string => {
    if (text === String.raw`[ \n\t]*`) return GAP;
    if (text.startsWith("[^")) return `[^${UNQUOTABLE}${text.slice(2)}`;
    const anything = text.replace(String.raw`[\0-\U0010ffff]`, () => `[^${UNQUOTABLE}]`);
    return anything.replace(String.raw`\f\n\r\t\v \xa0`, " ");
  };
  return rules
    .replace(/"(?:\\.|[^"\\])*"|(\[(?:\\.|[^\]\\])*\]\*?)/g, (text, isClass) => (isClass ? mendClass(text) : text))
    .replace(/\\(?:x(..)|.)/g, (text, hex) => (hex ? `\\u00${hex}` : text));
}

async function compile(schema: string, endings: readonly string[]): Promise<XGrammar.CompiledGrammar> {
  const grammar = await Grammar.fromJSONSchema(schema);
  const rules = mended(grammar.toString());
  grammar.dispose();
  const ending = endings.map((text) => JSON.stringify(text)).join(" | ") || '""';
  return compiler.compileGrammar(`${rules}\nwhole ::= root (${ending})`, "whole");
}

async function execute(order: Order): Promise<Int32Array | undefined> {
  if (order.type === "forget") {
    compiled.get(order.key)?.dispose();
    compiled.delete(order.key);
    return undefined;
  }
  if (order.type === "start") {
    const { key, schema, endings } = order;
    compiled.set(key, compiled.get(key) ?? (await compile(schema, endings)));
    matchers.set(
      order.run,
      await GrammarMatcher.createGrammarMatcher(compiled.get(key)!, undefined, endings.length > 0),
    );
  }
  const matcher = matchers.get(order.run);
  if (order.type === "end") {
    matcher?.dispose();
    matchers.delete(order.run);
    return undefined;
  }
  if (order.type === "token" && !matcher!.acceptToken(order.token))
    throw new Error(`token ${order.token} breaks the schema`);
  return matcher!.isTerminated() ? undefined : matcher!.getNextTokenBitmask();
}

serveCalls((order: Order) => {
  printed = "";
  return execute(order).catch((error: Error) => Promise.reject(new RequestError("format", printed || error.message)));
});
