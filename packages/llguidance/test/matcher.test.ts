import { expect, test } from "vitest";
import { createCompiler } from "../src/index.ts";

const tokens = ["a", "b", "c", "ab", "<tag>", "<end>"];
const [A, B, C, AB, TAG, END] = tokens.keys();
const compiler = await createCompiler({
  size: tokens.length,
  bytes: (token) => Buffer.from(tokens[token]),
  isSpecial: (token) => token >= TAG,
  stopTokens: [END],
});
const compile = (lark) => compiler.compile([{ name: "main", lark }]);
const listed = ({ allowed }) => [...tokens.keys()].filter((token) => (allowed[0] >> token) & 1);

test("a mask has every token that fits, though the text is forced", async () => {
  const matcher = await compile('start: "ab" "c"* <tag>');
  const first = await matcher.advance([]);
  expect([listed(first), first.forced]).toEqual([[A, AB], [AB]]);
  expect(listed(await matcher.advance([A, B]))).toEqual([C, TAG]);
  const last = await matcher.advance([TAG]);
  expect([listed(last), last.ended]).toEqual([[END], true]);
});

test("a look ahead stops at a wrong draft, and leaves no trace", async () => {
  const matcher = await compile('start: "a" "c" "a" | "b" "c" "b"');
  expect((await matcher.lookAhead([A, C, B])).map(listed)).toEqual([[C], [A]]);
  expect(listed(await matcher.advance([B, C]))).toEqual([B]);
});

test("a fork goes on from its text, apart from its origin", async () => {
  const matcher = await compile('start: "abc"');
  expect(await matcher.fork("ac")).toBeNull();
  expect(listed(await (await matcher.fork("ab")).advance([]))).toEqual([C]);
  expect(listed(await matcher.advance([]))).toEqual([A, AB]);
});

test("misuse rejects, and harms nothing else", async () => {
  await expect(compile("start: missing")).rejects.toThrow('unknown name: "missing"');
  await expect((await compile('start: "a"')).advance([99])).rejects.toThrow("out of range");
  await expect((await compile('start: "a"')).advance([B])).rejects.toThrow();
  expect(listed(await (await compile('start: "c"')).advance([]))).toEqual([C]);
});
