// The fields that say whether and how much a model thinks. Clients carry them from one API to another, so each takes all.
import type { ChatRequest } from "@luce/qwen";
import * as z from "zod";
import { EFFORTS } from "./defaults.ts";
import { type FieldsOf, fields, isObject, oneOf, unsupported } from "./fields.ts";

export const effort = oneOf([...EFFORTS, "auto", "default", ""], `expected one of ${EFFORTS.join(", ")}`)
  .transform((word) => EFFORTS.find((known) => known === word))
  .optional();

/** llama-server's clients send -1 to leave the budget to the server. */
const budget = z
  .int()
  .min(-1)
  .transform((count) => (count < 0 ? undefined : count))
  .optional();
const flag = z.boolean().optional();

/** Lets `true` or `false` stand for an object with only `enabled`. */
const orFlag = (value: unknown): unknown => (typeof value === "boolean" ? { enabled: value } : value);

export const thinkingFields = {
  // OpenAI's Chat.
  reasoning_effort: effort,
  // OpenAI's Responses, and OpenRouter.
  reasoning: z
    .preprocess(
      orFlag,
      fields({
        effort,
        enabled: flag,
        max_tokens: budget,
        context: z.string().toLowerCase().optional(),
        summary: z.string().toLowerCase().optional(),
      }),
    )
    .optional(),
  // Anthropic's and DeepSeek's.
  thinking: z
    .preprocess(orFlag, fields({ type: z.string().toLowerCase().optional(), enabled: flag, budget_tokens: budget }))
    .optional(),
  // Qwen's.
  enable_thinking: flag,
  preserve_thinking: flag,
  thinking_budget: budget,
  // llama-server's and vLLM's.
  reasoning_budget_tokens: budget,
  thinking_budget_tokens: budget,
  thinking_token_budget: budget,
  chat_template_kwargs: z
    .preprocess(
      (value) =>
        isObject(value) ? Object.fromEntries(Object.entries(value).filter(([, one]) => one !== null)) : value,
      z.looseObject({ enable_thinking: flag, preserve_thinking: flag }),
    )
    .optional(),
  chat_template: unsupported(),
  documents: unsupported([]),
};

type Thinking = Pick<ChatRequest, "thinking" | "thinkingBudget" | "preserveThinking" | "templateVariables">;

/** An effort or a budget turns thinking on, unless another field turns it off. */
export function thinkingOf(body: FieldsOf<typeof thinkingFields>): Thinking {
  const { reasoning, thinking } = body;
  const { enable_thinking, preserve_thinking, ...variables } = body.chat_template_kwargs ?? {};
  const byType = thinking?.type === undefined ? thinking?.enabled : thinking.type !== "disabled";
  const enabled = enable_thinking ?? body.enable_thinking ?? byType ?? reasoning?.enabled;
  const byContext = reasoning?.context === "all_turns" || (reasoning?.context === "current_turn" ? false : undefined);
  const budgets = [
    thinking?.budget_tokens,
    reasoning?.max_tokens,
    body.thinking_budget,
    body.reasoning_budget_tokens,
    body.thinking_budget_tokens,
    body.thinking_token_budget,
  ];
  return {
    thinking: enabled === false ? false : (body.reasoning_effort ?? reasoning?.effort ?? enabled),
    thinkingBudget: enabled === false ? undefined : budgets.find((count) => count !== undefined),
    preserveThinking: preserve_thinking ?? body.preserve_thinking ?? byContext,
    templateVariables: body.chat_template_kwargs && variables,
  };
}
