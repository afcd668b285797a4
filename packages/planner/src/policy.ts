/** The planner's thresholds. Decode rows are outside every budget. */
export interface Policy {
  /** Prompt slices in a step. */
  readonly maxConcurrentPrefills: number;
  /** Prompt tokens in a step, with decodes live. */
  readonly mixedPrefillTokens: number;
  /** The same, when one of the prompts in line for a slice is long. */
  readonly longMixedPrefillTokens: number;
  /** A prompt is long from this many tokens. */
  readonly longPrefillThreshold: number;
  /** Prompt tokens in a step, with no decode live. */
  readonly idlePrefillTokens: number;
  /** The budget is dealt out in rounds of this many tokens a prompt. */
  readonly prefillAllocationQuantum: number;
  /** How long a step's prompt tokens may hold up live decodes, at `State.promptTokensPerMs`. `Infinity` is off. */
  readonly maxDecodeStallMs: number;
}

interface Rule {
  readonly expected: string;
  accepts(value: number): boolean;
}

const COUNT: Rule = {
  expected: "a whole number from 1",
  accepts: (value) => Number.isSafeInteger(value) && value >= 1,
};
const DURATION: Rule = { expected: "a number of milliseconds above 0, or Infinity", accepts: (value) => value > 0 };

const OPTIONS: Record<keyof Policy, { initial: number; variable: string; rule: Rule }> = {
  maxConcurrentPrefills: { initial: 8, variable: "LUCE_MAX_CONCURRENT_PREFILLS", rule: COUNT },
  mixedPrefillTokens: { initial: 2048, variable: "LUCE_MIXED_PREFILL_TOKENS", rule: COUNT },
  longMixedPrefillTokens: { initial: 4096, variable: "LUCE_LONG_MIXED_PREFILL_TOKENS", rule: COUNT },
  longPrefillThreshold: { initial: 768, variable: "LUCE_LONG_PREFILL_THRESHOLD", rule: COUNT },
  idlePrefillTokens: { initial: 4096, variable: "LUCE_IDLE_PREFILL_TOKENS", rule: COUNT },
  prefillAllocationQuantum: { initial: 512, variable: "LUCE_PREFILL_ALLOCATION_QUANTUM", rule: COUNT },
  maxDecodeStallMs: { initial: Number.POSITIVE_INFINITY, variable: "LUCE_MAX_DECODE_STALL_MS", rule: DURATION },
};
const NAMES = Object.keys(OPTIONS) as (keyof Policy)[];

/** Fills in the defaults. Throws a `RangeError` for an unknown option or a value out of range. */
export function resolvePolicy(options: Partial<Policy> = {}): Policy {
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && !Object.hasOwn(OPTIONS, name)) {
      throw new RangeError(`${name} is not a planner option; the options are ${NAMES.join(", ")}`);
    }
  }
  const policy = {} as Record<keyof Policy, number>;
  for (const name of NAMES) {
    const { initial, rule } = OPTIONS[name];
    const value = options[name] ?? initial;
    if (typeof value !== "number" || !rule.accepts(value)) {
      throw new RangeError(`${name} is ${value}; it must be ${rule.expected}`);
    }
    policy[name] = value;
  }
  return policy;
}

/** The options that `env` sets. An empty variable counts as unset; a bad one throws a `RangeError`. */
export function policyFromEnvironment(env: Readonly<Record<string, string | undefined>>): Partial<Policy> {
  const options: Partial<Record<keyof Policy, number>> = {};
  for (const name of NAMES) {
    const { variable, rule } = OPTIONS[name];
    const text = env[variable]?.trim();
    if (!text) continue;
    const value = Number(text);
    if (!rule.accepts(value)) throw new RangeError(`${variable} is "${text}"; it must be ${rule.expected}`);
    options[name] = value;
  }
  return options;
}

/** The most prompt rows that any step can hold. */
export function maxPromptTokens(policy: Policy): number {
  return Math.max(policy.mixedPrefillTokens, policy.longMixedPrefillTokens, policy.idlePrefillTokens);
}
