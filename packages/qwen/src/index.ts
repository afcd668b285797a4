export { DeviceError } from "@luce/ggml";
export { policyFromEnvironment } from "@luce/planner";
export type * from "./api.ts";
export type { EngineOptions } from "./engine/types.ts";
export { ModelError, RequestError } from "./errors.ts";
export { loadModel } from "./load.ts";
export { pullModel } from "./pull/locate.ts";
