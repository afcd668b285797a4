// The serving loop: plan a step, queue it, and commit its tokens.
import { setTimeout as sleep } from "node:timers/promises";
import { DeviceError, Sampler } from "@luce/ggml";
import type { Policy } from "@luce/planner";
import type { Activity, Audit } from "../api.ts";
import { ModelError } from "../errors.ts";
import type { Runner } from "../runtime/runner.ts";
import { promptRowsOf } from "../runtime/segment.ts";
import type { StepResult } from "../runtime/step-program.ts";
import type { Archive } from "./archive/archive.ts";
import { EmbeddingProducer } from "./embedding-producer.ts";
import type { ExpertUpkeep } from "./expert-upkeep.ts";
import { Faults } from "./faults.ts";
import { KvManager } from "./kv-manager.ts";
import { Meter } from "./meter.ts";
import type { Pacer } from "./pacer.ts";
import { Pipeline } from "./pipeline.ts";
import type { SampledToken, TokenRequest } from "./request.ts";
import { Scheduler, type Step } from "./scheduler.ts";
import { Sequence } from "./sequence.ts";
import { type Speculation, Speculator } from "./speculator.ts";
import type { Trace } from "./trace.ts";

/** How long the next step waits for grammars. A sequence whose mask takes longer joins a later step. */
const MASK_WAIT_MS = 3;
/** How long a step whose layers are already queued waits for them. A sequence whose mask takes longer is preempted. */
const LATE_MASK_WAIT_MS = 100;

export interface EngineParts {
  /** Default: the runner's. Its steps must be no larger. */
  readonly policy?: Policy;
  readonly pacer?: Pacer | undefined;
  readonly pipeline?: boolean | undefined;
  readonly prefixCache?: boolean;
  /** Whether masks are made while the next step runs, where the runner allows that. */
  readonly overlapMasks?: boolean;
  readonly archive?: Archive | undefined;
  readonly speculation?: Speculation | undefined;
  readonly experts?: ExpertUpkeep | undefined;
  readonly trace?: Trace | undefined;
}

/** Serves requests on a runner, which it has to itself while it has any. */
export class Engine {
  readonly #loss = Promise.withResolvers<DeviceError>();
  readonly lost = this.#loss.promise;
  readonly #runner: Runner;
  readonly #kv: KvManager;
  readonly #trace: Trace | undefined;
  readonly #faults: Faults;
  readonly #scheduler: Scheduler;
  readonly #speculator: Speculator | undefined;
  readonly #experts: ExpertUpkeep | undefined;
  readonly #pacer: Pacer | undefined;
  readonly #meter = new Meter();
  readonly #inFlight = new Set<Promise<void>>();
  #lastId = 0;
  /** Why no request is served any more. */
  #refusal: Error | undefined;

  constructor(runner: Runner, parts: EngineParts = {}) {
    const { policy = runner.policy, pipeline = true, speculation } = parts;
    this.#runner = runner;
    this.#kv = new KvManager(runner, parts.prefixCache);
    this.#trace = parts.trace;
    this.#faults = new Faults(policy);
    const maxSampledRows = runner.sizes.maxSequences + Math.floor(runner.sizes.journalRows / 2);
    this.#scheduler = new Scheduler(this.#kv, new Pipeline(runner.stages, pipeline), this.#faults, this.#meter, {
      maxSampledRows,
      overlapMasks: Boolean(parts.overlapMasks) && runner.splitsSteps,
      archive: parts.archive,
      pacer: parts.pacer,
      onRunnable: () => this.#advanceSoon(),
      producer: new EmbeddingProducer((error) => {
        if (error instanceof DeviceError && error.kind === "lost") this.#lose(error);
        this.#advanceSoon();
      }),
    });
    this.#speculator = speculation && new Speculator(runner, this.#kv, speculation);
    this.#experts = parts.experts;
    this.#pacer = parts.pacer;
  }

  async *generate(request: TokenRequest): AsyncGenerator<SampledToken, void> {
    if (this.#refusal) throw this.#refusal;
    const { signal } = request;
    signal?.throwIfAborted();
    const sequence = new Sequence(++this.#lastId, request, this.#runner.config.width);
    const cancel = (): void => {
      if (signal?.aborted && !sequence.ended) this.#meter.cancelled[sequence.phase]++;
      sequence.output.fail(signal?.reason);
      this.#advanceSoon();
    };
    signal?.addEventListener("abort", cancel);
    this.#scheduler.add(sequence);
    this.#advanceSoon();
    try {
      yield* sequence.output.read(signal, () => this.#advanceSoon());
    } finally {
      signal?.removeEventListener("abort", cancel);
      cancel();
    }
  }

  /** Calls made in the same turn of the event loop share their first step. */
  #advanceSoon(): void {
    setImmediate(() => this.#advance());
  }

  #advance(): void {
    while (!this.#refusal && this.#scheduler.wantsStep(this.#inFlight.size)) {
      const step = this.#plan();
      if (!step) return;
      if (step.segments.length === 0) continue;
      const running = this.#run(step).then(() => {
        this.#inFlight.delete(running);
        this.#advance();
      });
      this.#inFlight.add(running);
    }
  }

  #plan(): Step | undefined {
    using _range = this.#runner.range("plan");
    const start = performance.now();
    const step = this.#scheduler.nextStep();
    if (step) this.#trace?.plan({ start, end: performance.now() }, step.preempted, step.freePages);
    return step;
  }

  /** Queues a step's layers at once, and its sampling when the steps before it have given tokens and those masks. */
  async #runInTwoParts(planned: Step, isStale: () => boolean): Promise<[Step, StepResult]> {
    const earlier = [...this.#inFlight];
    const layers = this.#runner.step(planned.segments, { part: "layers" });
    layers.catch(() => {});
    await Promise.all(earlier);
    await this.#awaitMasks(planned.sequences, LATE_MASK_WAIT_MS);
    if (isStale()) return [planned, await layers];
    const step = this.#scheduler.finishDraws(planned);
    const sampling = this.#runner.step(step.segments, { part: "sampling" });
    this.#advanceSoon();
    return [step, (await Promise.all([sampling, layers]))[0]];
  }

  async #runWhole(step: Step): Promise<[Step, StepResult]> {
    const result = this.#runner.step(step.segments);
    step.onQueued?.();
    return [step, await result];
  }

  async #run(planned: Step): Promise<void> {
    const { segments, sequences, drafts } = planned;
    const name = promptRowsOf(segments) > 0 ? "prefill" : "decode";
    using _range = this.#runner.range(name);
    const queued = performance.now();
    // Any failure restarts all sequences, which makes the results of the steps then in flight stale.
    const { failedSteps } = this.#meter.totals;
    const isStale = (): boolean => this.#meter.totals.failedSteps !== failedSteps;
    const fail = (error: unknown): void => void (isStale() || this.#recover(error, planned));
    try {
      const [step, result] = await (planned.awaitsMasks
        ? this.#runInTwoParts(planned, isStale)
        : this.#runWhole(planned));
      await Promise.all(drafts.flatMap((checked) => checked?.arrival ?? []));
      if (isStale()) return;
      const span = this.#meter.step(queued, step.segments);
      this.#pacer?.record(promptRowsOf(segments), span.end - span.start);
      this.#trace?.step(name, span, segments);
      this.#faults.succeeded();
      this.#experts?.afterStep(segments);
      this.#commit(step, result);
      await this.#awaitMasks(sequences);
      if (isStale() || !this.#speculator) return;
      await this.#speculator.propose(sequences, this.#scheduler.live, fail);
      await this.#awaitMasks(sequences.filter((sequence) => sequence.drafts.proposed));
    } catch (error) {
      fail(error);
    }
  }

  #commit({ segments, sequences, drafts }: Step, { choices, rows }: StepResult): void {
    for (const [index, { position, scores = [], draws }] of segments.entries()) {
      for (const [offset, { alternatives }] of scores.entries()) {
        const row = rows[index]! - scores.length + offset;
        sequences[index]!.commitScore(position + offset, Sampler.read(choices, row, alternatives));
      }
      if (draws.length === 0) continue;
      const checked = drafts[index];
      const accepted = sequences[index]!.commit(checked, (row) =>
        Sampler.read(choices, rows[index]! + row, draws[0]!.alternatives),
      );
      if (!checked) continue;
      this.#meter.drafts(checked.tokens.length, accepted);
      checked.drafter.onChecked?.(checked.tokens.length, accepted);
    }
  }

  async #awaitMasks(sequences: readonly Sequence[], milliseconds = MASK_WAIT_MS): Promise<void> {
    const masks = sequences.flatMap(({ grammar }) => grammar.pending ?? []);
    if (masks.length === 0) return;
    await Promise.race([Promise.all(masks), sleep(milliseconds)]);
    for (const mask of masks) void mask.then(() => this.#advanceSoon());
  }

  #recover(error: unknown, { segments, sequences }: Step): void {
    this.#meter.totals.failedSteps++;
    this.#scheduler.restartAll();
    const verdict = this.#faults.judge(error, segments);
    if (verdict === "fail") for (const { output } of sequences) output.fail(error);
    else if (verdict !== "retry") this.#lose(verdict);
    this.#advanceSoon();
  }

  #lose(error: DeviceError): void {
    this.#loss.resolve(error);
    this.#refuse(error);
  }

  #refuse(reason: Error): void {
    this.#refusal ??= reason;
    for (const { output } of this.#scheduler.live) output.fail(reason);
  }

  activity(): Activity {
    const { ledger, cache, running } = this.#kv;
    return {
      running,
      waiting: this.#scheduler.live.length - running,
      heldTokens: ledger.heldPages * ledger.pageSize,
      cache: cache?.size ?? { entries: 0, onHost: 0 },
      ...this.#meter.read(),
      ...(this.#experts && { experts: this.#experts.totals }),
    };
  }

  async audit(): Promise<Audit> {
    this.#kv.audit();
    return { deviceBytes: await this.#runner.deviceBytes() };
  }

  /** Fails all requests, and waits for the steps in flight. The runner stays open. */
  async stop(): Promise<void> {
    this.#refuse(new ModelError("the model was closed", { code: "model_closed" }));
    await Promise.all(this.#inFlight);
  }
}
