// The interpreter of @huggingface/jinja, with types. The package's own don't resolve under Node's module rules.
import * as jinja from "@huggingface/jinja";

export interface Value {
  /** The name of its class, such as "StringValue". */
  readonly type: string;
  readonly value:
    | undefined
    | null
    | boolean
    | number
    | string
    | Value[]
    | Map<string, Value>
    | ((args: Value[], scope: Environment) => Value);
  /** Its methods. */
  readonly builtins: ReadonlyMap<string, Value>;
}

/** A node of the syntax tree. Each type of node has only some of the fields. */
export interface Node {
  readonly type: string;
  /** An identifier's or an operator's text, or a keyword argument's expression. */
  readonly value: Node & string;
  readonly key?: Node;
  readonly operand: Node;
  readonly filter: Node;
  readonly callee?: Node;
  readonly args?: Node[];
  readonly object: Node;
  readonly property: Node;
  readonly computed?: boolean;
  readonly operator: Node;
  readonly left: Node;
  readonly right: Node;
  readonly body?: Node[];
  readonly alternate?: Node[];
  readonly defaultBlock?: Node[];
}

export interface Environment {
  readonly variables: ReadonlyMap<string, Value>;
  /** Converts a value of JavaScript. */
  set(name: string, value: unknown): Value;
  setVariable(name: string, value: Value): Value;
}
export const Environment: new () => Environment = jinja.Environment;

export const Interpreter: new (
  globals: Environment,
) => {
  run(program: Node): Value;
  evaluate(node: Node | undefined, scope: Environment): Value;
} = jinja.Interpreter;
