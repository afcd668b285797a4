import type { JsonSchema, TextGrammar, Tool } from "../../api.ts";
import { type AnswerSyntax, PLAIN_TEXT } from "../output/syntax.ts";

export type Format = { readonly schema: JsonSchema } | TextGrammar;

/** What a request demands of its answer. */
export interface Constraints {
  /** With "possible", the model is made to open its think block. */
  readonly reasoning: AnswerSyntax["reasoning"];
  /** Tokens of reasoning, or Infinity. */
  readonly budget: number;
  /** Of the answer's text. */
  readonly format: Format | undefined;
  readonly callForm: AnswerSyntax["callForm"];
  /** The tools that may be called. */
  readonly tools: readonly Tool[];
  readonly mustCall: boolean;
  readonly answerStart?: string | undefined;
}

export const UNCONSTRAINED: Constraints = { ...PLAIN_TEXT, budget: Infinity, format: undefined, mustCall: false };

/** One grammar covers everything after the reasoning. */
export const constrainsAnswer = ({ format, mustCall }: Constraints): boolean => format !== undefined || mustCall;

/** Calls are held to their schemas. The text around them may be free. */
export function constrainsCalls(constraints: Constraints): boolean {
  const { tools } = constraints;
  return tools.length > 0 && (constrainsAnswer(constraints) || tools.some((tool) => tool.strict || tool.grammars));
}

export function needsGrammar(constraints: Constraints): boolean {
  const hasBudget = constraints.reasoning !== "none" && constraints.budget < Infinity;
  return hasBudget || constrainsAnswer(constraints) || constrainsCalls(constraints);
}

/** The request's field that an error about the format names. */
export const fieldOf = (format: Format): string => ("schema" in format ? "format" : "grammar");
