// @ts-nocheck: tests need no annotations.
// Drives the answer parser as a model with Qwen's vocabulary would.
import { expect } from "vitest";
import { AnswerParser } from "../../src/frontend/output/parser.ts";

export const object = (properties, rest) => ({ type: "object", properties, ...rest });
export const tools = [
  { name: "add", parameters: object({ a: { type: "integer" }, b: { type: "integer" } }) },
  { name: "write", parameters: object({ path: { type: "string" }, text: { type: "string" } }) },
];

export const xml = (name, values) =>
  `<tool_call>\n<function=${name}>\n${Object.entries(values)
    .map(([key, value]) => `<parameter=${key}>\n${value}\n</parameter>\n`)
    .join("")}</function>\n</tool_call>`;
export const json = (body) => `<tool_call>\n${body}\n</tool_call>`;
export const ADD = xml("add", { a: 1, b: 2 });
export const ADDED = ["add", '{"a": 1, "b": 2}'];

const TAG = /<\/?(?:think|tool_call)>/g;
/** Stands where a token must end. */
const BREAK = "¦";

/** The text with its tags in ordinary tokens. Elsewhere, a tag is its own token. */
export const spelled = (text) => text.replace(TAG, (tag) => `<${BREAK}${tag.slice(1)}`);
export const plain = (text) => text.replaceAll(BREAK, "");

/** The smallest tokens that the text can have: its tags, and single characters. */
export const atomsOf = (text) => text.match(new RegExp(`${TAG.source}|[^]`, "gu")) ?? [];

/** Joins atoms into tokens, each of which starts at an atom that `startsAt` picks. */
export function tokensOf(atoms, startsAt) {
  const tokens = [""];
  for (const [at, atom] of atoms.entries()) {
    if (atom === BREAK || startsAt(at)) tokens.push("");
    tokens[tokens.length - 1] += plain(atom);
  }
  return tokens;
}

export const parserOf = ({ hasTokens = true, ...syntax } = {}) =>
  new AnswerParser({ reasoning: "none", callForm: "xml", tools, singleCall: false, ...syntax }, () => hasTokens);

/** `calls` has each call that began, as its name and arguments, and `whole` counts those that were completed. */
export function read(tokens, { ending = "whole", ...syntax } = {}) {
  const parser = parserOf(syntax);
  const pieces = tokens.flatMap((token, at) => parser.push(token, at === tokens.length - 1 ? ending : undefined));
  const of = (type) => pieces.filter((piece) => piece.type === type);
  const joined = (list) => list.map(({ text }) => text).join("");
  const calls = of("toolCallStart").map(({ index, name }) => [
    name,
    joined(of("toolCallDelta").filter((delta) => delta.index === index)),
  ]);
  for (const { index, call } of of("toolCall")) {
    expect([call.name, call.arguments]).toEqual(calls[index]);
    expect(JSON.parse(call.arguments)).toBeTypeOf("object");
  }
  return { reasoning: joined(of("reasoning")), text: joined(of("text")), calls, whole: of("toolCall").length };
}

/** Reads it whole, an atom at a time, and cut in two at every offset. */
export function expectParsed(text, syntax, { calls = [], ...rest }) {
  const wanted = { reasoning: "", text: "", calls, whole: calls.length, ...rest };
  const atoms = atomsOf(text);
  const cuts = atoms.map((_, cut) => tokensOf(atoms, (at) => at === cut));
  for (const tokens of [[...tokensOf(atoms, () => true), ""], ...cuts])
    expect(read(tokens, syntax), JSON.stringify(tokens)).toEqual(wanted);
}
