// The operator's defaults, which apply wherever a request is silent.
import type { ChatRequest, Effort, GenerationOptions } from "@luce/qwen";
import * as z from "zod";

export const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const satisfies Effort[];

const SAMPLING = {
  maxTokens: z.int().min(1),
  temperature: z.number().min(0),
  topK: z.int().min(0),
  topP: z.number().gt(0).max(1),
  minP: z.number().min(0).max(1),
  presencePenalty: z.number().min(-2).max(2),
  frequencyPenalty: z.number().min(-2).max(2),
  repetitionPenalty: z.number().min(0.01).max(100),
};

/** Settings for requests that give none of their own. They mean what they do in `@luce/qwen`'s requests. */
export interface RequestDefaults
  extends Pick<
    ChatRequest,
    | "maxTokens"
    | "temperature"
    | "topK"
    | "topP"
    | "minP"
    | "presencePenalty"
    | "frequencyPenalty"
    | "repetitionPenalty"
    | "thinkingBudget"
    | "preserveThinking"
    | "templateVariables"
  > {
  /** Default: as the model's template has it, but off for Anthropic's Messages. */
  thinking?: boolean;
  /** The effort of answers that think. */
  effort?: Effort;
}

const effort = z.string().toLowerCase().pipe(z.enum(EFFORTS));
const schema = z
  .strictObject({
    ...SAMPLING,
    thinking: z.boolean(),
    effort,
    thinkingBudget: z.int().min(0),
    preserveThinking: z.boolean(),
    templateVariables: z
      .looseObject({ enable_thinking: z.boolean(), preserve_thinking: z.boolean(), reasoning_effort: effort })
      .partial(),
  })
  .partial();

/**
 * Refuses a default that would fail every request. Template variables that stand for a setting become that setting, so
 * that a request can override them in any API's words. The result has no undefined member.
 */
export function checkDefaults(given: RequestDefaults): RequestDefaults {
  const { data, error } = schema.safeParse(given);
  if (error) {
    const { path, message } = error.issues[0]!;
    throw new RangeError(`${path.length > 0 ? `the default of ${z.core.toDotPath(path)}` : "defaults"}: ${message}`);
  }
  const { enable_thinking, preserve_thinking, reasoning_effort, ...variables } = data.templateVariables ?? {};
  const defaults = {
    ...data,
    thinking: data.thinking ?? enable_thinking,
    effort: data.effort ?? reasoning_effort,
    preserveThinking: data.preserveThinking ?? preserve_thinking,
    templateVariables: Object.keys(variables).length > 0 ? variables : undefined,
  };
  return Object.fromEntries(Object.entries(defaults).filter(([, value]) => value !== undefined));
}

export function withSamplingDefaults<Request extends GenerationOptions>(
  request: Request,
  defaults: RequestDefaults,
): Request {
  const keys = Object.keys(SAMPLING) as (keyof typeof SAMPLING)[];
  return { ...request, ...Object.fromEntries(keys.map((key) => [key, request[key] ?? defaults[key]])) };
}

export function withChatDefaults(request: ChatRequest, defaults: RequestDefaults): ChatRequest {
  const { templateVariables: variables } = request;
  return {
    ...withSamplingDefaults(request, defaults),
    ...defaultThinking(request, defaults),
    preserveThinking: request.preserveThinking ?? defaults.preserveThinking,
    templateVariables: defaults.templateVariables ? { ...defaults.templateVariables, ...variables } : variables,
  };
}

/** A request that says how much to think, by an effort or a budget, gets none of the defaults for thinking. */
function defaultThinking(
  { thinking: asked, thinkingBudget, templateVariables }: ChatRequest,
  defaults: RequestDefaults,
): Pick<ChatRequest, "thinking" | "thinkingBudget"> {
  if (typeof asked === "string" || (thinkingBudget ?? templateVariables?.reasoning_effort) !== undefined) return {};
  const thinking = asked ?? defaults.thinking;
  if (thinking === false) return { thinking };
  // An effort of "none" and a budget of 0 turn thinking off, which a request that asks for it overrides.
  if (asked && (defaults.effort === "none" || defaults.thinkingBudget === 0)) return {};
  return { thinking: defaults.effort ?? thinking, thinkingBudget: defaults.thinkingBudget };
}
