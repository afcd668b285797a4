// Renders a template as Transformers does. @huggingface/jinja follows JavaScript where Jinja follows Python: in what it
// trims, in how it prints values, and in the order of keys. Those expressions are evaluated here.
import { Template } from "@huggingface/jinja";
import { type Json, type JsonLayout, writeJson } from "../../json/exact.ts";
import { Environment, Interpreter, type Node, type Value } from "./library.ts";
import { plainValue, printed, stringValue, toJson, toValue } from "./values.ts";

/** What Python's `strip` removes. JavaScript's `trim` keeps U+001C to U+001F and U+0085, and removes U+FEFF. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters meant
const PYTHON_SPACE = /[\p{White_Space}\x1c-\x1f]/u;
const STRIPS = ["strip", "lstrip", "rstrip"];
const MAPPING_METHODS = ["items", "keys", "values", "get"];
/** The limit of Jinja's sandbox. */
const MAX_RANGE = 100_000;

function strip(text: string, method: string, characters?: unknown): string {
  const isStripped = (at: number): boolean =>
    typeof characters === "string" ? characters.includes(text[at]!) : PYTHON_SPACE.test(text[at]!);
  let [start, end] = [0, text.length];
  while (method !== "rstrip" && start < end && isStripped(start)) start++;
  while (method !== "lstrip" && start < end && isStripped(end - 1)) end--;
  return text.slice(start, end);
}

function range(...bounds: number[]): number[] {
  const [start = 0, stop = 0, step = 1] = bounds.length === 1 ? [0, ...bounds] : bounds;
  const length = Math.ceil((stop - start) / step);
  if (!(length <= MAX_RANGE)) throw new Error(`a range may have at most ${MAX_RANGE} numbers`);
  return Array.from({ length }, (_, index) => start + index * step);
}

const GLOBALS = {
  ...{ true: true, false: false, none: null, True: true, False: false, None: null, range },
  raise_exception(message: string): never {
    throw new Error(message);
  },
  strftime_now: (format: string): string => new Template("{{ strftime_now(format) }}").render({ format }),
};

/** The expressions that stand as statements, and so are printed. */
function printedNodes(node: Node): Node[] {
  const statements = [node.body, node.alternate, node.defaultBlock].flatMap((block) => block ?? []);
  return statements.flatMap((one) =>
    /(Identifier|Expression|Literal|Ternary)$/.test(one.type) ? one : printedNodes(one),
  );
}

class PythonInterpreter extends Interpreter {
  readonly #printed: ReadonlySet<Node>;

  constructor(environment: Environment, printedExpressions: ReadonlySet<Node>) {
    super(environment);
    this.#printed = printedExpressions;
  }

  override evaluate(statement: Node | undefined, scope: Environment): Value {
    const value = (statement && this.#asPython(statement, scope)) ?? super.evaluate(statement, scope);
    return value.type !== "StringValue" && this.#printed.has(statement!) ? stringValue(printed(value)) : value;
  }

  /** Undefined where the package agrees with Python. */
  #asPython(node: Node, scope: Environment): Value | undefined {
    if (node.type === "FilterExpression") return this.#filter(node, scope);
    if (node.type === "CallExpression" && node.callee!.type === "MemberExpression" && !node.callee!.computed)
      return this.#method(node, scope);
    if (node.type === "BinaryExpression" && node.operator.value === "~")
      return stringValue(printed(this.evaluate(node.left, scope)) + printed(this.evaluate(node.right, scope)));
    return undefined;
  }

  #filter({ operand, filter }: Node, scope: Environment): Value | undefined {
    const name: string = (filter.callee ?? filter).value;
    if (name === "tojson")
      return stringValue(this.#toJsonText(this.evaluate(operand, scope), filter.args ?? [], scope));
    if (name !== "string" && name !== "trim") return undefined;
    const text = printed(this.evaluate(operand, scope));
    return stringValue(name === "trim" ? strip(text, "strip", this.evaluate(filter.args?.[0], scope).value) : text);
  }

  #toJsonText(value: Value, args: readonly Node[], scope: Environment): string {
    const option = (name: string): Value => this.evaluate(args.find(({ key }) => key?.value === name)?.value, scope);
    const indent = option("indent").value;
    const text = writeJson(toJson(value), {
      indent: typeof indent === "number" ? " ".repeat(indent) : (indent as string | undefined),
      separators: (toJson(option("separators")) ?? undefined) as JsonLayout["separators"],
      sortKeys: option("sort_keys").value === true,
    });
    if (option("ensure_ascii").value !== true) return text;
    // U+E000 delimits the separator that escapes added tokens, which the tokenizer must still find.
    return text.replace(
      /[\x7f-\udfff\ue001-\uffff]/g,
      (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
  }

  #method({ callee, args = [] }: Node, scope: Environment): Value | undefined {
    const name: string = callee!.property.value;
    if (!STRIPS.includes(name) && !MAPPING_METHODS.includes(name)) return undefined;
    const object = this.evaluate(callee!.object, scope);
    const given = args.map((argument) => this.evaluate(argument, scope));
    if (typeof object.value === "string" && STRIPS.includes(name))
      return stringValue(strip(object.value, name, given[0]?.value));
    // A mapping's method comes before its key of that name, which any schema of an array has in "items".
    const method = object.builtins.get(name)?.value;
    return typeof method === "function" ? method(given, scope) : undefined;
  }
}

export class JinjaTemplate {
  readonly #program: Node;
  readonly #printed: ReadonlySet<Node>;

  /** Throws if the source doesn't parse. */
  constructor(source: string) {
    // Jinja reads every kind of line end in a template as "\n".
    this.#program = new Template(source.replace(/\r\n?/g, "\n")).parsed;
    this.#printed = new Set(printedNodes(this.#program));
  }

  /** Every string in `variables` goes through `escapeText`. Those in `trusted` don't, and override them. */
  render(variables: ReadonlyMap<string, Json>, escapeText: (text: string) => string, trusted: object): string {
    const environment = new Environment();
    const builtIn = [...environment.variables];
    for (const [name, json] of variables) environment.setVariable(name, toValue(json, escapeText));
    for (const [name, value] of Object.entries({ ...GLOBALS, ...trusted }))
      environment.setVariable(name, plainValue(value));
    for (const [name, value] of builtIn) environment.setVariable(name, value);
    return printed(new PythonInterpreter(environment, this.#printed).run(this.#program));
  }
}
