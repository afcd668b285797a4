// Runs steps through a model's stages.
import type { ByteRange } from "@luce/ggml";
import type { Pools } from "@luce/kv/attention";
import type { Policy } from "@luce/planner";
import type { ModelConfig } from "../models/description.ts";
import type { ServedModel } from "./draft-model.ts";
import { onHost } from "./memory.ts";
import type { Segment } from "./segment.ts";
import type { Sizes } from "./sizing.ts";
import type { Piece, Stage, StageResult } from "./stage.ts";
import type { StepResult, Variant } from "./step-program.ts";

const lengthOf = (ranges: readonly ByteRange[]): number => ranges.reduce((sum, { length }) => sum + length, 0);

export class Runner implements AsyncDisposable {
  /** What was loaded, which can lack a draft model that nobody asked for, or have its LM head untied. */
  readonly model: ServedModel;
  readonly config: ModelConfig;
  readonly stages: readonly Stage[];
  readonly sizes: Sizes;
  /** The policy that was asked for, with smaller steps if a device has no room for its largest. */
  readonly policy: Policy;
  readonly #devices: AsyncDisposableStack;
  /** The copies since the last step. If one fails, so does the next step. */
  #copies: Promise<unknown> = Promise.resolve();

  /** The stages are open. Disposing of the runner disposes of `devices`, which frees all that is on them. */
  constructor(
    model: ServedModel,
    stages: readonly Stage[],
    sizes: Sizes,
    policy: Policy,
    devices: AsyncDisposableStack,
  ) {
    this.model = model;
    this.config = model.config;
    this.stages = stages;
    this.sizes = sizes;
    this.policy = policy;
    this.#devices = devices;
  }

  /** Whether a step can take `ON_DEVICE` for a token: the stage that samples must be the one that embeds. */
  get keepsTokensOnDevice(): boolean {
    return this.stages.length === 1;
  }

  /** Whether a decode step can run in two parts. */
  get splitsSteps(): boolean {
    return this.stages.length === 1;
  }

  /** A named range in the GPU's profiler. */
  range(name: string): Disposable {
    return this.stages.at(-1)!.device.range(name);
  }

  /** Queues one step. Steps and copies run in the order of the calls, so the next may be queued at once. */
  async step(segments: readonly Segment[], variant: Pick<Variant, "logits" | "part"> = {}): Promise<StepResult> {
    const copies = this.#copies;
    this.#copies = Promise.resolve();
    let result: Promise<StageResult> | undefined;
    for (const stage of this.stages) result = stage.run(segments, variant, result);
    return (await Promise.all([result!, copies]))[0];
  }

  copyPage(from: number, to: number): void {
    this.#copy((pools) => pools.copyPage(from, to));
  }

  copyState(from: number, to: number): void {
    this.#copy((pools) => pools.copyState(from, to));
  }

  #copy(queue: (pools: Pools) => Promise<void>): void {
    const copies = this.stages.map((stage) => stage.inTurn(undefined, () => queue(stage.tensors.pools)));
    this.#copies = Promise.all([this.#copies, ...copies]).then(() => {});
    this.#copies.catch(() => {});
  }

  /** The tokens whose KV is as large as a recurrent state. It is zero for a model that has none. */
  get stateSizeInTokens(): number {
    const bytesOf = (what: "token" | "slot"): number => this.stages.reduce((sum, { costs }) => sum + costs[what], 0);
    return bytesOf("slot") / bytesOf("token");
  }

  bytesOf(piece: Piece): number {
    return lengthOf(this.stages.flatMap((stage) => stage.rangesOf(piece)));
  }

  /** Queued in order with the steps, like `upload`. */
  async download(piece: Piece): Promise<Uint8Array> {
    const data = Buffer.allocUnsafeSlow(this.bytesOf(piece));
    await this.#transfer("download", piece, data);
    return data;
  }

  async upload(piece: Piece, data: Uint8Array): Promise<void> {
    await this.#transfer("upload", piece, data);
  }

  #transfer(direction: "download" | "upload", piece: Piece, data: Uint8Array): Promise<unknown> {
    let end = 0;
    const transfers = this.stages.map((stage) => {
      const ranges = stage.rangesOf(piece);
      end += lengthOf(ranges);
      const share = data.subarray(end - lengthOf(ranges), end);
      return stage.inTurn(undefined, () => stage.device[direction](ranges, share));
    });
    return Promise.all(transfers);
  }

  /** As `Audit.deviceBytes`. */
  async deviceBytes(): Promise<number> {
    let bytes = 0;
    for (const { device } of this.stages) {
      const { free, total, arena } = await device.memory();
      bytes += onHost(device) ? arena : total - free;
    }
    return bytes;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#devices.disposeAsync();
  }
}
