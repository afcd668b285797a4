export { DeviceError } from "@luce/ggml";
export { policyFromEnvironment } from "@luce/planner";
export type * from "./api.ts";
export { type Block, type BlockEvent, inBlocks } from "./chat/blocks.ts";
export type { Activity, Audit, EngineOptions, StageInfo, StepRecord } from "./engine/types.ts";
export { ContextError, ModelError, RequestError } from "./errors.ts";
export { loadModel } from "./load.ts";
export { pullModel } from "./pull/locate.ts";
