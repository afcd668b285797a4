export type { CheckResult } from "@luce/ggml/checks";
export type { TunedProduct } from "@luce/ggml/tuning";
export { type OperationTotal, type ProfileOptions, profileModel } from "./tools/profile.ts";
export type { Agreement, Divergence } from "./tools/qualify/agreement.ts";
export { type Qualification, type QualifyOptions, qualifyModel } from "./tools/qualify/qualify.ts";
export { type TuneOptions, tuneModel } from "./tools/tune.ts";
