// The grammar of one tool's call, between the outer tags. Parameters come in any order, each at most once.
import type { Tool } from "../../api.ts";
import type { AnswerSyntax } from "../output/syntax.ts";
import type { Precision } from "../schema/mask-schema.ts";
import { normalizeSchema } from "../schema/normalize.ts";
import { type ObjectOption, type Shape, shapeOf } from "../schema/shapes.ts";
import { anyOf, type LarkWriter, literal, regex } from "./lark.ts";
import { xmlText, xmlValue } from "./xml-values.ts";

/** With "none", the call may have any arguments, and only validation enforces its schema. */
export type ToolPrecision = Precision | "none";

/** The bits of a rule's parameter, which records the arguments that have been written. */
const MAX_UNORDERED = 64;

/** The markup of a form of call. All results are Lark. */
interface CallForm {
  head(tool: string): string;
  key(name: string): string;
  /** Any name that matches the terminal, which has no quotes, brackets or escapes. */
  otherKey(writer: LarkWriter, terminal: string): string;
  value(writer: LarkWriter, shape: Shape, precision: Precision): string;
  readonly separator: string;
  readonly end: string;
}

const FORMS: Record<AnswerSyntax["callForm"], CallForm> = {
  xml: {
    head: (tool) => literal(`<function=${tool}>\n`),
    key: (name) => literal(`<parameter=${name}>\n`),
    otherKey: (writer, terminal) => writer.terminal(`"<parameter=" ${terminal} ">\\n"`),
    value: (writer, shape, precision) => `${xmlValue(writer, shape, precision)} "\\n"`,
    separator: "",
    end: literal("</function>\n"),
  },
  json: {
    head: (tool) => literal(`{"name": ${JSON.stringify(tool)}, "arguments": {`),
    key: (name) => `${literal(JSON.stringify(name))} /: ?/`,
    otherKey: (writer, terminal) => `${writer.terminal(`"\\"" ${terminal} "\\""`)} /: ?/`,
    value: (writer, shape, precision) => writer.json(shape, precision),
    separator: "/, ?/",
    end: literal("}}\n"),
  },
};

interface Member {
  /** The key and the value. */
  readonly lark: string;
  readonly required: boolean;
}

/** `others` may come any number of times, anywhere. */
function inAnyOrder(writer: LarkWriter, form: CallForm, given: readonly Member[], others: readonly string[]): string {
  const members = given.toSorted((a, b) => Number(b.required) - Number(a.required));
  const required = members.filter((member) => member.required).length;
  const rest = writer.parametricRule((name) => [
    `${form.end} %if ${required > 0 ? `is_ones([0:${required}])` : "ge(_, 0)"}`,
    ...members.map(({ lark }, bit) => `${form.separator} ${lark} ${name}::set_bit(${bit}) %if bit_clear(${bit})`),
    ...others.map((lark) => `${form.separator} ${lark} ${name}::_`),
  ]);
  return anyOf([
    ...(required > 0 ? [] : [form.end]),
    ...members.map(({ lark }, bit) => `${lark} ${rest}::0x${(1n << BigInt(bit)).toString(16)}`),
    ...others.map((lark) => `${lark} ${rest}::0x0`),
  ]);
}

function inSchemaOrder(writer: LarkWriter, form: CallForm, members: readonly Member[], others: readonly string[]) {
  // `rest` follows some member, and `first` follows none.
  let rest = others.length > 0 ? `(${form.separator} ${anyOf(others)})* ${form.end}` : form.end;
  let first = anyOf([form.end, ...others.map((lark) => `${lark} ${rest}`)]);
  for (const { lark, required } of members.toReversed()) {
    first = writer.rule(`${lark} ${rest}${required ? "" : ` | ${first}`}`);
    rest = writer.rule(`${form.separator} ${lark} ${rest}${required ? "" : ` | ${rest}`}`);
  }
  return first;
}

function argumentsOf(writer: LarkWriter, form: CallForm, object: ObjectOption, tool: Tool, precision: Precision) {
  const grammars = precision === "exact" ? (tool.grammars ?? {}) : {};
  const members = [...object.properties]
    .filter(([, shape]) => shape.options.length > 0)
    .map(([name, shape]) => {
      // Inside a JSON string the text is escaped, so there only validation enforces its grammar.
      const hasGrammar = form === FORMS.xml && Object.hasOwn(grammars, name);
      const value = hasGrammar ? `${xmlText(writer, grammars[name]!)} "\\n"` : form.value(writer, shape, precision);
      return { lark: writer.rule(`${form.key(name)} ${value}`), required: object.required.has(name) };
    });

  const taken = [...object.properties.keys()].map(literal);
  const patterns = [...object.patternProperties].map(([pattern, shape]) => ({ names: regex(pattern), shape }));
  const unmatched = { names: patterns.map(({ names }) => `~${names}`).join(" & "), shape: object.otherProperties };
  const others = [...patterns, unmatched]
    .filter(({ shape }) => shape.options.length > 0)
    .map(({ names, shape }) => {
      const plain = String.raw`/[^\s"\\<>\x00-\x1F]([^"\\<>\x00-\x1F]*[^\s"\\<>\x00-\x1F])?/`;
      const terminal = [plain, precision === "exact" && names, taken.length > 0 && `~${anyOf(taken)}`].filter(Boolean);
      return writer.rule(
        `${form.otherKey(writer, `(${terminal.join(" & ")})`)} ${form.value(writer, shape, precision)}`,
      );
    });
  const whole = (members.length > MAX_UNORDERED ? inSchemaOrder : inAnyOrder)(writer, form, members, others);
  // A Lark grammar that ends in free text takes in the closing markup too, so the outer tag may follow it directly.
  const [name, grammar] = Object.entries(grammars)[0] ?? [];
  const mayRunOn = form === FORMS.xml && members.length === 1 && grammar && "lark" in grammar;
  return mayRunOn ? anyOf([whole, `${form.key(name!)} ${writer.text(grammar)}`]) : whole;
}

export function callRule(writer: LarkWriter, callForm: AnswerSyntax["callForm"], tool: Tool, given: ToolPrecision) {
  const form = FORMS[callForm];
  const schema = given === "none" ? true : normalizeSchema(tool.parameters ?? { properties: {} });
  const { options } = shapeOf({ allOf: [schema, { type: ["object"] }] });
  // A list of whole argument objects is left to validation.
  const objects = options.every(({ type }) => type === "object") ? options : shapeOf({ type: ["object"] }).options;
  const precision = given === "none" ? "loose" : given;
  const variants = objects.map((object) => argumentsOf(writer, form, object as ObjectOption, tool, precision));
  return writer.rule(`${form.head(tool.name)} ${anyOf(variants)}`);
}
