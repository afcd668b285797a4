export { DeviceError } from "@luce/ggml";
export { policyFromEnvironment } from "@luce/planner";
export type {
  Activity,
  AnswerPiece,
  Audit,
  ChatRequest,
  CompletionRequest,
  Effort,
  EngineOptions,
  GenerationEvent,
  GenerationOptions,
  JsonSchema,
  LoadOptions,
  Logprob,
  Message,
  Model,
  ModelInfo,
  Progress,
  PullOptions,
  StageInfo,
  StepRecord,
  Tool,
  ToolCall,
  Usage,
} from "./api.ts";
export { ContextError, ModelError, RequestError } from "./errors.ts";
export { mergeStreams } from "./frontend/chat/merge.ts";
export { type Block, type BlockEvent, inBlocks } from "./frontend/output/blocks.ts";
export { pullModel } from "./hub/locate.ts";
export { loadModel } from "./load.ts";
