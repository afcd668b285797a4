// How an effort reaches a model: as its template's own `reasoning_effort`, or else as a budget of tokens.
import type { ChatRequest, Effort } from "../../api.ts";

const EFFORTS: readonly Effort[] = ["minimal", "low", "medium", "high", "xhigh", "max"];

/** The reasoning budget of each effort, in tokens. Higher efforts have no limit. */
const EFFORT_BUDGETS: Partial<Record<Effort, number>> = { none: 0, minimal: 512, low: 2048, medium: 8192 };

/**
 * The efforts that a template knows, found by trying each. `render` returns undefined where the template raises. One
 * that raises on none knows those that it names or tells apart, and takes any other as medium.
 */
export function knownEfforts(source: string, render: (effort: Effort) => string | undefined): Effort[] {
  if (!source.includes("reasoning_effort")) return [];
  const prompts = EFFORTS.map(render);
  if (new Set(prompts).size === 1) return [];
  const checksEffort = prompts.includes(undefined);
  return EFFORTS.filter((effort, index) => {
    const prompt = prompts[index];
    if (prompt === undefined) return false;
    const isUnique = prompts.filter((other) => other === prompt).length === 1;
    return checksEffort || effort === "medium" || new RegExp(`["']${effort}["']`).test(source) || isUnique;
  });
}

/** Of two that are equally near, the higher. */
function nearestEffort(effort: Effort, known: readonly Effort[]): Effort | undefined {
  const distance = (other: Effort): number => Math.abs(EFFORTS.indexOf(other) - EFFORTS.indexOf(effort));
  return known.toReversed().sort((a, b) => distance(a) - distance(b))[0];
}

export interface Thinking {
  /** Undefined leaves it to the template. */
  readonly thinking: boolean | undefined;
  /** For the template's `reasoning_effort`. */
  readonly effort: Effort | undefined;
  /** Tokens of reasoning, or Infinity. */
  readonly budget: number;
}

type ThinkingOptions = { [Key in "thinking" | "thinkingBudget" | "templateVariables"]?: ChatRequest[Key] | undefined };

/** `known` are the template's efforts. vLLM's clients send theirs as a template variable, so that is mapped too. */
export function thinkingOf(
  { thinking, thinkingBudget, templateVariables }: ThinkingOptions,
  known: readonly Effort[],
): Thinking {
  const variable = known.length > 0 ? String(templateVariables?.reasoning_effort).toLowerCase() : undefined;
  const level = typeof thinking === "string" ? thinking : EFFORTS.find((effort) => effort === variable);
  // "none" is no effort to a template, which may raise on it, so the variable is replaced even then.
  const wanted = level === "none" || !level ? (variable === "none" ? "minimal" : undefined) : level;
  const effort = wanted && nearestEffort(wanted, known);
  const budget = thinkingBudget ?? (level && !effort ? EFFORT_BUDGETS[level] : undefined) ?? Infinity;
  const isOff = thinking === false || budget === 0 || (typeof thinking === "string" ? thinking : variable) === "none";
  const isAsked = thinking !== undefined || thinkingBudget !== undefined;
  return { thinking: isOff ? false : isAsked || undefined, effort, budget };
}
