import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readJson, writeJson } from "../../src/frontend/json/exact.ts";
import { expectParsed, json, object, xml } from "../support/parsing.ts";

const [string, integer, number, boolean] = ["string", "integer", "number", "boolean"].map((type) => ({ type }));
const listOf = (items) => ({ type: "array", items });
const orNull = (schema) => ({ anyOf: [schema, { type: "null" }] });
const $defs = { "a point": object({ x: number, on: boolean, id: string }) };
const point = { $ref: "#/$defs/a%20point" };
const toolsWith = (schema, rest) => [{ name: "f", parameters: object({ v: schema }, { $defs }), ...rest }];

test.each([
  [string, "007", '"007"'],
  [string, "null", '"null"'],
  [string, '"quoted" ', '"\\"quoted\\" "'],
  [orNull(string), "None", "null"],
  [orNull(string), "nullable", '"nullable"'],
  [orNull(string), "42", '"42"'],
  [orNull(integer), "7", "7"],
  [orNull(integer), "", "null"],
  [orNull(integer), "NULL", "null"],
  [orNull(integer), "many", '"many"'],
  [integer, '"7"', "7"],
  [integer, " '+07' ", "7"],
  [integer, "7.0", "7"],
  [integer, "7</parameter>", "7"],
  [integer, "12345678901234567891", "12345678901234567891"],
  [integer, "7 apples", '"7 apples"'],
  [{ type: "int" }, '"7"', "7"],
  [number, "2.50", "2.50"],
  [number, ".5", "0.5"],
  [number, "NaN", '"NaN"'],
  [boolean, "True", "true"],
  [boolean, '"FALSE"', "false"],
  [{ type: ["integer", "string"] }, "1.5", '"1.5"'],
  [{ type: ["integer", "string"] }, "007", '"007"'],
  [{ oneOf: [string, listOf(string)] }, "['a']", '["a"]'],
  [{ oneOf: [string, listOf(string)] }, "[a]", '"[a]"'],
  [{ enum: ["1", 2] }, "1", '"1"'],
  [{ enum: ["1", 2] }, "2", "2"],
  [{ type: "string", enum: ["up"] }, '"up" ', '"up"'],
  [point, '{"x":1.0,"2":0,"1":0}', '{"x":1.0,"2":0,"1":0}'],
  [point, "{'x': '1.50', on: True, 'id': 12,}", '{"x": 1.50, "on": true, "id": "12"}'],
  [{ allOf: [point] }, JSON.stringify('{"x": 1}'), '{"x": 1}'],
  [point, '```json\n{"x": 1}\n```', '{"x": 1}'],
  [point, '{"x": 1', '"{\\"x\\": 1"'],
  [listOf(point), '[{"on": "true"}, "{\\"x\\": 2}"]', '[{"on": true}, {"x": 2}]'],
  [listOf(string), "['it\\'s', \"a\nb\", '\\d+', 'True']", String.raw`["it's", "a\nb", "\\d+", "True"]`],
  [{ prefixItems: [string, integer] }, "('1', '2')", '["1", 2]'],
  [{ type: "object", additionalProperties: integer }, '{"a": "1"}', '{"a": 1}'],
  [{}, "5", "5"],
  [{}, "007", '"007"'],
  [{ $ref: "#/properties/v" }, "x", '"x"'],
])("under %j, the parameter %j arrives as %s", (schema, text, wanted) => {
  expectParsed(xml("f", { v: text }), { tools: toolsWith(schema) }, { calls: [["f", `{"v": ${wanted}}`]] });
});

test.each([
  [integer, '"7"', "7"],
  [boolean, "False", "false"],
  [string, "12", '"12"'],
  [string, String.raw`"\d \' \u00e9"`, String.raw`"\\d ' \u00e9"`],
  [listOf(integer), '"[1, 2]"', "[1, 2]"],
  [point, '{"2":0,"1":1e5}', '{"2":0,"1":1e5}'],
])("under %j, %s in a JSON call arrives as %s", (schema, text, wanted) => {
  const call = json(`{"name": "f", "arguments": {"v": ${text}}}`);
  expectParsed(call, { tools: toolsWith(schema), callForm: "json" }, { calls: [["f", `{"v": ${wanted}}`]] });
});

test("a value that a strict tool's grammar allowed is not changed", () => {
  const tools = toolsWith({ anyOf: [point, { type: "object" }] }, { strict: true });
  expectParsed(xml("f", { v: '{"x": "1"}' }), { tools }, { calls: [["f", '{"v": {"x": "1"}}']] });
});

test("any JSON reads as `JSON.parse` has it", async () => {
  const agrees = fc.property(fc.json({ stringUnit: "binary" }), (text) => {
    expect(writeJson(readJson(text), { separators: [",", ":"] })).toBe(text);
    expect(writeJson(readJson(text), { indent: "  " })).toBe(JSON.stringify(JSON.parse(text), null, 2));
  });
  await fc.assert(agrees, { seed: 1, numRuns: 500 });
});
