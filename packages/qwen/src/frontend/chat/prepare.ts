// Turns a chat request into its prompt text, the syntax of its answer, and the constraints on that answer.
import type { Effort } from "../../api.ts";
import { RequestError } from "../../errors.ts";
import type { Constraints } from "../grammar/answer-grammar.ts";
import type { AnswerSyntax } from "../output/syntax.ts";
import { type CheckedChat, schemaOf } from "../request/validation.ts";
import type { ChatTemplate } from "./template.ts";

/** The reasoning budget of each effort, in tokens. Higher efforts have no limit. */
const EFFORT_BUDGETS: Partial<Record<Effort, number>> = { none: 0, minimal: 512, low: 2048, medium: 8192 };

export interface PreparedChat {
  readonly text: string;
  readonly syntax: AnswerSyntax;
  readonly constraints: Constraints;
  readonly thinkingOff: boolean;
  readonly bannedToken: string | undefined;
}

export function prepareChat(template: ChatTemplate, request: CheckedChat): PreparedChat {
  const { tools = [], toolChoice = "auto", thinking: asked, answerStart } = request;
  const budget = request.thinkingBudget ?? (typeof asked === "string" ? EFFORT_BUDGETS[asked] : undefined) ?? Infinity;
  const unspecified = asked === undefined && request.thinkingBudget === undefined;
  const thinking = unspecified ? undefined : asked !== false && asked !== "none" && budget > 0;

  const named = typeof toolChoice === "object" ? toolChoice.name : undefined;
  const callable = toolChoice === "none" ? [] : tools.filter(({ name }) => name === (named ?? name));
  const mustCall = named !== undefined || toolChoice === "required";
  if (mustCall && callable.length === 0) {
    throw new RequestError(
      "toolChoice",
      named ? `there is no tool named "${named}"` : "a call is required, but there are no tools",
    );
  }
  const schema = schemaOf(request.format);
  if (answerStart && (schema || mustCall)) {
    throw new RequestError(
      "answerStart",
      "an answer can't be both begun and held to a format or a call; leave one out",
    );
  }

  const { text, reasoning } = template.render({ ...request, thinking });
  const callForm = template.callForm ?? "xml";
  // A template that only mentions think blocks may belong to a model that never writes one.
  const enforcedReasoning = reasoning === "possible" && !template.hasThinkingSwitch ? "none" : reasoning;
  return {
    text,
    syntax: {
      reasoning,
      callForm,
      tools: callable,
      singleCall: request.parallelToolCalls === false || named !== undefined,
    },
    constraints: { reasoning: enforcedReasoning, budget, schema, callForm, tools: callable, mustCall },
    thinkingOff: thinking === false && template.hasThinkingSwitch,
    // The tools stay in the prompt, so that the prefix cache still hits.
    bannedToken: toolChoice === "none" && tools.length > 0 ? "<tool_call>" : undefined,
  };
}
