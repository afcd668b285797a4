export type { CheckResult } from "@luce/ggml/checks";
export type { TunedProduct } from "@luce/ggml/tuning";
export { type OperationTotal, type ProfileOptions, profileModel } from "./engine/profile.ts";
export type { Agreement, Divergence } from "./qualify/agreement.ts";
export { type Qualification, type QualifyOptions, qualifyModel } from "./qualify/qualify.ts";
export { type TuneOptions, tuneModel } from "./tune.ts";
