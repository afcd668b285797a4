export { DeviceError } from "@luce/ggml";
export { policyFromEnvironment } from "@luce/planner";
export type {
  Activity,
  Answer,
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
  MessageImage,
  Model,
  ModelInfo,
  Progress,
  PullOptions,
  Schema,
  StageInfo,
  StepRecord,
  TextGrammar,
  Tool,
  ToolCall,
  Usage,
} from "./api.ts";
export { ContextError, ModelError, RequestError } from "./errors.ts";
export { AnswerError } from "./frontend/answers/answer-error.ts";
export { type AskOptions, ask, extract } from "./frontend/answers/ask.ts";
export { collect } from "./frontend/answers/collect.ts";
export { Conversation, type ConversationEvent, type TurnOptions } from "./frontend/answers/conversation.ts";
export { defineTool, type FunctionTool } from "./frontend/answers/tools.ts";
export { mergeStreams } from "./frontend/chat/merge.ts";
export { type Block, type BlockEvent, inBlocks } from "./frontend/output/blocks.ts";
export { type DownloadedModel, listModels, removeModel } from "./hub/downloads.ts";
export { pullModel } from "./hub/locate.ts";
export { loadModel } from "./load.ts";
