import { Driver, type Observation } from "./driver.ts";
import { MAX_STEP_TOKENS, MIN_LONGEST_PROMPT, packed, preempted, reused, type Scenario, sliced } from "./scenarios.ts";
import type { Engine } from "./types.ts";

export interface ContractOptions {
  /** Tokens are drawn from below this. */
  readonly vocabulary: number;
  /** The largest absolute difference allowed in any logit. */
  readonly tolerance: number;
  /** The most tokens in one sequence, from 16 to 512. Default: 150. */
  readonly longestPrompt?: number;
  readonly seed?: number;
}

export interface ContractCase {
  readonly name: string;
  /** Throws if the engine breaks the contract. Either way, it releases every sequence that it made. */
  check(engine: Engine): Promise<{ maxDifference: number }>;
}

/**
 * Checks that a sequence's logits depend on its tokens alone, and not on how they were scheduled.
 * The engine must be empty, with room for 8 sequences of `longestPrompt` tokens and for 512 tokens in a step.
 */
export function engineContract(options: ContractOptions): ContractCase[] {
  const { vocabulary, tolerance, longestPrompt = 150, seed = 1 } = options;
  requireWhole("vocabulary", vocabulary, 2, Number.MAX_SAFE_INTEGER);
  requireWhole("longestPrompt", longestPrompt, MIN_LONGEST_PROMPT, MAX_STEP_TOKENS);
  if (!(tolerance >= 0)) throw new RangeError(`tolerance is ${tolerance}; it must be a number from 0`);

  async function observe(engine: Engine, scenario: Scenario): Promise<Observation[]> {
    const driver = new Driver(engine, vocabulary, seed);
    try {
      await scenario(driver, longestPrompt);
      return driver.observations;
    } finally {
      driver.releaseAll();
    }
  }

  function contractCase(name: string, scenario: Scenario, reference: (seen: Observation[]) => Scenario, bound: number) {
    return {
      name,
      async check(engine: Engine): Promise<{ maxDifference: number }> {
        const seen = await observe(engine, scenario);
        const expected = await observe(engine, reference(seen));
        const differences = seen.map(({ logits }, i) => largestDifference(logits, expected[i]!.logits));
        const maxDifference = Math.max(...differences);
        if (maxDifference <= bound) return { maxDifference };
        const { history } = seen[differences.indexOf(maxDifference)]!;
        throw new Error(
          `${name}: the logits after ${history.length} tokens differ by ${maxDifference}, and the bound is ${bound} (seed ${seed})`,
        );
      },
    };
  }

  return [
    contractCase("alone or packed among others", packed, wholeAndAlone, tolerance),
    contractCase("whole or sliced anywhere", sliced, wholeAndAlone, tolerance),
    contractCase("in a reused slot", reused, wholeAndAlone, tolerance),
    contractCase("after preemption", preempted, wholeAndAlone, tolerance),
    contractCase("the same route repeats exactly", packed, () => packed, 0),
  ];
}

/** The reference: each observed history is prefilled in one slice, with nothing else in the engine. */
function wholeAndAlone(seen: readonly Observation[]): Scenario {
  return async (driver) => {
    for (const { history } of seen) {
      await driver.step({ sequence: driver.newSequence(), tokens: history, observe: true });
      driver.releaseAll();
    }
  };
}

function largestDifference(a: Float32Array, b: Float32Array): number {
  if (a.length !== b.length) return Number.POSITIVE_INFINITY;
  return a.reduce((largest, value, i) => Math.max(largest, Math.abs(value - b[i]!)), 0);
}

function requireWhole(name: string, value: number, low: number, high: number): void {
  if (Number.isInteger(value) && value >= low && value <= high) return;
  throw new RangeError(`${name} is ${value}; it must be a whole number from ${low} to ${high}`);
}
