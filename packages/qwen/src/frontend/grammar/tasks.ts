// The work on a schema that takes JavaScript. It is usually quick, but a large schema or a pattern that backtracks
// can take seconds, so each task is a pure function that can be interrupted and run again on a worker.
import type { JsonSchema } from "../../api.ts";
import { SchemaError } from "../schema/error.ts";
import { findViolation, normalizeSchema } from "../schema/normalize.ts";
import { answerLark } from "./answer-lark.ts";

function violation({ schema, json }: { schema: JsonSchema; json: string }): string | undefined {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    return "it is not JSON";
  }
  return findViolation(normalizeSchema(schema), value);
}

const TASKS = { answerLark, violation };

export type TaskName = keyof typeof TASKS;
export type InputOf<Name extends TaskName> = Parameters<(typeof TASKS)[Name]>[0];
export type ResultOf<Name extends TaskName> = ReturnType<(typeof TASKS)[Name]>;
export type Task = { name: TaskName; input: unknown };
export type Outcome = { result: unknown } | { problem: string };

export function runTask({ name, input }: Task): Outcome {
  try {
    return { result: TASKS[name](input as never) };
  } catch (error) {
    if (error instanceof SchemaError) return { problem: error.message };
    if (error instanceof RangeError) return { problem: 'its "$ref"s go too deep, or in a circle' };
    throw error;
  }
}
