export { Batch, type BatchSize } from "./batch.ts";
export { type Device, type DeviceOptions, type GpuKernels, openDevice } from "./device.ts";
export { type DeviceInfo, listDevices } from "./discovery.ts";
export { DeviceError, GraphError } from "./errors.ts";
export { ExpertCache, type ExpertStacks } from "./expert-cache.ts";
export { type CompileOptions, type Extent, type Feed, Graph, type Input } from "./graph.ts";
export { Activation } from "./ops/activation.ts";
export {
  type AttentionInputs,
  attentionPrepare,
  type KvPools,
  pagedAttention,
  type Visibility,
} from "./ops/attention.ts";
export { type BlockConvInputs, blockConv } from "./ops/block-conv.ts";
export { LogitEditor, LogitEdits, type Penalties, type RowEdits } from "./ops/edit-logits.ts";
export { type Experts, type Mixture, mixtureOfExperts } from "./ops/experts.ts";
export {
  type FullAttentionShape,
  type FullKv,
  fullAttention,
  fullAttentionSpecs,
  fusesFullAttention,
  storeFullKv,
} from "./ops/full-attention.ts";
export { planeRope } from "./ops/plane-rope.ts";
export { type FeedForwardWeights, feedForward, type ProjectOptions, project } from "./ops/project.ts";
export { causalConv, type DeltaInputs, deltaJournalWidth, gatedDelta } from "./ops/recurrent.ts";
export { hasExpertKernels, productRoute, type Route, type RouteName } from "./ops/route.ts";
export { type Choice, type RowOptions, Sampler, type SampleSettings } from "./ops/sample.ts";
export { type HeadShapes, hasKernels } from "./ops/support.ts";
export type { OperationTime, Program } from "./program.ts";
export { type ImageSize, resizeRgb } from "./resize.ts";
export { keepRounded, roundedBytes } from "./rounded-weights.ts";
export type { JournalRows, Segment } from "./segments.ts";
export type { ByteRange, Copy, Store, StoredTensor, TensorSpec } from "./store.ts";
export { StreamedWeights, type StreamingOptions } from "./streamed-weights.ts";
export type { Tensor } from "./tensor.ts";
export { blockSize, byteSize, dequantize, quantize, type TensorType, tensorType, tensorTypeId } from "./types.ts";
