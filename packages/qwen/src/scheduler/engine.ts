// Plan, queue, commit: the loop that shares steps among requests.
import { setTimeout as sleep } from "node:timers/promises";
import { type DeviceError, Sampler } from "@luce/ggml";
import type { Activity, Audit, EngineInfo } from "../api.ts";
import type { Speculator } from "../drafters/speculator.ts";
import { ModelError } from "../errors.ts";
import { promptTokensOf, type Runner, type Task } from "../runtime/runner.ts";
import type { StepResult } from "../runtime/step.ts";
import { ExpertUpkeep } from "./expert-upkeep.ts";
import { Faults } from "./faults.ts";
import { Meter } from "./meter.ts";
import { Pipeline } from "./pipeline.ts";
import type { SampledToken, TokenEngine, TokenRequest } from "./request.ts";
import { Roster, type Step } from "./scheduler.ts";
import { Generation } from "./sequence.ts";
import type { Trace } from "./trace.ts";

/** How long the next step waits for the masks of guided requests. A slower one joins a later step. */
const GUIDE_PATIENCE_MS = 3;

export interface LoopOptions {
  readonly trace?: Trace | undefined;
  readonly pipeline?: boolean;
  readonly speculator?: Speculator | undefined;
}

export class Loop implements TokenEngine {
  readonly info: EngineInfo;
  readonly #loss = Promise.withResolvers<DeviceError>();
  readonly lost = this.#loss.promise;
  readonly #runner: Runner;
  readonly #trace: Trace | undefined;
  readonly #pipeline: Pipeline;
  readonly #faults: Faults;
  readonly #roster: Roster;
  readonly #speculator: Speculator | undefined;
  readonly #experts: ExpertUpkeep | undefined;
  readonly #meter = new Meter();
  readonly #inFlight = new Set<Promise<void>>();
  #lastId = 0;
  /** Why no request is served any more. */
  #refusal: Error | undefined;

  constructor(runner: Runner, { trace, pipeline = true, speculator }: LoopOptions = {}) {
    this.info = runner.info;
    this.#runner = runner;
    this.#trace = trace;
    this.#pipeline = new Pipeline(runner.stages, pipeline);
    this.#faults = new Faults(runner.policy);
    this.#roster = new Roster(runner, this.#pipeline, this.#faults, this.#meter);
    this.#speculator = speculator;
    this.#experts = ExpertUpkeep.of(runner);
  }

  async *generate(request: TokenRequest): AsyncGenerator<SampledToken, void> {
    if (this.#refusal) throw this.#refusal;
    const { signal } = request;
    signal?.throwIfAborted();
    const generation = new Generation(++this.#lastId, request, this.#runner.relaysTokens);
    const cancel = (): void => {
      if (signal?.aborted && !generation.ended) this.#meter.cancelled[generation.phase]++;
      generation.fail(signal?.reason);
      this.#advanceSoon();
    };
    signal?.addEventListener("abort", cancel);
    this.#roster.add(generation);
    this.#advanceSoon();
    try {
      yield* generation.read();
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
    while (!this.#refusal && this.#pipeline.takesAnother(this.#inFlight.size, this.#roster.live)) {
      const step = this.#plan();
      if (!step) return;
      if (step.tasks.length === 0) continue;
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
    const step = this.#roster.nextStep();
    if (step) this.#trace?.plan({ start, end: performance.now() }, step.preempted, step.freePages);
    return step;
  }

  async #run(step: Step): Promise<void> {
    const { tasks, generations } = step;
    const name = promptTokensOf(tasks) > 0 ? "prefill" : "decode";
    using _range = this.#runner.range(name);
    const queued = performance.now();
    const queue = (marked: readonly Task[]): Promise<StepResult> => this.#runner.step(marked);
    // A failure voids all that is in flight.
    const { failedSteps } = this.#meter.totals;
    const counts = (): boolean => this.#meter.totals.failedSteps === failedSteps;
    const fail = (error: unknown): void => void (counts() && this.#recover(error, step));
    try {
      const result = await (this.#roster.prefixes?.withSnapshots(tasks, generations, queue) ?? queue(tasks));
      if (tasks.some(({ drafts }) => drafts)) await this.#speculator!.drafted;
      if (!counts()) return;
      const span = this.#meter.step(queued, tasks);
      this.#trace?.step(name, span, tasks);
      this.#faults.succeeded();
      this.#experts?.afterStep(tasks);
      const guided = tasks.flatMap((task, index) => this.#commit(generations[index]!, task, result, index) ?? []);
      if (guided.length > 0) await this.#hearGuides(guided);
      if (counts()) await this.#speculator?.propose(generations, this.#roster.live, fail);
    } catch (error) {
      fail(error);
    }
  }

  /** Hands a task's tokens to its request. If a guide has to see them, this gives a promise that it has. */
  #commit(generation: Generation, task: Task, { choices, rows }: StepResult, index: number): Promise<void> | undefined {
    const { sample, drafts } = task;
    if (!sample) return undefined;
    const { accepted, guided } = generation.accept(task, (offset) =>
      Sampler.read(choices, rows[index]! + offset, sample.alternatives),
    );
    if (drafts) {
      this.#meter.drafts(drafts.tokens.length, accepted);
      this.#speculator!.note(drafts.tokens, accepted);
    }
    return guided;
  }

  async #hearGuides(rules: readonly Promise<void>[]): Promise<void> {
    await Promise.race([Promise.all(rules), sleep(GUIDE_PATIENCE_MS)]);
    for (const rule of rules) void rule.then(() => this.#advanceSoon());
  }

  #recover(error: unknown, { tasks, generations }: Step): void {
    this.#meter.totals.failedSteps++;
    this.#roster.rewind();
    const verdict = this.#faults.judge(error, tasks);
    if (verdict === "fail") for (const generation of generations) generation.fail(error);
    else if (verdict !== "retry") {
      this.#loss.resolve(verdict);
      this.#refuse(verdict);
    }
    this.#advanceSoon();
  }

  #refuse(reason: Error): void {
    this.#refusal ??= reason;
    for (const generation of this.#roster.live) generation.fail(reason);
  }

  activity(): Activity {
    const { ledger, cache } = this.#runner;
    return {
      running: this.#roster.running,
      waiting: this.#roster.waiting,
      heldTokens: this.info.kvTokens - ledger.freePages * ledger.pageSize,
      cache: cache?.size ?? { entries: 0, onHost: 0 },
      ...this.#meter.read(),
      ...(this.#experts && { experts: this.#experts.totals }),
    };
  }

  audit(): Promise<Audit> {
    return this.#runner.audit();
  }

  async close(): Promise<void> {
    this.#refuse(new ModelError("the model was closed"));
    await Promise.all(this.#inFlight);
    await this.#runner[Symbol.asyncDispose]();
    await this.#trace?.close();
  }
}
