import type { OperationTime } from "@luce/ggml";
import type { Programs, Wish } from "./programs.ts";
import { endsModel, type Stage } from "./stage.ts";
import type { StepResult } from "./step.ts";
import type { Work } from "./work.ts";

/** What a stage gives. Only the last one samples; the others leave the residual stream for the next. */
export interface Passed extends StepResult {
  readonly stream: Float32Array | undefined;
}

/** A stage at work. Its device does things in the order in which they were asked for, even where one has to wait. */
export class Station {
  readonly stage: Stage;
  readonly programs: Programs;
  /** Settles once all that was asked for so far is on the device's queue. */
  #queued: Promise<unknown> = Promise.resolve();

  constructor(stage: Stage, programs: Programs) {
    this.stage = stage;
    this.programs = programs;
  }

  /** Calls `queue` when it is its turn and `input` is there. The first stage waits for nobody, so there that is now. */
  inTurn<Input, Result>(input: Promise<Input> | undefined, queue: (input?: Input) => Promise<Result>): Promise<Result> {
    if (this.stage.layers[0] === 0) return queue();
    const started = Promise.allSettled([this.#queued, input]).then(async () => ({ result: queue(await input) }));
    this.#queued = started.catch(() => {});
    return started.then(({ result }) => result);
  }

  run(works: readonly Work[], wish: Wish, before?: Promise<Passed>): Promise<Passed> {
    const { config, layers, boundary } = this.stage;
    return this.inTurn(before, async (input) => {
      const rows = works.reduce((sum, { length }) => sum + length, 0);
      const stream = endsModel(config, layers) ? undefined : new Float32Array(config.width * rows);
      const [, result] = await Promise.all([
        input && boundary!.writeStart(input.stream!),
        (async () => this.programs.with(works, wish, (program) => program.run(works)))(),
        stream && boundary!.readStart(stream),
      ]);
      return { ...result, stream };
    });
  }

  /** The stream that enters is whatever the last step left. */
  profile(works: readonly Work[]): Promise<OperationTime[]> {
    return this.inTurn(undefined, () => this.programs.with(works, {}, (program) => program.profile(works)));
  }
}
