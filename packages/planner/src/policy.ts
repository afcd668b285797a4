/** The planner's thresholds. Decode rows are outside every budget. */
export interface Policy {
  /** The most prompt slices (chunks of a prefill) in a step. */
  readonly maxConcurrentPrefills: number;
  /** The most prompt tokens in a step while any sequence is decoding. */
  readonly mixedPrefillTokens: number;
  /** Replaces `mixedPrefillTokens` when one of the step's prompts is long. */
  readonly longMixedPrefillTokens: number;
  /** A prompt is long from this many tokens. */
  readonly longPrefillThreshold: number;
  /** The most prompt tokens in a step while no sequence is decoding. */
  readonly idlePrefillTokens: number;
  /** The budget is split round-robin, this many tokens to a prompt in each round. */
  readonly prefillAllocationQuantum: number;
  /** How long a step's prompt tokens may hold up live decodes, at `State.promptTokensPerMs`. `Infinity` is off. */
  readonly maxDecodeStallMs: number;
}

interface Range {
  readonly expected: string;
  accepts(value: number): boolean;
}

const COUNT: Range = {
  expected: "a whole number from 1",
  accepts: (value) => Number.isSafeInteger(value) && value >= 1,
};
const DURATION: Range = { expected: "a number of milliseconds above 0, or Infinity", accepts: (value) => value > 0 };

const OPTIONS: Record<keyof Policy, { fallback: number; variable: string; range: Range }> = {
  maxConcurrentPrefills: { fallback: 8, variable: "LUCE_MAX_CONCURRENT_PREFILLS", range: COUNT },
  mixedPrefillTokens: { fallback: 2048, variable: "LUCE_MIXED_PREFILL_TOKENS", range: COUNT },
  longMixedPrefillTokens: { fallback: 4096, variable: "LUCE_LONG_MIXED_PREFILL_TOKENS", range: COUNT },
  longPrefillThreshold: { fallback: 768, variable: "LUCE_LONG_PREFILL_THRESHOLD", range: COUNT },
  idlePrefillTokens: { fallback: 4096, variable: "LUCE_IDLE_PREFILL_TOKENS", range: COUNT },
  prefillAllocationQuantum: { fallback: 512, variable: "LUCE_PREFILL_ALLOCATION_QUANTUM", range: COUNT },
  maxDecodeStallMs: { fallback: Number.POSITIVE_INFINITY, variable: "LUCE_MAX_DECODE_STALL_MS", range: DURATION },
};
const NAMES = Object.keys(OPTIONS) as (keyof Policy)[];

function optionError(message: string): RangeError {
  return Object.assign(new RangeError(message), { code: "invalid_argument" });
}

/** Fills in the defaults. Throws a `RangeError` for an unknown option or a value out of range. */
export function resolvePolicy(options: Partial<Policy> = {}): Policy {
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && !Object.hasOwn(OPTIONS, name)) {
      throw optionError(`${name} is not a planner option; the options are ${NAMES.join(", ")}`);
    }
  }
  const policy = {} as Record<keyof Policy, number>;
  for (const name of NAMES) {
    const { fallback, range } = OPTIONS[name];
    const value = options[name] ?? fallback;
    if (typeof value !== "number" || !range.accepts(value)) {
      throw optionError(`${name} is ${value}; it must be ${range.expected}`);
    }
    policy[name] = value;
  }
  return policy;
}

/** The options that `env` sets. An empty variable counts as unset; a bad one throws a `RangeError`. */
export function policyFromEnvironment(env: Readonly<Record<string, string | undefined>>): Partial<Policy> {
  const options: Partial<Record<keyof Policy, number>> = {};
  for (const name of NAMES) {
    const { variable, range } = OPTIONS[name];
    const text = env[variable]?.trim();
    if (!text) continue;
    const value = Number(text);
    if (!range.accepts(value)) throw optionError(`${variable} is "${text}"; it must be ${range.expected}`);
    options[name] = value;
  }
  return options;
}

/** The most prompt rows that any step can hold. */
export function maxPromptTokens(policy: Policy): number {
  return Math.max(policy.mixedPrefillTokens, policy.longMixedPrefillTokens, policy.idlePrefillTokens);
}
