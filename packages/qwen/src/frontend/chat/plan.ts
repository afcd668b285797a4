// What a chat request means for its prompt, for the reading of its answer, and for what that is held to.
import type { Effort } from "../../api.ts";
import { RequestError } from "../../errors.ts";
import type { Constraints } from "../grammar/guides.ts";
import { type CheckedChat, schemaOf } from "../requests.ts";
import type { AnswerShape } from "./parser.ts";
import type { ChatTemplate } from "./template.ts";

/** Tokens of reasoning. Higher efforts have no bound. */
const BUDGETS: Partial<Record<Effort, number>> = { none: 0, minimal: 512, low: 2048, medium: 8192 };

export interface ChatPlan {
  readonly text: string;
  readonly shape: AnswerShape;
  readonly constraints: Constraints;
  readonly thinkingOff: boolean;
  readonly banned: string | undefined;
}

export function planChat(template: ChatTemplate, request: CheckedChat): ChatPlan {
  const { tools = [], toolChoice = "auto", thinking: asked, answerStart } = request;
  const budget = request.thinkingBudget ?? (typeof asked === "string" ? BUDGETS[asked] : undefined) ?? Infinity;
  const unsaid = asked === undefined && request.thinkingBudget === undefined;
  const thinking = unsaid ? undefined : asked !== false && asked !== "none" && budget > 0;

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
  const forced = reasoning === "possible" && !template.switchesThinking ? "none" : reasoning;
  return {
    text,
    shape: {
      reasoning,
      callForm,
      tools: callable,
      singleCall: request.parallelToolCalls === false || named !== undefined,
    },
    constraints: { reasoning: forced, budget, schema, callForm, tools: callable, mustCall },
    thinkingOff: thinking === false && template.switchesThinking,
    // The tools stay in the prompt, so that the cache still has it.
    banned: toolChoice === "none" && tools.length > 0 ? "<tool_call>" : undefined,
  };
}
