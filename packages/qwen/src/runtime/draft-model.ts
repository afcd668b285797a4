// The device's half of the Drafter seam: what a drafter with weights adds to the last stage and to its graphs.
import type { Batch, StoredTensor, Tensor, TensorSpec } from "@luce/ggml";
import type { ModelDescription, Weight } from "../models/description.ts";
import type { LayerTensors, Stream } from "../models/layers.ts";
import type { LmHead } from "./lm-head.ts";
import type { StepInputs } from "./step-inputs.ts";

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

export interface DraftModel {
  /** Named as the layers after the model's last. */
  readonly weights: ReadonlyMap<string, Weight>;
  /** The numbers of those layers. Their KV is paged, cached and preempted along with the model's own. */
  readonly layers: readonly number[];
  /** The model's layers whose output it reads in every step. They must lie on the last stage. */
  readonly hiddenLayers: readonly number[];
  /** What else it keeps between steps, given the number of places in the token buffer. */
  buffers(places: number): Record<string, TensorSpec>;
  /** Adds its share to a step of the model, after sampling. `hidden` has the output of each of `hiddenLayers`. */
  observe(step: StepGraph, hidden: readonly Stream[]): void;
  /** Builds one pass that drafts a token for each row, and gives the logits. */
  pass(step: StepGraph & { readonly lmHead: LmHead }): Tensor;
}

/** What the runtime loads. */
export interface ServedModel extends Pick<ModelDescription, "config" | "weights"> {
  readonly draftModel?: DraftModel | undefined;
}
