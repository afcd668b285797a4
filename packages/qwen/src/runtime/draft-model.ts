// The device's half of the Drafter seam: what a drafter with weights adds to the last stage and to its graphs.
import type { Batch, StoredTensor, Tensor, TensorSpec } from "@luce/ggml";
import type { ModelConfig, ModelDescription, Weight } from "../models/description.ts";
import type { Layer, LayerTensors, Stream } from "../models/layers.ts";
import type { LmHead } from "./lm-head.ts";
import type { StepInputs } from "./step-inputs.ts";

/** The most sequences in a pass that drafts blocks. */
export const MAX_BLOCKS = 8;

/** A step's graph while it is being built. */
export interface StepGraph {
  readonly tensors: LayerTensors;
  readonly batch: Batch;
  readonly inputs: StepInputs;
  /** Absent if no row of the step gets a token. */
  readonly lmHead: LmHead | undefined;
  /** F32 [1, places]: the token last sampled at each place. */
  readonly tokenBuffer: StoredTensor;
  /** The tensors that the draft model's `buffers` asked for. */
  readonly draftBuffers: Readonly<Record<string, StoredTensor>>;
}

/** How a draft model reads the outputs of inner layers. Their sum passes from stage to stage with the residual stream. */
export interface Taps {
  /** The model's last is not among them. */
  readonly layers: readonly number[];
  /** Gives the sum, F32 [width, rows], with one of those layers' output taken in. */
  add(layer: Layer, output: Stream, sum: Tensor | undefined): Tensor;
  /** Adds its share to a step of the model, after the last layer. */
  store(step: StepGraph, sum: Tensor): void;
}

export interface DraftModel {
  /** What messages call it. */
  readonly part: string;
  /** The sizes of its own layers. */
  readonly config: ModelConfig;
  /** Named as the layers after the model's last. One that is named as a layer of the model lies on that layer's stage. */
  readonly weights: ReadonlyMap<string, Weight>;
  /** The numbers of its layers. Their KV is paged, cached and preempted along with the model's own. */
  readonly layers: readonly number[];
  /** The rows of each sequence in a pass. */
  readonly blockRows: number;
  readonly taps?: Taps;
  /** What else it keeps between steps, given the number of places in the token buffer. */
  buffers(places: number): Record<string, TensorSpec>;
  /** Adds its share to a step of the model, after sampling. `output` is the last layer's, for all rows. */
  observe?(step: StepGraph, output: Stream): void;
  /** Builds one pass that drafts a token for each row. `choices` comes back in the pass's result. */
  pass(step: StepGraph & { readonly lmHead: LmHead }): { logits: Tensor; choices: Tensor };
}

/** What the runtime loads. */
export interface ServedModel extends Pick<ModelDescription, "config" | "weights"> {
  readonly draftModel?: DraftModel | undefined;
  /** Present if nobody asked for that draft model: what is loaded instead if it would crowd the model. */
  readonly fallback?: ServedModel | undefined;
}
