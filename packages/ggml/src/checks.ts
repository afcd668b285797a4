export type { ProductShape } from "./checks/product.ts";
export { type Check, type CheckOptions, type CheckResult, runChecks } from "./checks/run.ts";
export { selfCheck } from "./checks/self-check.ts";
export { type ModelShapes, modelChecks, smallChecks } from "./checks/suites.ts";
export { tilingChecks } from "./checks/tiling.ts";
