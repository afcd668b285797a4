// One step on one stage as one program: tokens or the residual stream in, sampled tokens or the stream out.
import type { Batch, Feed, OperationTime, Program, StoredTensor, Tensor } from "@luce/ggml";
import {
  embed,
  endWeights,
  type LayerTensors,
  layerAt,
  logitsOf,
  mix,
  type Stream,
  transform,
} from "../models/layers.ts";
import type { DraftModel, StepGraph, Taps } from "./draft-model.ts";
import { LmHead } from "./lm-head.ts";
import type { Segment } from "./segment.ts";
import { StepInputs } from "./step-inputs.ts";
import { endsModel } from "./weights.ts";

/** All that a stage's programs read and write. */
export interface StageTensors extends LayerTensors, Pick<StepGraph, "tokenBuffer" | "draftBuffers"> {
  /**
   * F32 [width, rows]: the residual stream between two stages, or between the two parts of a step. Between stages, a
   * row has the sum of any taps as its second half.
   */
  readonly boundary: StoredTensor;
  /** Only the last stage has the draft model, but all have its taps. */
  readonly draftModel?: DraftModel | undefined;
  readonly taps?: Taps | undefined;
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
  /** For `Sampler.read`. A pass of a draft model gives what that says. */
  readonly choices: ArrayBuffer;
  readonly logits: ArrayBuffer | undefined;
  /** For each segment, the row of its first draw in both. */
  readonly rows: readonly number[];
}

/** The residual stream, and the sum of the taps so far. */
interface Streams extends Stream {
  readonly tapped: Tensor | undefined;
}

function boundaryOf({ boundary }: StageTensors, { graph, size }: Batch): Tensor {
  return graph.use(boundary).slice(1, 0, size.rows);
}

function readBoundary(tensors: StageTensors, batch: Batch): Streams {
  const { width } = tensors.config;
  const boundary = boundaryOf(tensors, batch);
  if (boundary.shape[0] === width) return { x: boundary, tapped: undefined, extent: batch.rows };
  const [x, tapped] = [0, width].map((first) => boundary.slice(0, first, width).dense());
  return { x: x!, tapped, extent: batch.rows };
}

function writeBoundary(tensors: StageTensors, batch: Batch, { x, tapped }: Streams): void {
  const boundary = boundaryOf(tensors, batch);
  boundary.assign(boundary.shape[0] === x.shape[0] ? x : x.concat(tapped ?? x.fill(0), 0));
}

/** Nothing after the last mixer needs the rows that get no token, so `keep` may drop them there. */
function runLayers(tensors: StageTensors, batch: Batch, input: Streams, keep: (stream: Stream) => Stream): Streams {
  const { layers, taps } = tensors;
  return layers.reduce((before, number, index): Streams => {
    const layer = layerAt(tensors, batch, index);
    const mixed = mix(layer, before);
    const output = transform(layer, index === layers.length - 1 ? keep(mixed) : mixed);
    return {
      ...output,
      tapped: taps?.layers.includes(number) ? taps.add(layer, output, before.tapped) : before.tapped,
    };
  }, input);
}

/** Builds the stage's layers, and gives the logits and the choices if the step samples. */
function forward(tensors: StageTensors, step: StepGraph, { embeddings, part }: Variant) {
  const { config, layers, tokenBuffer, draftModel } = tensors;
  const { batch, inputs, lmHead } = step;
  const input = (): Streams => {
    if (layers[0] !== 0) return readBoundary(tensors, batch);
    const embedded = embed(endWeights(tensors), inputs.segmentTokens(tokenBuffer, tensors.pools.size.slots));
    return { x: embeddings ? inputs.withEmbeddings(embedded) : embedded, tapped: undefined, extent: batch.rows };
  };
  // The last FFN can skip the rows that get no token, unless a draft model reads its output.
  const selectsEarly = lmHead && !part && !draftModel?.observe;
  const last =
    part === "sampling"
      ? readBoundary(tensors, batch)
      : runLayers(tensors, batch, input(), (stream) => (selectsEarly ? lmHead.select(stream.x) : stream));
  if (last.tapped) draftModel?.taps?.store(step, last.tapped);
  if (part === "layers" || !endsModel(config, layers)) {
    writeBoundary(tensors, batch, last);
    return undefined;
  }
  const logits = lmHead && logitsOf(config, endWeights(tensors), selectsEarly ? last : lmHead.select(last.x));
  if (logits) lmHead.sample(logits, tokenBuffer);
  draftModel?.observe?.(step, last);
  return logits && { logits, choices: lmHead.choices };
}

export class StepProgram implements AsyncDisposable {
  readonly #inputs: StepInputs;
  readonly #lmHead: LmHead | undefined;
  readonly #program: Program;

  constructor(tensors: StageTensors, batch: Batch, options: StepOptions) {
    const { config, layers, pools, tokenBuffer, draftBuffers, draftModel } = tensors;
    const samples = endsModel(config, layers) && options.sampledRows !== 0 && options.part !== "layers";
    const lmHead = samples ? new LmHead(batch, pools.size.slots, options.sampledRows, options.unfusedFor) : undefined;
    const step = { tensors, batch, inputs: new StepInputs(batch, tensors), lmHead, tokenBuffer, draftBuffers };
    const sampled = options.drafting ? draftModel!.pass({ ...step, lmHead: lmHead! }) : forward(tensors, step, options);
    this.#inputs = step.inputs;
    this.#lmHead = lmHead;
    const outputs = sampled ? [sampled.choices, ...(options.logits ? [sampled.logits] : [])] : [];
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
