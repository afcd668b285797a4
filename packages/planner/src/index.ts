export { inTurn } from "./order.ts";
export { plan } from "./plan.ts";
export { maxPromptTokens, type Policy, policyFromEnvironment, resolvePolicy } from "./policy.ts";
export type { Engine, Plan, Run, Sequence, Slice, State } from "./types.ts";
