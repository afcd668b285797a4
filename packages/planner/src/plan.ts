import { allocatePages, type Grant } from "./memory.ts";
import type { Policy } from "./policy.ts";
import type { Plan, Run, Sequence, State } from "./types.ts";

/** However low `maxDecodeStallMs` is, prefill advances by this many tokens a step. */
const MIN_STALL_TOKENS = 16;

/** Decides the next step. It reads nothing but its arguments, changes neither, and is linear in the sequences. */
export function plan(state: State, policy: Policy): Plan {
  const { grants, preempt } = allocatePages(state, policy.maxConcurrentPrefills);
  const runs: Run[] = [];
  const prompts: Grant[] = [];
  let decodesLive = false;
  for (const grant of grants) {
    const { sequence, tokens } = grant;
    if (isPrefilling(sequence)) {
      if (prompts.length < policy.maxConcurrentPrefills) prompts.push(grant);
      continue;
    }
    // A sequence whose token is still being sampled counts too, since its next decode would queue behind this step.
    decodesLive = true;
    if (tokens > 0) runs.push({ id: sequence.id, from: sequence.computed, count: 1 });
  }
  const budget = decodesLive ? mixedBudget(prompts, state, policy) : policy.idlePrefillTokens;
  runs.push(...splitBudget(prompts, budget, policy.prefillAllocationQuantum));
  return { runs, preempt };
}

function isPrefilling({ promptLength, known, computed }: Sequence): boolean {
  return known - computed > (computed >= promptLength ? 1 : 0);
}

function mixedBudget(prompts: readonly Grant[], { promptTokensPerMs }: State, policy: Policy): number {
  // After a preemption the generated tokens are prefilled too, hence `known`.
  const long = prompts.some(({ sequence }) => sequence.known >= policy.longPrefillThreshold);
  const budget = long ? policy.longMixedPrefillTokens : policy.mixedPrefillTokens;
  if (!promptTokensPerMs) return budget;
  return Math.min(budget, Math.max(MIN_STALL_TOKENS, Math.floor(policy.maxDecodeStallMs * promptTokensPerMs)));
}

/** Splits the token budget round-robin, in turn, until it is spent or no prompt can take more. */
function splitBudget(prompts: readonly Grant[], budget: number, quantum: number): Run[] {
  const slices = prompts.map(({ sequence, tokens }) => ({ sequence, tokens, count: 0 }));
  const wanted = prompts.reduce((sum, { tokens }) => sum + tokens, 0);
  let left = Math.min(budget, wanted);
  while (left > 0) {
    for (const slice of slices) {
      const share = Math.min(quantum, slice.tokens - slice.count, left);
      slice.count += share;
      left -= share;
    }
  }
  return slices
    .filter(({ count }) => count > 0)
    .map(({ sequence, count }) => ({ id: sequence.id, from: sequence.computed, count }));
}
