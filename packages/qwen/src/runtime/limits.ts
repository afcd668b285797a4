// The largest step that a runner takes, which its programs are built for and the scheduler must keep to.
import { DeviceError } from "@luce/ggml";
import type { Policy } from "@luce/planner";

/** Snapshots that one step can take inside its prompt slices. */
export const SNAPSHOTS_PER_STEP = 24;

export interface StepLimits {
  readonly sequences: number;
  readonly drafts: number;
  /** Prompt slices, plus the snapshots inside them. */
  readonly prompts: number;
  readonly promptRows: number;
  /** Of one sequence. Sequences share pages, so their tables together can be longer than the pool. */
  readonly pages: number;
}

export function isOutOfMemory(error: unknown): error is DeviceError {
  return error instanceof DeviceError && error.kind === "full";
}

export function withPromptsUpTo(policy: Policy, tokens: number): Policy {
  return {
    ...policy,
    mixedPrefillTokens: Math.min(policy.mixedPrefillTokens, tokens),
    longMixedPrefillTokens: Math.min(policy.longMixedPrefillTokens, tokens),
    idlePrefillTokens: Math.min(policy.idlePrefillTokens, tokens),
  };
}
