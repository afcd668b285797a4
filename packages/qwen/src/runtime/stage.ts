// Consecutive layers on one device, with their weights, pools and programs. A model on one device is one stage.
import { type ByteRange, type Device, hasKernels, type OperationTime, type TensorSpec } from "@luce/ggml";
import { type LayerMemory, type PoolSize, Pools } from "@luce/kv/attention";
import type { EngineOptions, StageInfo } from "../api.ts";
import type { ModelConfig } from "../models/description.ts";
import { layerMemory } from "../models/layers.ts";
import type { Placement } from "./devices.ts";
import type { ServedModel } from "./draft-model.ts";
import type { StepLimits } from "./limits.ts";
import { driverBytes, freeBytes, isCpu, onHost } from "./memory.ts";
import { type Mode, Programs } from "./programs.ts";
import { placeOfDraft, rowsOf, type Segment } from "./segment.ts";
import { PAGE_SIZE, type Room } from "./sizing.ts";
import type { StageTensors, StepResult, Variant } from "./step-program.ts";
import { warmUpPrompts, warmUpShape } from "./warm-up.ts";
import { endsModel } from "./weights.ts";

/** Only the last stage samples. The others leave the residual stream for the next. */
export interface StageResult extends StepResult {
  readonly stream: Float32Array | undefined;
}

/** A page in all layers, or a slot in one recurrent layer. Its bytes don't depend on how stages and pools are laid out. */
export type Piece = { readonly page: number } | { readonly slot: number; readonly layer: number };

export class Stage {
  readonly device: Device;
  info: StageInfo;
  readonly costs: Room["costs"];
  /** Whether it runs Luce's own attention and recurrences. */
  readonly fused: boolean;
  /** Whether its pages and states can lie in one tensor. */
  readonly canShare: boolean;
  readonly #boundaryWidth: number;
  readonly #budget: number;
  readonly #fixed: Omit<StageTensors, "pools" | "tokenBuffer" | "draftBuffers" | "boundary">;
  readonly #memory: readonly LayerMemory[];
  readonly #mode: Mode;
  /** Set by `open`. */
  #programs!: Programs;
  /** Settles once all that was asked for so far is on the device's queue. */
  #queued: Promise<unknown> = Promise.resolve();

  constructor(placement: Placement, model: ServedModel, options: EngineOptions) {
    const { device, layers, dropped, weights: loaded } = placement;
    const { config } = model;
    const { kvType = "F16", fusion = true, deltaKernel } = options;
    const draftModel = endsModel(config, layers) ? model.draftModel : undefined;
    const takes = ({ attention: { headSize, heads, kvHeads }, delta }: ModelConfig): boolean =>
      hasKernels(device, { attention: { headSize, group: heads / kvHeads, kvType }, deltaHeadSize: delta?.headSize });
    const fused = fusion && placement.fused && takes(config) && takes(draftModel?.config ?? config);
    const { weights, expertCache, streamedWeights, weightBytes, experts, streamed } = loaded;
    this.device = device;
    this.fused = fused;
    this.#budget = placement.budget;
    // Stock operations on experts wait for the host, and can't skip rows.
    this.#mode = !fused ? "unfused" : device.kernels && loaded.expertsAreGrouped ? "bucketed" : "perShape";
    this.#memory = [
      ...layers.map((layer) => layerMemory(config, layer, kvType)),
      ...(draftModel?.layers.map((layer) => layerMemory(draftModel.config, layer, kvType)) ?? []),
    ];
    this.canShare = fused && Pools.canShare(this.#memory);
    const taps = model.draftModel?.taps;
    this.#boundaryWidth = config.width * (taps && layers.length < config.layers.length ? 2 : 1);
    this.#fixed = { config, layers, weights, expertCache, streamedWeights, deltaKernel, draftModel, taps };
    this.costs = Pools.costs(this.#memory);
    this.info = {
      device: device.info.name,
      firstLayer: layers[0]!,
      layers: layers.length,
      weightBytes,
      ...(experts && { experts }),
      ...(streamed && { streamed }),
      ...(dropped.length > 0 && { dropped }),
    };
  }

  get weights(): StageTensors["weights"] {
    return this.#fixed.weights;
  }

  noteRounded(roundedBytes: number): void {
    if (roundedBytes > 0) this.info = { ...this.info, roundedBytes };
  }

  get tensors(): StageTensors {
    return this.#programs.tensors;
  }

  async #allocate(size: PoolSize, limits: StepLimits, held: AsyncDisposableStack): Promise<Programs> {
    const { config, layers, draftModel } = this.#fixed;
    const places = placeOfDraft(size.slots, size.journalRows ?? 0);
    const rows = (layers.length < config.layers.length ? limits.promptRows : 0) + limits.sequences + limits.drafts;
    const specs: Record<string, TensorSpec> = {
      tokenBuffer: { type: "F32", shape: [1, places] },
      boundary: { type: "F32", shape: [this.#boundaryWidth, rows] },
      ...draftModel?.buffers(places),
    };
    const pools = held.use(await Pools.allocate(this.device, this.#memory, size));
    const store = held.use(await this.device.allocate(specs));
    for (const tensor of Object.values(store.tensors)) await tensor.write(new Uint8Array(tensor.bytes));
    const { tokenBuffer, boundary, ...draftBuffers } = store.tensors;
    const tensors = { ...this.#fixed, pools, tokenBuffer: tokenBuffer!, boundary: boundary!, draftBuffers };
    return held.use(new Programs(this.device, tensors, limits, this.#mode));
  }

  /** The bytes left for the pools. ggml aborts if its scratch memory runs out, so the largest step runs first. */
  async roomForPools(limits: StepLimits): Promise<number> {
    const { device } = this;
    {
      await using held = new AsyncDisposableStack();
      const trial = await this.#allocate({ pages: 1, pageSize: PAGE_SIZE, slots: 1 }, limits, held);
      const largest = trial.buckets.at(-1);
      if (largest) await warmUpShape(trial, largest, 2);
    }
    const { config, layers } = this.#fixed;
    const boundary = layers.length < config.layers.length ? 4 * this.#boundaryWidth * limits.promptRows : 0;
    const unspent = this.#budget - this.info.weightBytes - (await device.memory()).arena;
    const left = Math.min(unspent, await freeBytes(device)) - boundary;
    // Where shapes are not bucketed, intermediate results are not yet allocated, and the host has other users.
    return this.#mode === "bucketed" ? left - driverBytes(device) : left * (isCpu(device) ? 0.5 : 0.75);
  }

  /** Allocates the pools, which go to `held`, and warms up every program. After a failure it may be called again. */
  async open(size: PoolSize, limits: StepLimits, held: AsyncDisposableStack, signal?: AbortSignal): Promise<void> {
    const programs = await this.#allocate(size, limits, held);
    for (const shape of programs.buckets.toReversed()) {
      signal?.throwIfAborted();
      // A full mixed step makes the BLAS library load its kernels.
      await warmUpShape(programs, shape, onHost(this.device) ? 2 : size.pages * size.pageSize);
    }
    if (!isCpu(this.device) && programs.buckets.length === 0) await warmUpPrompts(programs, limits.promptRows);
    // Filling the cache again forgets which experts the warm-up picked.
    await this.#fixed.expertCache?.fill();
    this.#programs = programs;
  }

  /**
   * Calls `queue` once all earlier work is queued and `input` has come, so the device works in the order of the calls.
   * The first stage waits for no input, so there the call is made at once.
   */
  inTurn<Input, Result>(input: Promise<Input> | undefined, queue: (input?: Input) => Promise<Result>): Promise<Result> {
    if (this.info.firstLayer === 0) return queue();
    const started = Promise.allSettled([this.#queued, input]).then(async () => ({ result: queue(await input) }));
    this.#queued = started.catch(() => {});
    return started.then(({ result }) => result);
  }

  /** Where this stage's share of a piece lies. */
  rangesOf(piece: Piece): ByteRange[] {
    const { pools, layers } = this.tensors;
    if ("page" in piece) return pools.pageRanges(piece.page);
    return layers.includes(piece.layer) ? pools.stateRanges(piece.slot, layers.indexOf(piece.layer)) : [];
  }

  /** Queues this stage's part of a step. `before` is the result of the stage before it. */
  run(segments: readonly Segment[], variant: Variant, before?: Promise<StageResult>): Promise<StageResult> {
    const { config, layers, boundary } = this.tensors;
    return this.inTurn(before, async (input) => {
      const stream = endsModel(config, layers) ? undefined : new Float32Array(this.#boundaryWidth * rowsOf(segments));
      const [, result] = await Promise.all([
        input && boundary.writeStart(input.stream!),
        (async () => this.#programs.with(segments, variant, (program) => program.run(segments)))(),
        stream && boundary.readStart(stream),
      ]);
      return { ...result, stream };
    });
  }

  /** Runs a step an operation at a time, on whatever residual stream the last step left. */
  profile(segments: readonly Segment[]): Promise<OperationTime[]> {
    return this.inTurn(undefined, () => this.#programs.with(segments, {}, (program) => program.profile(segments)));
  }
}
