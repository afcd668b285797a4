// Turns a chat request into its prompt text, the syntax of its answer, and the constraints on that answer.
import { RequestError } from "../../errors.ts";
import { type Constraints, constrainsCalls } from "../grammar/constraints.ts";
import type { AnswerSyntax } from "../output/syntax.ts";
import { formatOf } from "../request/formats.ts";
import type { CheckedChat } from "../request/validation.ts";
import { thinkingOf } from "./effort.ts";
import type { ChatTemplate } from "./template.ts";

export interface PreparedChat {
  readonly text: string;
  readonly syntax: AnswerSyntax;
  readonly constraints: Constraints;
  readonly thinkingOff: boolean;
  readonly bannedToken: string | undefined;
}

export function prepareChat(template: ChatTemplate, request: CheckedChat): PreparedChat {
  const { tools = [], toolChoice = "auto", answerStart } = request;
  const { thinking, effort, budget } = thinkingOf(request, template.efforts);

  const named = typeof toolChoice === "object" ? toolChoice.name : undefined;
  const callable = toolChoice === "none" ? [] : tools.filter(({ name }) => name === (named ?? name));
  const mustCall = named !== undefined || toolChoice === "required";
  if (mustCall && callable.length === 0) {
    throw new RequestError(
      "toolChoice",
      named ? `there is no tool named "${named}"` : "a call is required, but there are no tools",
    );
  }
  const format = formatOf(request);
  if (answerStart && (format || mustCall)) {
    throw new RequestError(
      "answerStart",
      "an answer can't be both begun and held to a format or a call; leave one out",
    );
  }

  const { text, reasoning } = template.render({ ...request, thinking, effort });
  const callForm = template.callForm ?? "xml";
  // A template that only mentions think blocks may belong to a model that never writes one.
  const enforcedReasoning = reasoning === "possible" && !template.hasThinkingSwitch ? "none" : reasoning;
  const constraints = {
    reasoning: enforcedReasoning,
    budget,
    format,
    callForm,
    tools: callable,
    mustCall,
    answerStart,
  };
  return {
    text,
    syntax: {
      reasoning,
      callForm,
      tools: callable,
      singleCall: request.parallelToolCalls === false || named !== undefined,
      constrainedCalls: constrainsCalls(constraints),
      answerStart,
    },
    constraints,
    thinkingOff: thinking === false && template.hasThinkingSwitch,
    // The tools stay in the prompt, so that the prefix cache still hits.
    bannedToken: toolChoice === "none" && tools.length > 0 ? "<tool_call>" : undefined,
  };
}
