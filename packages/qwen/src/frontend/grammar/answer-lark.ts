// The grammar of all that a request constrains after its reasoning.
import type { NamedGrammar } from "@luce/llguidance";
import type { Precision } from "../schema/mask-schema.ts";
import { normalizeSchema } from "../schema/normalize.ts";
import { shapeOf } from "../schema/shapes.ts";
import { callRule, type ToolPrecision } from "./calls.ts";
import { type Constraints, constrainsAnswer, constrainsCalls } from "./constraints.ts";
import { anyOf, LarkWriter } from "./lark.ts";

export interface LarkRequest {
  readonly constraints: Constraints;
  /** Lark for `<tool_call>` and `</tool_call>`. */
  readonly callTags: readonly [open: string, close: string];
  /** Default: "exact". */
  readonly formatPrecision?: Precision;
  readonly toolPrecisions?: readonly ToolPrecision[];
}

/** Where the text around calls is free, the grammar covers one call, from just after its opening tag. */
export function answerLark({ constraints, callTags, formatPrecision, toolPrecisions }: LarkRequest): NamedGrammar[] {
  const { format, tools, callForm, mustCall, reasoning } = constraints;
  const writer = new LarkWriter();
  const answers: string[] = [];
  if (constrainsCalls(constraints)) {
    const calls = tools.map((tool, index) => callRule(writer, callForm, tool, toolPrecisions?.[index] ?? "exact"));
    const afterOpen = writer.rule(`"\\n" ${anyOf(calls)} ${callTags[1]}`);
    if (!constrainsAnswer(constraints)) return writer.finish(afterOpen);
    answers.push(`${callTags[0]} ${afterOpen} ("\\n" ${callTags[0]} ${afterOpen})*`);
  }
  if (format && !mustCall) {
    const precision = formatPrecision ?? "exact";
    answers.push(
      "schema" in format ? writer.json(shapeOf(normalizeSchema(format.schema)), precision) : writer.text(format),
    );
  }
  return writer.finish(`${reasoning === "none" ? "" : '"\\n\\n" '}${anyOf(answers)}`);
}
