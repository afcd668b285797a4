import { afterAll, expect, test } from "vitest";
import { z } from "zod";
import { RequestError } from "../../src/errors.ts";
import { maskedModel } from "../support/masked-model.ts";

const { model, verdict, draw } = maskedModel("xml");
afterAll(() => model.close());

const judge = (schema, texts) => Promise.all(texts.map((text) => verdict({ format: { schema } }, text)));
const string = (keywords) => ({ type: "string", ...keywords });
const integer = { type: "integer" };
const object = (properties, rest) => ({ type: "object", properties, ...rest });

test.each([
  [z.toJSONSchema(z.record(z.string(), z.int())), ['{"a":1,"b c":2}', "{}"], ['{"a":"1"}']],
  [z.toJSONSchema(z.partialRecord(z.enum(["a", "b"]), z.int())), ['{"b":1}'], ['{"c":1}']],
  [z.toJSONSchema(z.record(z.enum(["a", "b"]), z.int())), ['{"a":1,"b":2}'], ['{"a":1}', '{"a":1,"b":2,"c":3}']],
  [z.toJSONSchema(z.uuid()), ['"123e4567-e89b-12d3-a456-426614174000"'], ['"123e4567-e89b-02d3-a456-426614174000"']],
  [string({ format: "uuid4" }), ['"123e4567-e89b-42d3-a456-426614174000"'], ['"123e4567-e89b-12d3-a456-426614174000"']],
  [z.toJSONSchema(z.email()), ['"a.b@example.org"'], ['"a@b"']],
  [z.toJSONSchema(z.iso.datetime()), ['"2024-02-29T00:00:00Z"'], ['"2023-02-29T00:00:00Z"']],
  [z.toJSONSchema(z.float64()), ["1.5e300"], ['"1"']],
  [z.toJSONSchema(z.emoji()), ['"🦙"'], ['"a"']],
  [string({ pattern: "^cat$|^dog$" }), ['"cat"', '"dog"'], ["cat", '"catdog"']],
  [string({ pattern: '^a"b$' }), ['"a\\"b"'], ['"a"b"']],
  [string({ pattern: "b" }), ['"abc"'], ['"ac"']],
  [string({ pattern: "^.$" }), ['"🦙"'], ['"\\r"', '"\u2028"']],
  [string({ pattern: "^\\d\\w$" }), ['"1a"'], ['"٣a"', '"1é"']],
  [string({ pattern: "^[[&~-]\\_[\\w-.]{$" }), ['"[_-{"'], ['"a_-{"']],
  [string({ pattern: "\\A(?P<n>a/b)\\Z" }), ['"a/b"'], ['"Aa/bZ"']],
  [string({ pattern: "^2", format: "date" }), ['"2020-01-31"'], ['"1999-01-31"', '"2020-04-31"']],
  [string({ pattern: "^a+$", maxLength: 2 }), ['"aa"'], ['"aaa"', '"b"']],
  [string({ maxLength: 2 }), ['"\\u00e9\\ud83e\\udd99"', '"🦙\\n"'], ['"abc"', '"\n"', '"\\ud83e"']],
  [string({ maxLength: 255, format: "path" }), [`"${"a".repeat(255)}"`], [`"${"a".repeat(256)}"`]],
  [{ type: "object", required: ["a"], additionalProperties: integer }, ['{"a":1,"b":2}'], ["{}", '{"a":"1"}']],
  [{ type: "number", minimum: 0.5, maximum: 2.5 }, ["1.5", "2"], ["1x5", "2.51"]],
  [{ type: "number", minimum: 1, exclusiveMinimum: true }, ["1.5"], ["1"]],
  [{ type: "number", multipleOf: 0.01 }, ["1.5", "-19.99", "3"], ["1.234"]],
  [{ $ref: "#/definitions/n", maximum: 5, definitions: { n: integer } }, ["5"], ["6", "1.5"]],
  [{ $dynamicRef: "#n", $defs: { n: { $dynamicAnchor: "n", ...integer } } }, ["5"], ["1.5"]],
  [{ $id: "urn:x", $ref: "#n", $defs: { n: { $anchor: "n", ...integer } } }, ["5"], ["1.5"]],
  [
    object({ a: integer, b: integer }, { oneOf: [{ required: ["a"] }, { required: ["b"] }] }),
    ['{"b":1}'],
    ["{}", '{"a":1,"b":1}'],
  ],
  [{ type: "array", items: [integer, string()], additionalItems: false }, ['[1,"a"]'], ['["a"]', '[1,"a",1]']],
  [{ allOf: [object({ a: integer }), object({ b: integer })] }, ['{"a":1,"b":2}'], ['{"b":2,"a":1}', '{"c":1}']],
  [object({ a: integer, b: integer }, { minProperties: 1, maxProperties: 1 }), ['{"b":1}'], ["{}", '{"a":1,"b":1}']],
  [object({ a: { type: "INTEGER", nullable: true, required: true } }), ['{"a":null}'], ['{"a":"1"}']],
  [object({ a: { anyOf: [{ not: {} }, integer] }, b: false }), ['{"a":1}'], ['{"a":"1"}', '{"b":1}']],
  [object({ kid: { $ref: "#", required: ["n"] }, n: integer }), ['{"kid":{"n":1}}'], ['{"kid":{}}']],
  [
    object(
      { k: { enum: [1, 2] }, v: integer },
      { required: ["k"], if: object({ k: { const: 1 } }), else: { required: ["v"] } },
    ),
    ['{"k":1}', '{"k":2,"v":0}'],
    ['{"k":2}'],
  ],
  [{ type: "object" }, ['{\n  "a": [1, {"b": null}]\n}'], ["[]", `{${" ".repeat(25)}}`]],
])("masks enforce %j", async (schema, valid, invalid) => {
  expect(await judge(schema, [...valid, ...invalid])).toEqual([
    ...valid.map(() => "valid"),
    ...invalid.map(() => "masked"),
  ]);
});

test.each([
  ["uniqueItems", { type: "array", items: integer, uniqueItems: true }, "[1,2]", "[1,1]"],
  ["contains", { type: "array", contains: { const: 2 } }, "[1,2]", "[1]"],
  ["oneOf", { oneOf: [integer, { type: "number", minimum: 0 }] }, "-1", "1"],
  ["not", string({ not: { const: "a" } }), '"b"', '"a"'],
  ["propertyNames", { type: "object", propertyNames: { not: { const: "a" } } }, '{"b":1}', '{"a":1}'],
  ["pattern", string({ pattern: "^(?!a)(.)\\1$" }), '"bb"', '"aa"'],
  ["type", { type: "object", patternProperties: { a: integer, b: true } }, '{"ab":1}', '{"ab":"1"}'],
])("the finished answer is validated where masks can't enforce %s", async (keyword, schema, valid, invalid) => {
  expect(await judge(schema, [valid, invalid])).toEqual([
    "valid",
    expect.stringContaining(`the answer does not fit its schema: "${keyword}" fails at #`),
  ]);
});

const refusal = (request) =>
  model
    .complete({ prompt: "a", ...request })
    .next()
    .catch((error) => error);

test.each([
  [{ type: "strin" }, '"type" must be among'],
  [{ maxLength: "5" }, '"maxLength" must be a whole number'],
  [{ $ref: "other.json" }, '"$ref" points to "other.json"'],
  [string({ pattern: "(" }), '"pattern" is not'],
  [string({ minLength: 3, maxLength: 2 }), "no value can fit it"],
  [string({ pattern: "^a$", minLength: 2 }), "Unsatisfiable"],
  [{ enum: [2 ** 60] }, '"enum" has a number that is too long'],
  [{ $ref: "#" }, "no value can fit it"],
])("%j is refused before the start", async (schema, message) => {
  const error = await refusal({ format: { schema } });
  expect(error).toBeInstanceOf(RequestError);
  expect(error).toMatchObject({ field: "format", message: expect.stringContaining(message) });
});

test("a schema past the limits is refused before the start", async () => {
  const properties = Object.fromEntries(Array.from({ length: 2049 }, (_, at) => [`p${at}`, integer]));
  for (const [schema, message] of [
    [{ enum: new Array(2 ** 21).fill(0) }, "at most 50000 values"],
    [object(properties), "over 2048 properties"],
    [string({ pattern: "(a|b)".repeat(30_000) }), "over 131072 characters"],
  ]) {
    expect((await refusal({ format: { schema } })).message).toContain(message);
  }
});

test("a schema that is slow to read holds up no other", async () => {
  const slow = string({ enum: [`${"a".repeat(23)}b`, "a"], pattern: "^(a+)+$" });
  const order = [];
  await Promise.all(
    [slow, integer].map((schema) => draw({ format: { schema }, maxTokens: 9 }, 1).then(() => order.push(schema))),
  );
  expect(order).toEqual([integer, slow]);
});

test.each([
  [{ regex: "(?i)[a-c]+/\\d\n" }, ["aB/1\n"], ["ab/٣\n", "ab/1\nb", "ab/"]],
  [{ regex: "^a|b$" }, ["a", "b"], ["ab"]],
  [{ choice: ["cat", 'cat "é"', "a|b", ""] }, ["cat", 'cat "é"', "a|b", ""], ["a", "ca"]],
  [{ lark: 'start: pair+\npair: "(" pair* ")"' }, ["(())()"], ["(()", ")"]],
])("an answer follows the grammar %j", async (grammar, valid, invalid) => {
  const verdicts = await Promise.all([...valid, ...invalid].map((text) => verdict({ grammar }, text)));
  expect(verdicts).toEqual([...valid.map(() => "valid"), ...invalid.map(() => "masked")]);
});

test.each([
  [{ regex: "(?=a)" }, "look-around"],
  [{ regex: "a\\" }, "invalid regex"],
  [{ lark: "start: nothing" }, 'unknown name: "nothing"'],
  [{ lark: 'root ::= "a"' }, "GBNF is not supported"],
  [{ choice: [] }, "must be a list of 1 to"],
  [{ regex: "a", choice: ["a"] }, "exactly one of"],
])("the grammar %j is refused before the start", async (grammar, message) => {
  expect(await refusal({ grammar })).toMatchObject({ field: "grammar", message: expect.stringContaining(message) });
});
