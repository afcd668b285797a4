// One step on one stage as one program: tokens or the residual stream in, sampled tokens or the stream out.
import type { Batch, Feed, OperationTime, Program, StoredTensor, Tensor } from "@luce/ggml";
import { embed, endWeights, type LayerTensors, logitsOf, runLayers } from "../models/layers.ts";
import type { DraftModel, StepGraph } from "./draft-model.ts";
import { LmHead } from "./lm-head.ts";
import type { Segment } from "./segment.ts";
import { StepInputs } from "./step-inputs.ts";
import { endsModel } from "./weights.ts";

/** All that a stage's programs read and write. */
export interface StageTensors extends LayerTensors, Pick<StepGraph, "tokenBuffer" | "draftBuffers"> {
  /** F32 [width, rows]: the residual stream between two stages, or between the two parts of a step. */
  readonly boundary: StoredTensor;
  readonly draftModel?: DraftModel | undefined;
}

/** What sets a program apart from others of its shape. */
export interface Variant {
  /** Whether the logits come back too. */
  readonly logits?: boolean;
  /** Runs a pass of the draft model in place of the stage's layers. */
  readonly drafting?: boolean;
  /** Whether segments may bring embeddings of their own. */
  readonly embeddings?: boolean;
  /** A decode step on a single stage can run in two parts, so that its layers need not wait for its masks. */
  readonly part?: "layers" | "sampling" | undefined;
}

export interface StepOptions extends Variant {
  /** The most rows that reach the LM head. Absent: all of them do. */
  readonly sampledRows: number | undefined;
  readonly replayed: boolean;
  /** Builds the program from stock operations, for these segments alone. */
  readonly unfusedFor?: readonly Segment[];
}

export interface StepResult {
  /** For `Sampler.read`. */
  readonly choices: ArrayBuffer;
  readonly logits: ArrayBuffer | undefined;
  /** For each segment, the row of its first draw in both. */
  readonly rows: readonly number[];
}

/** Builds the stage's layers, and gives the logits if the step samples. */
function forward(tensors: StageTensors, step: StepGraph, { embeddings, part }: Variant): Tensor | undefined {
  const { config, layers, tokenBuffer, draftModel } = tensors;
  const { batch, inputs, lmHead } = step;
  const boundary = (): Tensor => batch.graph.use(tensors.boundary).slice(1, 0, batch.size.rows);
  const input = (): Tensor => {
    if (layers[0] !== 0) return boundary();
    const embedded = embed(endWeights(tensors), inputs.segmentTokens(tokenBuffer, tensors.pools.size.slots));
    return embeddings ? inputs.withEmbeddings(embedded) : embedded;
  };
  // The last FFN can skip the rows that get no token, unless a draft model reads its output.
  const selectsEarly = lmHead && !part && !draftModel?.hiddenLayers.includes(layers.at(-1)!);
  const outputs =
    part === "sampling"
      ? [{ x: boundary(), extent: batch.rows }]
      : runLayers(tensors, batch, input(), (stream) => (selectsEarly ? lmHead.select(stream.x) : stream));
  const last = outputs.at(-1)!;
  if (part === "layers" || !endsModel(config, layers)) {
    boundary().assign(last.x);
    return undefined;
  }
  const logits = lmHead && logitsOf(config, endWeights(tensors), selectsEarly ? last : lmHead.select(last.x));
  if (logits) lmHead.sample(logits, tokenBuffer);
  draftModel?.observe(
    step,
    draftModel.hiddenLayers.map((layer) => outputs.at(layer - config.layers.length)!),
  );
  return logits;
}

export class StepProgram implements AsyncDisposable {
  readonly #inputs: StepInputs;
  readonly #lmHead: LmHead | undefined;
  readonly #program: Program;

  constructor(tensors: StageTensors, batch: Batch, options: StepOptions) {
    const { config, layers, pools, tokenBuffer, draftBuffers, draftModel } = tensors;
    const samples = endsModel(config, layers) && options.sampledRows !== 0 && options.part !== "layers";
    const lmHead = samples ? new LmHead(batch, pools.size.slots, options.sampledRows, options.unfusedFor) : undefined;
    const step = { tensors, batch, inputs: new StepInputs(batch), lmHead, tokenBuffer, draftBuffers };
    const logits = options.drafting ? draftModel!.pass({ ...step, lmHead: lmHead! }) : forward(tensors, step, options);
    this.#inputs = step.inputs;
    this.#lmHead = lmHead;
    const outputs = logits ? [lmHead!.choices, ...(options.logits ? [logits] : [])] : [];
    this.#program = batch.graph.compile(outputs, options);
  }

  #feeds(segments: readonly Segment[]): Feed[] {
    return [...this.#inputs.feed(segments), ...(this.#lmHead?.feed(segments) ?? [])];
  }

  /** The step is queued on the device before this returns. */
  async run(segments: readonly Segment[]): Promise<StepResult> {
    const [choices = new ArrayBuffer(), logits] = await this.#program.run(...this.#feeds(segments));
    return { choices, logits, rows: this.#lmHead?.firstRows(segments) ?? [] };
  }

  profile(segments: readonly Segment[]): Promise<OperationTime[]> {
    return this.#program.profile(...this.#feeds(segments));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#program[Symbol.asyncDispose]();
  }
}
