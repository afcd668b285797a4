import type { Tool } from "../../api.ts";

/** The markup that the parser expects in an answer. */
export interface AnswerSyntax {
  /** "open": the prompt ends inside a think block. "possible": the model may open one. */
  readonly reasoning: "open" | "possible" | "none";
  readonly callForm: "xml" | "json";
  /** Without tools, a call's markup is parsed as text. */
  readonly tools: readonly Tool[];
  /** The answer ends with its first call. */
  readonly singleCall: boolean;
  /** A grammar shapes every call, and not only those of strict tools. */
  readonly constrainedCalls?: boolean;
  /** The part of the answer that was in the prompt, which may have opened a code fence. */
  readonly answerStart?: string | undefined;
}

export const PLAIN_TEXT: AnswerSyntax = { reasoning: "none", callForm: "xml", tools: [], singleCall: false };
